"""How an endpoint is declared. Routing, access checks and the OpenAPI document all read these declarations."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiohttp import web

from meerkat_daemon.api.hub import Hub
from meerkat_daemon.api.metrics import Metrics
from meerkat_daemon.delivery.sessions.registry import SessionRegistry
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.membership import Membership
from meerkat_daemon.engine.scheduler import Scheduler
from meerkat_daemon.runtime.settings import Settings
from meerkat_daemon.security.authenticator import Authenticator
from meerkat_daemon.security.signer import Signer
from meerkat_daemon.security.vault import Vault
from meerkat_daemon.store import audit, config
from meerkat_daemon.store.store import Store
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.access.tokens import EVERYTHING, Perimeter, Reach, Token
from meerkatctl.core.targets.kinds import holder_of

MEBIBYTE = 1024 * 1024


@dataclass
class Services:
    """The parts of the daemon that handlers use."""

    settings: Settings
    clock: Clock
    store: Store
    authenticator: Authenticator
    hub: Hub
    metrics: Metrics
    registry: SessionRegistry
    vault: Vault
    signer: Signer
    scheduler: Scheduler
    membership: Membership
    internal_url: str
    console_url: str
    applying: asyncio.Lock = field(default_factory=asyncio.Lock)


class Access(NamedTuple):
    """The perimeters that the internal plane serves, and the least one that the console plane does."""

    internal: tuple[Perimeter, ...]
    console: Perimeter | None


OPEN = Access((), None)
WRITERS = Access(("schedules",), None)
READERS = Access(("schedules",), "viewer")
ACTORS = Access(("schedules",), "operator")
REPORTERS = Access(("schedules", "identity"), None)
SESSIONS = Access(("identity",), None)
VIEWERS = Access((), "viewer")
ROOT = Access((), "root")


@dataclass
class RequestContext:
    """A request that has passed the access checks."""

    request: web.Request
    services: Services
    body: bytes = b""
    bearer: Token | None = None

    def __getitem__(self, path_parameter: str) -> str:
        return self.request.match_info[path_parameter]

    @property
    def token(self) -> Token:
        assert self.bearer
        return self.bearer

    @property
    def store(self) -> Store:
        return self.services.store

    @property
    def optional_body(self) -> bytes:
        return self.body.strip() or b"{}"

    def speaks_for(self, session_id: str) -> bool:
        """An identity's token does for all its sessions, and a launched process's for its own."""
        if launched := self.services.authenticator.launched.get(self.token.id):
            return session_id == launched.session
        return holder_of(session_id) == self.token.identity

    def now(self) -> int:
        return self.services.clock.now()

    def reach(self, tx: Transaction) -> Reach:
        token = self.token
        is_bounded = (token.roles, token.routes, token.tenant_id) != (None, None, None)
        return Reach.of(token, config.current(tx).roles) if is_bounded else EVERYTHING

    def audit(self, tx: Transaction, action: str, *targets: tuple[str, str]) -> None:
        audit.record(tx, self.token.name, action, targets, self.now())


Handler = Callable[[RequestContext], Awaitable[object]]


@dataclass(frozen=True)
class Endpoint:
    """A handler returns a response, or a value to be sent as JSON with `status`."""

    method: str
    path: str
    access: Access
    handler: Handler
    status: int = 200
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
