"""The SDK's requests to the console plane: configuration, tokens and status."""

from collections.abc import Sequence

from meerkatctl.client.operations import Request, Steps, fetch, fetch_pages, operation, path
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role
from meerkatctl.core.access.tokens import Token, TokenRequest
from meerkatctl.core.retention import Retention, RetentionChange
from meerkatctl.core.routing.holds import HoldRequest
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.routing.secrets import SecretRequest, SecretView
from meerkatctl.core.targets.sessions import Identity, Mob, SessionView
from meerkatctl.core.wire import AuditEntry, RotateRequest, Rotation, Status
from meerkatctl.manifests.plans import ConfigurationChange, ConfigurationRequest

_SETTINGS = "/api/settings/schedules"


class ConfigurationOperations:
    @operation
    def status(self) -> Steps[Status]:
        """Counts of schedules, the nodes, and anything that needs attention."""
        return fetch(Status, Request("either", "GET", "/api/status"))

    @operation
    def compare_configuration(self, request: ConfigurationRequest) -> Steps[list[ConfigurationChange]]:
        """Which of these routes, roles, organisations and alerts differ from the daemon's. Any token may ask."""
        return fetch(list[ConfigurationChange], Request("either", "POST", "/api/configuration/compare", body=request))

    @operation
    def routes(self) -> Steps[list[Route]]:
        """Every route."""
        return fetch(list[Route], Request("console", "GET", "/api/routes"))

    @operation
    def route(self, route_id: str) -> Steps[Route]:
        """One route. Raises `NotFound`."""
        return fetch(Route, Request("console", "GET", path("/api/routes/{}", route_id)))

    @operation
    def put_route(self, route: Route) -> Steps[Route]:
        """Creates a route, or replaces the one that has its id."""
        return fetch(Route, Request("console", "PUT", path("/api/routes/{}", route.id), body=route))

    @operation
    def delete_route(self, route_id: str, *, force: bool = False) -> Steps[None]:
        """Deletes a route. Raises `Conflict` if schedules use it, unless `force` is set."""
        yield Request("console", "DELETE", path("/api/routes/{}", route_id), [("force", force)])

    @operation
    def hold_route(
        self,
        route_id: str,
        *,
        start: str | float | None = None,
        until: str | float | None = None,
        note: str | None = None,
    ) -> Steps[Route]:
        """Makes a route's turns wait, from `start` or from now. Moments are RFC 3339 or epoch seconds."""
        request = HoldRequest(start=start, until=until, note=note)
        return fetch(Route, Request("console", "PUT", path("/api/routes/{}/hold", route_id), body=request))

    @operation
    def release_route(self, route_id: str) -> Steps[None]:
        """Ends a route's hold, be it booked, in force or the breaker's."""
        yield Request("console", "DELETE", path("/api/routes/{}/hold", route_id))

    @operation
    def roles(self) -> Steps[list[Role]]:
        """The catalogue of roles that imply others."""
        return fetch(list[Role], Request("console", "GET", "/api/roles"))

    @operation
    def put_role(self, role: Role) -> Steps[Role]:
        """Says which roles a role implies. A cycle is refused."""
        return fetch(Role, Request("console", "PUT", path("/api/roles/{}", role.name), body=role))

    @operation
    def delete_role(self, name: str) -> Steps[None]:
        """Takes a role out of the catalogue. Schedules keep it, without what it implied."""
        yield Request("console", "DELETE", path("/api/roles/{}", name))

    @operation
    def tenants(self) -> Steps[list[Tenant]]:
        """Every organisation."""
        return fetch(list[Tenant], Request("console", "GET", "/api/tenants"))

    @operation
    def put_tenant(self, tenant: Tenant) -> Steps[Tenant]:
        """Creates an organisation, or replaces the one that has its id."""
        return fetch(Tenant, Request("console", "PUT", path("/api/tenants/{}", tenant.id), body=tenant))

    @operation
    def delete_tenant(self, tenant_id: str, *, force: bool = False) -> Steps[None]:
        """Deletes an organisation with its secrets. Raises `Conflict` if it has schedules, unless `force` is set."""
        yield Request("console", "DELETE", path("/api/tenants/{}", tenant_id), [("force", force)])

    @operation
    def secrets(self, *, tenant: str | None = None) -> Steps[list[SecretView]]:
        """The secrets, without their values: all of them, or one organisation's."""
        return fetch(list[SecretView], Request("console", "GET", "/api/secrets", [("tenant", tenant)]))

    @operation
    def put_secret(
        self,
        name: str,
        value: str,
        *,
        tenant: str | None = None,
        routes: Sequence[str] | None = None,
        force: bool = False,
    ) -> Steps[SecretView]:
        """Stores a secret, for one organisation or for all. With `routes`, it is released to those alone.

        Without `routes`, a new value keeps the old one's. An empty list releases it to every route. Raises
        `Conflict` if a route that is left out would use it, unless `force` is set.
        """
        request = SecretRequest(value=value, routes=None if routes is None else list(routes))
        parameters = [("tenant", tenant), ("force", force)]
        return fetch(SecretView, Request("console", "PUT", path("/api/secrets/{}", name), parameters, request))

    @operation
    def delete_secret(self, name: str, *, tenant: str | None = None, force: bool = False) -> Steps[None]:
        """Deletes a secret. Raises `Conflict` if a schedule or a route would use it, unless `force` is set."""
        yield Request("console", "DELETE", path("/api/secrets/{}", name), [("tenant", tenant), ("force", force)])

    @operation
    def identities(self) -> Steps[list[Identity]]:
        """Every identity."""
        return fetch(list[Identity], Request("console", "GET", "/api/identities"))

    @operation
    def put_identity(self, identity: Identity) -> Steps[Identity]:
        """Creates or replaces an identity. A new one comes back with its token, which is not shown again."""
        return fetch(Identity, Request("console", "PUT", path("/api/identities/{}", identity.name), body=identity))

    @operation
    def delete_identity(self, name: str, *, force: bool = False) -> Steps[None]:
        """Deletes an identity, revokes its tokens and ends its sessions.

        Raises `Conflict` if schedules name it, unless `force` is set.
        """
        yield Request("console", "DELETE", path("/api/identities/{}", name), [("force", force)])

    @operation
    def mobs(self) -> Steps[list[Mob]]:
        """Every mob, with its members."""
        return fetch(list[Mob], Request("console", "GET", "/api/mobs"))

    @operation
    def put_mob(self, name: str) -> Steps[Mob]:
        """Creates a mob. Identities join it by naming it."""
        return fetch(Mob, Request("console", "PUT", path("/api/mobs/{}", name), body=Mob()))

    @operation
    def delete_mob(self, name: str, *, force: bool = False) -> Steps[None]:
        """Deletes a mob, but not its members. Raises `Conflict` if schedules name it, unless `force` is set."""
        yield Request("console", "DELETE", path("/api/mobs/{}", name), [("force", force)])

    @operation
    def sessions(self) -> Steps[list[SessionView]]:
        """The sessions that are attached or can be resumed, newest first."""
        return fetch(list[SessionView], Request("console", "GET", "/api/sessions"))

    @operation
    def end_session(self, session_id: str) -> Steps[None]:
        """Ends a session for good. Its process exits."""
        yield Request("console", "DELETE", path("/api/sessions/{}", session_id))

    @operation
    def tokens(self) -> Steps[list[Token]]:
        """The tokens that have not been revoked, without their secrets."""
        return fetch(list[Token], Request("console", "GET", "/api/tokens"))

    @operation
    def create_token(self, request: TokenRequest) -> Steps[Token]:
        """Mints a token. Its secret is in the answer's `token`, and is not shown again."""
        return fetch(Token, Request("console", "POST", "/api/tokens", body=request))

    @operation
    def revoke_token(self, token_id: str) -> Steps[None]:
        """Revokes a token. The schedules that it wrote stay."""
        yield Request("console", "DELETE", path("/api/tokens/{}", token_id))

    @operation
    def audit(
        self,
        *,
        actor: str | None = None,
        action: str | None = None,
        target: str | None = None,
        since: str | float | None = None,
        until: str | float | None = None,
        limit: int | None = 100,
    ) -> Steps[list[AuditEntry]]:
        """The audit trail, newest first. `actor` is a token's name or id. A limit of None is all of it."""
        wanted = {"actor": actor, "action": action, "target": target, "since": since, "until": until}
        return fetch_pages(list[AuditEntry], Request("console", "GET", "/api/audit", list(wanted.items())), limit)

    @operation
    def rotate_signing_key(self, *, now: bool = False) -> Steps[Rotation]:
        """Publishes a new key for JWTs. It signs after an hour, when verifiers have learnt of it, or `now`."""
        return fetch(Rotation, Request("console", "POST", "/api/jwt/rotate", body=RotateRequest(now=now)))

    @operation
    def retention(self) -> Steps[Retention]:
        """How long history, the trash and the audit trail are kept."""
        return fetch(Retention, Request("console", "GET", _SETTINGS))

    @operation
    def set_retention(
        self, *, retention_days: int | None = None, trash_days: int | None = None, audit_days: int | None = None
    ) -> Steps[Retention]:
        """Changes only the retentions given. With 0 days the trash keeps nothing, and the audit trail everything."""
        change = RetentionChange(retention_days=retention_days, trash_days=trash_days, audit_days=audit_days)
        return fetch(Retention, Request("console", "PUT", _SETTINGS, body=change))

    @operation
    def retention_days(self) -> Steps[int]:
        """How long history and finished single dates are kept."""
        retention = yield from fetch(Retention, Request("console", "GET", _SETTINGS))
        return retention.retention_days

    @operation
    def set_retention_days(self, days: int) -> Steps[None]:
        """Sets how long history is kept, from 1 to 3650 days. Whatever is older is deleted."""
        yield Request("console", "PUT", _SETTINGS, body=RetentionChange(retention_days=days))
