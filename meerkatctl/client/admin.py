"""The console plane's configuration endpoints."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from meerkatctl.client.transport import Parameters, Plane, Transport, decode, path
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role
from meerkatctl.core.access.tokens import Token, TokenRequest
from meerkatctl.core.configuration import Retention, SecretRequest, SecretView
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.targets.sessions import Identity, Mob, SessionView
from meerkatctl.core.wire import AuditEntry, Status

T = TypeVar("T")

_PAGE = 1000


class Admin:
    _transport: Transport

    def status(self) -> Status:
        return self._console("GET", "/api/status", Status)

    def routes(self) -> list[Route]:
        return self._console("GET", "/api/routes", list[Route])

    def route(self, route_id: str) -> Route:
        return self._console("GET", path("/api/routes/{}", route_id), Route)

    def put_route(self, route: Route) -> Route:
        return self._console("PUT", path("/api/routes/{}", route.id), Route, route)

    def delete_route(self, route_id: str, *, force: bool = False) -> None:
        self._transport.send("console", "DELETE", path("/api/routes/{}", route_id), [("force", force)])

    def roles(self) -> list[Role]:
        return self._console("GET", "/api/roles", list[Role])

    def put_role(self, role: Role) -> Role:
        return self._console("PUT", path("/api/roles/{}", role.name), Role, role)

    def delete_role(self, name: str) -> None:
        self._transport.send("console", "DELETE", path("/api/roles/{}", name))

    def tenants(self) -> list[Tenant]:
        return self._console("GET", "/api/tenants", list[Tenant])

    def put_tenant(self, tenant: Tenant) -> Tenant:
        return self._console("PUT", path("/api/tenants/{}", tenant.id), Tenant, tenant)

    def delete_tenant(self, tenant_id: str, *, force: bool = False) -> None:
        self._transport.send("console", "DELETE", path("/api/tenants/{}", tenant_id), [("force", force)])

    def secrets(self, *, tenant: str | None = None) -> list[SecretView]:
        return self._console("GET", "/api/secrets", list[SecretView], parameters=[("tenant", tenant)])

    def put_secret(self, name: str, value: str, *, tenant: str | None = None, routes: Sequence[str] = ()) -> SecretView:
        request = SecretRequest(value=value, routes=list(routes))
        return self._console("PUT", path("/api/secrets/{}", name), SecretView, request, [("tenant", tenant)])

    def delete_secret(self, name: str, *, tenant: str | None = None) -> None:
        self._transport.send("console", "DELETE", path("/api/secrets/{}", name), [("tenant", tenant)])

    def identities(self) -> list[Identity]:
        return self._console("GET", "/api/identities", list[Identity])

    def put_identity(self, identity: Identity) -> Identity:
        """A new one comes back with its token."""
        return self._console("PUT", path("/api/identities/{}", identity.name), Identity, identity)

    def delete_identity(self, name: str, *, force: bool = False) -> None:
        self._transport.send("console", "DELETE", path("/api/identities/{}", name), [("force", force)])

    def mobs(self) -> list[Mob]:
        return self._console("GET", "/api/mobs", list[Mob])

    def put_mob(self, name: str) -> Mob:
        return self._console("PUT", path("/api/mobs/{}", name), Mob, Mob())

    def delete_mob(self, name: str, *, force: bool = False) -> None:
        self._transport.send("console", "DELETE", path("/api/mobs/{}", name), [("force", force)])

    def sessions(self) -> list[SessionView]:
        return self._console("GET", "/api/sessions", list[SessionView])

    def end_session(self, session_id: str) -> None:
        self._transport.send("console", "DELETE", path("/api/sessions/{}", session_id))

    def tokens(self) -> list[Token]:
        return self._console("GET", "/api/tokens", list[Token])

    def create_token(self, request: TokenRequest) -> Token:
        return self._console("POST", "/api/tokens", Token, request)

    def revoke_token(self, token_id: str) -> None:
        self._transport.send("console", "DELETE", path("/api/tokens/{}", token_id))

    def audit(self, *, limit: int | None = 100) -> list[AuditEntry]:
        """Newest first. A limit of None is all of it."""
        return list(self._pages("console", "/api/audit", list[AuditEntry], [], limit))

    def retention_days(self) -> int:
        return self._console("GET", "/api/settings/schedules", Retention).retention_days

    def set_retention_days(self, days: int) -> None:
        self._console("PUT", "/api/settings/schedules", Retention, Retention(retention_days=days))

    def _console(self, method: str, target: str, shape: type[T], body: object = None, parameters: Parameters = ()) -> T:
        return decode(self._transport.send("console", method, target, parameters, body), shape)

    def _pages(
        self, plane: Plane, target: str, shape: type[list[T]], parameters: Parameters, limit: int | None
    ) -> Iterator[T]:
        response = self._transport.send(plane, "GET", target, [*parameters, ("limit", min(limit or _PAGE, _PAGE))])
        while True:
            page = decode(response, shape)[:limit]
            yield from page
            limit = limit and limit - len(page)
            if limit == 0 or "next" not in response.links:
                return
            response = self._transport.send(plane, "GET", response.links["next"]["url"])
