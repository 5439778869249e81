"""How a request of the SDK is described: once, and apart from the way in which it is sent.

An operation is a generator. It yields each request and is given the response, so a client that blocks and one that
awaits can both carry it out.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar, cast
from urllib.parse import quote

import httpx

from meerkatctl.client.answers import decode
from meerkatctl.core.errors import Invalid

T = TypeVar("T")
P = ParamSpec("P")
Plane = Literal["internal", "console", "either"]
Parameters = Sequence[tuple[str, object]]

_PAGE = 1000


class Request(NamedTuple):
    plane: Plane
    method: str
    target: str
    parameters: Parameters = ()
    body: object = None
    headers: Mapping[str, str] = {}


class Wait(NamedTuple):
    seconds: float


Steps = Generator[Request | Wait, httpx.Response, T]


class Operations:
    def _carry_out(self, steps: Steps[T]) -> T:
        raise NotImplementedError


S = TypeVar("S", bound=Operations)


def operation(describe: Callable[Concatenate[S, P], Steps[T]]) -> Callable[Concatenate[S, P], T]:
    @wraps(describe)
    def method(self: S, *args: Any, **kwargs: Any) -> T:
        return self._carry_out(describe(self, *args, **kwargs))

    return cast("Callable[Concatenate[S, P], T]", method)


def fetch(shape: type[T], request: Request) -> Steps[T]:
    return decode((yield request), shape)


def fetch_pages(shape: type[list[T]], request: Request, limit: int | None) -> Steps[list[T]]:
    """Follows the links until it has `limit` items. None is all."""
    response = yield request._replace(parameters=[*request.parameters, ("limit", min(limit or _PAGE, _PAGE))])
    items = decode(response, shape)
    while "next" in response.links and (limit is None or len(items) < limit):
        response = yield Request(request.plane, "GET", response.links["next"]["url"])
        items += decode(response, shape)
    return items[:limit]


def path(template: str, *names: str) -> str:
    """Each name stays one segment, whatever it holds."""
    if not all(names):
        raise Invalid("a name or an id is empty; give it a value")
    return template.format(*(quote(name, safe="", errors="replace").replace(".", "%2E") for name in names))
