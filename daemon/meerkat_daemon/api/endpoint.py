"""How an endpoint is declared. Routing, access checks and the OpenAPI document all read these declarations."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from meerkat_daemon.api.context import RequestContext
from meerkatctl.core.access.tokens import Perimeter

MEBIBYTE = 1024 * 1024


class Access(NamedTuple):
    """Who may call an endpoint: these perimeters on the internal plane, and this or a greater one on the console."""

    internal: tuple[Perimeter, ...]
    console: Perimeter | None


OPEN = Access((), None)
WRITERS = Access(("schedules",), None)
READERS = Access(("schedules",), "viewer")
ACTORS = Access(("schedules",), "operator")
REPORTERS = Access(("schedules", "identity"), None)
SESSIONS = Access(("identity",), None)
VIEWERS = Access((), "viewer")
OPERATORS = Access((), "operator")
ADMINS = Access((), "admin")
ROOT = Access((), "root")


Handler = Callable[[RequestContext], Awaitable[object]]


@dataclass(frozen=True)
class Endpoint:
    """One declared endpoint. Its handler returns a response, or a value to be sent as JSON with `status`."""

    method: str
    path: str
    access: Access
    handler: Handler
    status: int = 200
    or_status: int | None = None  # of another success, which the handler gives by itself
    gives: Any = None
    takes: Any = None
    query: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    media_type: str = "application/json"
    max_body: int = MEBIBYTE


class Endpoints(list[Endpoint]):
    def __call__(self, request_line: str, access: Access, **details: Any) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            method, path = request_line.split()
            self.append(Endpoint(method, path, access, handler, **details))
            return handler

        return declare
