"""Sends a request to the right plane, and waits for its answer."""

import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TypeVar
from urllib.parse import urlencode

import httpx
import msgspec

from meerkatctl.client.answers import origin, refusal_of
from meerkatctl.client.contexts import Context
from meerkatctl.client.operations import Request, Steps, Wait
from meerkatctl.core.errors import Forbidden, Invalid, Refusal, Unreachable
from meerkatctl.core.values.text import quoted
from meerkatctl.system import certificates
from meerkatctl.version import __version__

T = TypeVar("T")

_ADVICE = {
    "mismatch": f"use a name that its certificate has, or make one for this name with: {certificates.SELF_SIGNED}",
    "has expired": "renew its certificate",
    "CERTIFICATE_VERIFY_FAILED": "give the context its --ca, or set MEERKAT_CA beside the other variables",
    "WRONG_VERSION_NUMBER": "that port speaks plain HTTP, so use http://",
}
_NEEDS = {
    "internal": "the internal plane; set MEERKAT_URL and MEERKAT_TOKEN, or use a context that has --url and --token",
    "console": "the console plane; set MEERKAT_CONSOLE_URL and MEERKAT_CONSOLE_TOKEN, or use a context that has them",
    "either": "an address and a token; see meerkatctl context add --help",
}


class Transport:
    def __init__(self, context: Context, timeout: float) -> None:
        self._context = context
        self._http = httpx.Client(
            headers={"User-Agent": f"meerkatctl/{__version__}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
            verify=_trust(context),
            trust_env=False,  # a proxy meant for the web must not be shown the token
        )

    def close(self) -> None:
        self._http.close()

    def carry_out(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                if isinstance(step, Wait):
                    time.sleep(step.seconds)
                    step = next(steps)
                    continue
                try:
                    response = self.send(step)
                except (Refusal, Unreachable) as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(response)
        except StopIteration as end:
            result: T = end.value
            return result

    def send(self, request: Request) -> httpx.Response:
        """Where either plane would do, the console's is asked first, and the internal one if that token may not."""
        *others, last = self._for_each_plane(request)
        for each in others:
            try:
                return self._send(each)
            except Forbidden:
                continue
        return self._send(last)

    @contextmanager
    def events(self, request: Request) -> Iterator[Iterator[str]]:
        """The data of each server-sent event."""
        from httpx_sse import EventSource  # most commands never need it

        first = self._for_each_plane(request)[0]
        with closing(self._send(first, stream=True)) as response, _reaching(first):
            yield (event.data for event in EventSource(response).iter_sse())

    def _for_each_plane(self, request: Request) -> list[httpx.Request]:
        plane, method, target, parameters, body, headers = request
        context = self._context
        pairs = {"console": (context.console_url, context.console_token), "internal": (context.url, context.token)}
        usable = [(url, token) for name, (url, token) in pairs.items() if url and token and plane in (name, "either")]
        if not usable:
            raise Invalid(f"this needs {_NEEDS[plane]}")
        try:
            query = urlencode([(name, value) for name, value in parameters if value is not None])
            content = None if body is None else msgspec.json.encode(body)
        except UnicodeEncodeError:
            raise Invalid("some of the text given is not UTF-8; check the terminal's encoding") from None
        target += f"?{query}" if query else ""
        return [self._request(method, url, token, target, content, headers) for url, token in usable]

    def _request(
        self, method: str, url: str, token: str, target: str, content: bytes | None, headers: Mapping[str, str]
    ) -> httpx.Request:
        headers = {**headers, "Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise Invalid(f"the {name} header would hold a character that is not plain ASCII; copy its value again")
        try:
            if httpx.URL(url).scheme in ("http", "https"):
                return self._http.build_request(method, url.rstrip("/") + target, content=content, headers=headers)
        except httpx.InvalidURL:
            pass
        raise Invalid(f"{quoted(url)} is not an address; write it like http://127.0.0.1:7070")

    def _send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        with _reaching(request):
            response = self._http.send(request, stream=stream)
            if response.is_success:
                return response
            response.read()
        raise refusal_of(response)


@contextmanager
def _reaching(request: httpx.Request) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:  # also an answer that should be a stream of events and is not
        advice = next(
            (advice for sign, advice in _ADVICE.items() if sign in str(error)), "is meerkatctl serve running there?"
        )
        raise Unreachable(f"cannot reach {origin(request)} ({error or type(error).__name__}); {advice}") from None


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
