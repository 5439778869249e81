"""What a handler is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, TypeVar

from aiohttp import web
from msgspec import Struct

from meerkat_daemon.api.event_hub import Hub
from meerkat_daemon.delivery.sessions.registry import SessionRegistry
from meerkat_daemon.operations.operation import Actor, Resources
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.routing import credentials
from meerkatctl.core.schedules.filters import Filter, read_filter
from meerkatctl.core.values import decoding
from meerkatctl.core.values.text import quoted, whole_number

S = TypeVar("S", bound=Struct)


class Launched(NamedTuple):
    """The one session that a launched process's token is for."""

    session: str
    once: bool


class Authenticator(Protocol):
    launched: dict[str, Launched]  # by token id

    async def authenticate(self, authorization: str, *, through_an_outage: bool = False) -> Token: ...


@dataclass
class Backend:
    """The parts of the daemon that handlers can use, on either plane."""

    resources: Resources
    authenticator: Authenticator
    registry: SessionRegistry
    hub: Hub
    metrics: Callable[[Actor], Awaitable[bytes]]
    is_draining: Callable[[], bool]
    console_url: str


@dataclass
class RequestContext:
    """A request that has passed the access checks."""

    request: web.Request
    backend: Backend
    body: bytes = b""
    token: Token | None = None

    def __getitem__(self, path_parameter: str) -> str:
        return self.request.match_info[path_parameter]

    @property
    def actor(self) -> Actor:
        assert self.token
        launched = self.backend.authenticator.launched.get(self.token.id)
        return Actor(self.backend.resources, self.token, launched.session if launched else None)

    @property
    def now(self) -> int:
        return self.backend.resources.now()

    @property
    def optional_body(self) -> bytes:
        return self.body.strip() or b"{}"

    def visible(self, value: S) -> S:
        """A schedule, a route or an alert, as this token may read it."""
        return value if self.token and self.token.reads_credentials else credentials.hidden(value)

    def fields(self) -> decoding.Fields:
        return decoding.fields_of(decoding.check_json(self.body))

    def parameter(self, name: str) -> str | None:
        return self.request.query.get(name)

    def filter(self, *, of_runs: bool = False) -> Filter:
        return replace(read_filter(self.request.query.items(), of_runs=of_runs), now=self.now)

    def bulk_filter(self, *, or_rows: bool = False) -> Filter:
        """Refuses to act on everything by mistake. With `or_rows`, the body names history rows in place of filters."""
        wanted = self.filter()
        if or_rows and not wanted.is_empty:
            raise Invalid("rows: they say by themselves which turns are meant; leave the filters out", "rows")
        if not or_rows and not self.switch("all") and wanted.is_empty:
            raise Invalid("with no filter this would act on every schedule; add a filter, or all=true", "all")
        return wanted

    def whole_number(self, name: str, limit: int) -> int | None:
        if (text := self.parameter(name)) is None:
            return None
        with about(name):
            return whole_number(text, 1, limit)

    def switch(self, name: str) -> bool:
        text = self.request.query.get(name, "false")
        if text.lower() not in ("true", "false"):
            raise Invalid(f"{name}: {quoted(text)} is neither true nor false", name)
        return text.lower() == "true"

    async def authenticate(self, *, through_an_outage: bool = False) -> Token:
        """Checks the request's token. Call it again after any wait, since the token may have been revoked."""
        authorization = self.request.headers.get("Authorization", "")
        return await self.backend.authenticator.authenticate(authorization, through_an_outage=through_an_outage)
