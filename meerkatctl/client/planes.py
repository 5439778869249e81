"""Turns an operation's steps into HTTP requests, each for the right plane. It sends nothing itself."""

from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from typing import TypeVar
from urllib.parse import urlencode

import httpx
import msgspec

from meerkatctl.client.answers import refusal_of
from meerkatctl.client.contexts import Context
from meerkatctl.client.drafts import as_sent
from meerkatctl.client.operations import Request, Steps, Wait
from meerkatctl.core.errors import Forbidden, Invalid, Refusal, Unreachable
from meerkatctl.core.values.text import quoted

T = TypeVar("T")
Exchanges = Generator[httpx.Request | Wait, httpx.Response | Unreachable | None, T]

_ORDER = {
    "internal": ("internal",),
    "console": ("console",),
    "either": ("console", "internal"),
    "internal first": ("internal", "console"),
}
_NEEDS = {
    "internal": "the internal plane; set MEERKAT_URL and MEERKAT_TOKEN, or use a context that has --url and --token",
    "console": "the console plane; set MEERKAT_CONSOLE_URL and MEERKAT_CONSOLE_TOKEN, or use a context that has them",
}


class Planes:
    def __init__(self, context: Context, build: Callable[..., httpx.Request]) -> None:
        self._context, self._build = context, build

    def exchanges(self, steps: Steps[T]) -> Exchanges[T]:
        """Yields what to send or how long to wait, and is given the response, or the reason that none came."""
        try:
            step = next(steps)
            while True:
                if isinstance(step, Wait):
                    yield step
                    step = next(steps)
                    continue
                try:
                    response = yield from self._ask(step)
                except (Refusal, Unreachable) as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(response)
        except StopIteration as end:
            result: T = end.value
            return result

    def requests(self, request: Request) -> list[httpx.Request]:
        """Builds an HTTP request for each plane that could answer, in the order in which they are asked."""
        plane, method, target, parameters, body, headers = request
        context = self._context
        pairs = {"console": (context.console_url, context.console_token), "internal": (context.url, context.token)}
        usable = [(url, token) for url, token in (pairs[name] for name in _ORDER[plane]) if url and token]
        if not usable:
            raise Invalid(
                f"this needs {_NEEDS.get(plane, 'an address and a token; see meerkatctl context add --help')}"
            )
        try:
            query = urlencode([(name, value) for name, value in parameters if value is not None])
            content = None if body is None else msgspec.json.encode(as_sent(body))
        except UnicodeEncodeError:
            raise Invalid("some of the text given is not UTF-8; check the terminal's encoding") from None
        target += f"?{query}" if query else ""
        return [self._request(method, url, token, target, content, headers) for url, token in usable]

    def _ask(self, request: Request) -> Exchanges[httpx.Response]:
        """Sends a request to its first plane, and to the second only if the first answers 403."""
        *others, last = self.requests(request)
        for each in others:
            with suppress(Forbidden):
                return _successful((yield each))
        return _successful((yield last))

    def _request(
        self, method: str, url: str, token: str, target: str, content: bytes | None, headers: Mapping[str, str]
    ) -> httpx.Request:
        headers = {**headers, "Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise Invalid(f"the {name} header would hold a character that is not plain ASCII; copy its value again")
        try:
            if httpx.URL(url).scheme in ("http", "https"):
                return self._build(method, url.rstrip("/") + target, content=content, headers=headers)
        except httpx.InvalidURL:
            pass
        raise Invalid(f"{quoted(url)} is not an address; write it like http://127.0.0.1:7070")


def _successful(result: httpx.Response | Unreachable | None) -> httpx.Response:
    if isinstance(result, Unreachable):
        raise result
    assert result is not None
    if not result.is_success:
        raise refusal_of(result)
    return result
