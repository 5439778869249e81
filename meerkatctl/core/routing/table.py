"""What the front door reads: the configuration of routes, and the parts of a schedule that make its call."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from msgspec import Struct

from meerkatctl.core.access import roles
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.routing.routes import Route, withheld_secrets
from meerkatctl.core.routing.secrets import SealedSecret, secret_key


class Outgoing(Protocol):
    """The fields of a schedule that make its call. A schedule's `Spec` has them."""

    route_id: str
    method: str
    path: str
    headers: dict[str, str]
    content_type: str | None
    roles: list[str]
    tenant_id: str | None


class Carried(Struct, frozen=True, eq=False, gc=False):
    """What a schedule and its route have written into a call. It is worked out when the call is claimed."""

    headers: dict[str, str] = {}  # with their vault references
    secrets: dict[str, str] = {}  # sealed, by their `secret_key`
    unfilled: str | None = None  # why a `${name}` cannot be filled
    trace_id: str | None = None  # of a written traceparent


@dataclass(kw_only=True)
class RoutingTable:
    routes: dict[str, Route] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    tenants: dict[str, Tenant] = field(default_factory=dict)
    secrets: dict[str, SealedSecret] = field(default_factory=dict)
    channel_secrets: set[str] = field(default_factory=set)  # those that hold an alert's URL
    holds: dict[str, Hold] = field(default_factory=dict)  # by route. One that has ended may still be here

    @cached_property
    def shared_by_calls(self) -> dict[object, Carried]:
        """The latest answers of `door.carried_by`. They hold for as long as this table does."""
        return {}

    @cached_property
    def stateful_routes(self) -> frozenset[str]:
        """The ids of the routes that have a rate or a breaker, and so a `RouteState`."""
        return frozenset(route.id for route in self.routes.values() if route.rate or route.hold_after)

    @cached_property
    def signing_secrets(self) -> frozenset[str]:
        return frozenset(name for route in self.routes.values() for name in route.signing_secrets)

    @cached_property
    def withheld_by_route(self) -> dict[str, dict[str, str]]:
        """The `withheld_secrets` of each route that has any."""
        return {route.id: uses for route in self.routes.values() if (uses := withheld_secrets(route))}

    @cached_property
    def withheld(self) -> frozenset[str]:
        """The names of the secrets that are put in no call, since a schedule's writer could then read them."""
        return frozenset(name for uses in self.withheld_by_route.values() for name in uses)

    def effective_roles(self, call: Outgoing) -> frozenset[str]:
        return roles.effective(call.roles, self.roles)

    def secret_named(self, name: str, call: Outgoing) -> SealedSecret | None:
        """Finds a secret by name: the call's organisation's if it has one, and otherwise the application's."""
        return self.secrets.get(secret_key(name, call.tenant_id)) or self.secrets.get(secret_key(name, None))

    def secret_released(self, name: str, call: Outgoing, *, to_send: bool = True) -> SealedSecret | None:
        """Finds a secret if this call may use it."""
        secret = self.secret_named(name, call)
        if secret is None or (to_send and name in self.withheld):
            return None
        if call.route_id in secret.routes:
            return secret
        is_a_channel = secret_key(name, secret.tenant_id) in self.channel_secrets
        return None if secret.routes or is_a_channel else secret
