"""Sends requests and waits for their answers: by blocking, or by awaiting."""

import ssl
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, closing, contextmanager
from typing import Any, TypeVar, cast

import httpx

from meerkatctl.client.answers import origin, refusal_of
from meerkatctl.client.contexts import Context
from meerkatctl.client.operations import Request, Steps
from meerkatctl.client.patience import Patience
from meerkatctl.client.planes import requests_for
from meerkatctl.core.errors import Forbidden, Invalid, Refusal, Unreachable
from meerkatctl.system import certificates
from meerkatctl.version import __version__

T = TypeVar("T")

_ADVICE = {
    "mismatch": f"use a name that its certificate has, or make one for this name with: {certificates.SELF_SIGNED}",
    "has expired": "renew its certificate",
    "CERTIFICATE_VERIFY_FAILED": "give the context its --ca, or set MEERKAT_CA beside the other variables",
    "WRONG_VERSION_NUMBER": "that port speaks plain HTTP, so use http://",
}


class Transport:
    def __init__(self, context: Context, timeout: float) -> None:
        self._context, self._http = context, httpx.Client(**http_options(context, timeout))

    def close(self) -> None:
        self._http.close()

    def carry_out(self, steps: Steps[T]) -> T:
        try:
            request = next(steps)
            while True:
                try:
                    response = self.send(request)
                except Refusal as refusal:
                    request = steps.throw(refusal)
                else:
                    request = steps.send(response)
        except StopIteration as end:
            return cast("T", end.value)

    def send(self, request: Request) -> httpx.Response:
        patience = request.patience or Patience(tries=1)
        while True:
            with patience:
                return self._send_once(request)
            time.sleep(patience.pause)

    @contextmanager
    def events(self, request: Request) -> Iterator[Iterator[str]]:
        """Opens a stream of server-sent events, and gives the data of each."""
        from httpx_sse import EventSource  # most commands never need it

        first = requests_for(request, self._context, self._http)[0]
        with raising_unreachable(first), closing(self._http.send(first, stream=True)) as response:
            if not response.is_success:
                response.read()
                raise refusal_of(response)
            yield (event.data for event in EventSource(response).iter_sse())

    def _send_once(self, request: Request) -> httpx.Response:
        for each in requests_for(request, self._context, self._http):
            with raising_unreachable(each):
                response = self._http.send(each)
            if response.status_code != Forbidden.status:
                break
        return _successful(response)


class AsyncTransport:
    def __init__(self, context: Context, timeout: float) -> None:
        self._context, self._http = context, httpx.AsyncClient(**http_options(context, timeout))

    async def close(self) -> None:
        await self._http.aclose()

    async def carry_out(self, steps: Steps[T]) -> T:
        try:
            request = next(steps)
            while True:
                try:
                    response = await self.send(request)
                except Refusal as refusal:
                    request = steps.throw(refusal)
                else:
                    request = steps.send(response)
        except StopIteration as end:
            return cast("T", end.value)

    async def send(self, request: Request) -> httpx.Response:
        import asyncio  # slow to import, and no client command needs it

        patience = request.patience or Patience(tries=1)
        while True:
            with patience:
                return await self._send_once(request)
            await asyncio.sleep(patience.pause)

    @asynccontextmanager
    async def events(self, request: Request) -> AsyncIterator[AsyncIterator[str]]:
        from httpx_sse import EventSource

        first = requests_for(request, self._context, self._http)[0]
        with raising_unreachable(first):
            async with aclosing(await self._http.send(first, stream=True)) as response:
                if not response.is_success:
                    await response.aread()
                    raise refusal_of(response)
                yield (event.data async for event in EventSource(response).aiter_sse())

    async def _send_once(self, request: Request) -> httpx.Response:
        for each in requests_for(request, self._context, self._http):
            with raising_unreachable(each):
                response = await self._http.send(each)
            if response.status_code != Forbidden.status:
                break
        return _successful(response)


def http_options(context: Context, timeout: float) -> dict[str, Any]:
    return {
        "headers": {"User-Agent": f"meerkatctl/{__version__}"},
        "timeout": httpx.Timeout(timeout, connect=min(timeout, 5)),
        "verify": _trust(context),
        "trust_env": False,  # a proxy meant for the web must not be shown the token
    }


@contextmanager
def raising_unreachable(request: httpx.Request) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:  # also an answer that should be a stream of events and is not
        reason = str(error) or type(error).__name__
        advice = next((each for sign, each in _ADVICE.items() if sign in reason), "is meerkatctl serve running there?")
        raise Unreachable(f"cannot reach {origin(request)} ({reason}); {advice}") from None


def _successful(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        raise refusal_of(response)
    return response


def _trust(context: Context) -> ssl.SSLContext:
    if not any(url and url.lower().startswith("https") for url in (context.url, context.console_url)):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nobody, and saves loading the authorities
    try:
        trust = ssl.create_default_context(cafile=context.ca)
    except OSError as error:
        raise Invalid(f"the CA file {context.ca} cannot be used ({error.strerror}); give a PEM certificate") from None
    # As curl does: the server's own certificate can be what is trusted, and an authority needs no keyUsage.
    trust.verify_flags = (trust.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    return trust
