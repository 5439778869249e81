"""How a request of the SDK is described: once, and apart from the way in which it is sent.

An operation is a generator. It yields each request and is given the response, so a client that blocks and one that
awaits can both carry it out.
"""

import inspect
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, Protocol, TypeVar, cast, overload
from urllib.parse import quote

import httpx

from meerkatctl.client.answers import decode
from meerkatctl.client.patience import Patience
from meerkatctl.core.errors import Invalid

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
P = ParamSpec("P")
Plane = Literal["internal", "console", "either", "internal first"]  # `either` asks the console first
Parameters = Sequence[tuple[str, object]]

_PAGE = 1000


class Request(NamedTuple):
    plane: Plane
    method: str
    target: str
    parameters: Parameters = ()
    body: object = None
    headers: Mapping[str, str] = {}
    patience: Patience | None = None  # only for a request that is safe to repeat


Steps = Generator[Request, httpx.Response, T]


class Blocking:
    def _carry_out(self, steps: Steps[T]) -> T:
        raise NotImplementedError


class Awaiting:
    """Turns a subclass's operations into real coroutine functions, since frameworks check before they await."""

    def __init_subclass__(cls) -> None:
        for name, member in inspect.getmembers(cls, lambda member: hasattr(member, "describe")):
            setattr(cls, name, _awaiting(member.describe))

    async def _carry_out(self, steps: Steps[T]) -> T:
        raise NotImplementedError


class Operation(Protocol[P, T_co]):
    """What a type checker sees: a method that gives its result, or a coroutine on a client that awaits."""

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T_co]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T_co]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...


def operation(describe: Callable[Concatenate[Any, P], Steps[T]]) -> Operation[P, T]:
    @wraps(describe)
    def method(self: Blocking, *args: Any, **kwargs: Any) -> T:
        return self._carry_out(describe(self, *args, **kwargs))

    vars(method)["describe"] = describe
    return cast("Operation[P, T]", method)


def _awaiting(describe: Callable[..., Steps[T]]) -> Callable[..., Coroutine[Any, Any, T]]:
    @wraps(describe)
    async def method(self: Awaiting, *args: Any, **kwargs: Any) -> T:
        return await self._carry_out(describe(self, *args, **kwargs))

    return method


def fetch(shape: type[T], request: Request) -> Steps[T]:
    return decode((yield request), shape)


def fetch_pages(shape: type[list[T]], request: Request, limit: int | None) -> Steps[list[T]]:
    """Reads page after page until it has `limit` items. A limit of None is all."""
    response = yield request._replace(parameters=[*request.parameters, ("limit", min(limit or _PAGE, _PAGE))])
    items = decode(response, shape)
    while "next" in response.links and (limit is None or len(items) < limit):
        response = yield Request(request.plane, "GET", response.links["next"]["url"])
        items += decode(response, shape)
    return items[:limit]


def path(template: str, *names: str) -> str:
    """Fills names into a URL's path, escaped so that each stays one segment."""
    if not all(names):
        raise Invalid("a name or an id is empty; give it a value")
    return template.format(*(quote(name, safe="", errors="replace").replace(".", "%2E") for name in names))
