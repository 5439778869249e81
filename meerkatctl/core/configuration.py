"""What root configures, as one snapshot that calls read from memory."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from meerkatctl.core.access.reach import EVERYTHING, Reach
from meerkatctl.core.access.signing import SigningKey
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.mutes import LONGEST_MUTE, Mute
from meerkatctl.core.errors import Forbidden, Invalid, Problems, Refusal, in_field
from meerkatctl.core.retention import Past, Retention
from meerkatctl.core.routing import credentials, door, holds
from meerkatctl.core.routing.headers import references
from meerkatctl.core.routing.secrets import SealedSecret
from meerkatctl.core.routing.table import RoutingTable
from meerkatctl.core.schedules.fields import DEFAULT_TIMEOUT, Spec
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.targets.directory import Directory
from meerkatctl.core.values.durations import DAY
from meerkatctl.core.values.text import quoted, suggestion


@dataclass(kw_only=True)
class Configuration(RoutingTable, Directory):
    revision: int = 0
    retention: Retention = field(default_factory=Retention)
    past: Past = field(default_factory=Past)
    alerts: dict[str, Alert] = field(default_factory=dict)
    mutes: dict[str, Mute] = field(default_factory=dict)
    signing_keys: list[SigningKey] = field(default_factory=list)

    def route_labels(self) -> list[str]:
        return [*self.routes, *(f"identity:{name}" for name in self.identities), *(f"mob:{name}" for name in self.mobs)]

    def policy_of(self, spec: Spec, policy: Policy) -> Policy:
        """The daemon's policy, with what the schedule's route and organisation add to it."""
        if spec.tenant_id and (tenant := self.tenants.get(spec.tenant_id)) and tenant.hours:
            policy = replace(policy, tenant=tenant)
        return policy.on(self.routes.get(spec.route_id))

    def kept_since(self, now: int) -> int:
        """What was due before this may have been swept, also under a retention that has since been raised."""
        return max(now - self.retention.retention_days * DAY, self.past.swept_until + 1)

    def muted_until(self, alert: str, destination: str, now: int) -> int | None:
        """When a mute ends that is in force, or a hold that has an end."""
        ends = [mute.until * 1000 for mute in self.mutes.values() if mute.covers(alert, destination)]
        if (hold := self.holds.get(destination)) and hold.until and holds.is_in_force(hold, now):
            ends.append(min(holds.ends_at(hold), holds.starts_at(hold) + LONGEST_MUTE))
        return max((end for end in ends if end > now), default=None)

    def check_writable(
        self, spec: Spec, reach: Reach, routes_to_come: Container[str] = (), tenants_to_come: Container[str] = ()
    ) -> None:
        """Refuses a spec that is beyond the writer's bounds, or that names what is not there."""
        reach.check_writable(spec)  # first, so that a bounded token learns nothing of the routes outside its bounds
        if reach != EVERYTHING and spec.route_id:
            self._check_secrets_are_its_own(spec, reach)
        self._check_references(spec, reach, routes_to_come, tenants_to_come)

    def _check_secrets_are_its_own(self, spec: Spec, reach: Reach) -> None:
        """Refuses a header that names a secret beyond the token, in the same words whether or not that exists."""
        shown = credentials.hidden(spec).headers
        for header, name in ((header, name) for header, value in spec.headers.items() for name in references(value)):
            secret = self.secret_named(name, spec)
            if not (secret and _may_refer(reach, secret, spec)):
                named = "NAME" if shown[header] == credentials.HIDDEN else name  # it may be part of a password
                raise Forbidden(
                    f"headers: {quoted(header)} refers to no secret that this bounded token may use; have root list "
                    f"the route in meerkatctl secret set {named} --route {spec.route_id}, or write $$ for a dollar",
                    "headers",
                )

    def _check_references(
        self, spec: Spec, reach: Reach, routes_to_come: Container[str], tenants_to_come: Container[str]
    ) -> None:
        problems: list[Refusal] = []
        if spec.target and (reason := self.unknown_in(spec.to)):
            problems.append(in_field("target", f"{reason}; see meerkatctl identity --help"))
        if spec.route_id and spec.route_id not in self.routes and spec.route_id not in routes_to_come:
            problems.append(unknown_route(spec.route_id, filter(reach.covers, self.routes)))
        route = None if spec.route_id in routes_to_come else self.routes.get(spec.route_id)
        if route and (reason := door.unwanted_get(spec, route)):
            problems.append(in_field("method", reason))
        if route and spec.timeout != DEFAULT_TIMEOUT and (reason := door.excessive_timeout(spec.timeout, route)):
            problems.append(in_field("timeout", reason))
        if spec.tenant_id and spec.tenant_id not in self.tenants and spec.tenant_id not in tenants_to_come:
            problems.append(unknown_tenant(spec.tenant_id, "tenantId"))
        if problems:
            raise Problems(problems)


def _may_refer(reach: Reach, secret: SealedSecret, spec: Spec) -> bool:
    if reach.is_delegated:  # its admin decides where the route leads, so it must gain no secret that the admin lacks
        return spec.route_id in secret.routes and all(map(reach.covers, secret.routes))
    return spec.route_id in secret.routes or bool(reach.tenant_id and secret.tenant_id == reach.tenant_id)


def unknown_tenant(tenant_id: str, field: str) -> Invalid:
    return in_field(field, f"there is no organisation {quoted(tenant_id)}; add it with: meerkatctl tenant add ID")


def unknown_route(route_id: str, known: Iterable[str]) -> Invalid:
    hint = suggestion(route_id, list(known), "add it with: meerkatctl route add ID --upstream URL")
    return in_field("routeId", f"there is no route {quoted(route_id)}; {hint}")
