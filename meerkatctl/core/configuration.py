"""What root configures, as one snapshot that calls read from memory."""

import re
from collections.abc import Container
from dataclasses import dataclass, field

from meerkatctl.core.access import roles
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role
from meerkatctl.core.errors import Invalid, Problems, Refusal
from meerkatctl.core.routing.headers import SECRET_NAME, check_value
from meerkatctl.core.routing.routes import DEFAULT_MAX_CONCURRENT, Route, each
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.targets.kinds import Target
from meerkatctl.core.targets.sessions import Identity, Mob
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.text import check_id, quoted, suggestion
from meerkatctl.core.wire import Wire


class Retention(Wire, kw_only=True, omit_defaults=False):
    retention_days: int


class SecretRequest(Wire, kw_only=True):
    value: str
    routes: list[str] = []


class SecretView(Wire, kw_only=True):
    """A secret without its value. With `routes`, it is released to those alone."""

    name: str
    tenant_id: str | None = None
    routes: list[str]
    updated_at: int


class SealedSecret(Wire, kw_only=True):
    name: str
    tenant_id: str | None = None
    routes: list[str]
    updated_at: int
    sealed: str


@dataclass
class Configuration:
    revision: int = 0
    routes: dict[str, Route] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    tenants: dict[str, Tenant] = field(default_factory=dict)
    secrets: dict[str, SealedSecret] = field(default_factory=dict)
    identities: dict[str, Identity] = field(default_factory=dict)
    mobs: dict[str, Mob] = field(default_factory=dict)
    retention_days: int = 30

    def capacity(self, destination: str) -> int:
        """How many calls one node may have in flight to it."""
        route = self.routes.get(destination)
        return route.max_concurrent if route else DEFAULT_MAX_CONCURRENT

    def route_labels(self) -> list[str]:
        return [*self.routes, *(f"identity:{name}" for name in self.identities), *(f"mob:{name}" for name in self.mobs)]

    def members(self, mob: str) -> list[str]:
        return [name for name, identity in self.identities.items() if mob in identity.mobs]

    def unknown_in(self, target: Target) -> str | None:
        if target.mob and target.mob not in self.mobs:
            return f"there is no mob {target.mob}"
        if target.named_identity and target.named_identity not in self.identities:
            return f"there is no identity {target.named_identity}"
        if target.mob and target.member and target.mob not in self.identities[target.member].mobs:
            return f"{target.member} is not a member of the mob {target.mob}"
        return None

    def effective_roles(self, spec: Spec) -> frozenset[str]:
        return roles.effective(spec.roles, self.roles)

    def secret_named(self, name: str, spec: Spec) -> SealedSecret | None:
        """The organisation's secret if it holds that name, and otherwise the application's."""
        return self.secrets.get(secret_key(name, spec.tenant_id)) or self.secrets.get(secret_key(name, None))

    def secret_released(self, name: str, spec: Spec) -> SealedSecret | None:
        secret = self.secret_named(name, spec)
        return secret if secret and (not secret.routes or spec.route_id in secret.routes) else None

    def check_references(
        self, spec: Spec, routes_to_come: Container[str] = (), tenants_to_come: Container[str] = ()
    ) -> None:
        problems: list[Refusal] = []
        if spec.target and (reason := self.unknown_in(spec.target)):
            problems.append(Invalid(f"target: {reason}; see meerkatctl identity --help", "target"))
        if spec.route_id and spec.route_id not in self.routes and spec.route_id not in routes_to_come:
            hint = suggestion(spec.route_id, self.routes, "add it with: meerkatctl route add ID --upstream URL")
            problems.append(Invalid(f"routeId: there is no route {quoted(spec.route_id)}; {hint}", "routeId"))
        if spec.tenant_id and spec.tenant_id not in self.tenants and spec.tenant_id not in tenants_to_come:
            problems.append(unknown_tenant(spec.tenant_id, "tenantId"))
        if problems:
            raise Problems(problems)


def unknown_tenant(tenant_id: str, field: str) -> Invalid:
    return Invalid(
        f"{field}: there is no organisation {quoted(tenant_id)}; add it with: meerkatctl tenant add ID", field
    )


def secret_key(name: str, tenant_id: str | None) -> str:
    return f"{tenant_id}/{name}" if tenant_id else name


def read_secret(name: str, data: bytes) -> SecretRequest:
    if len(name) > 100 or not re.fullmatch(SECRET_NAME, name):
        raise Invalid(f"name: {quoted(name)} is not a secret's name; use 1 to 100 letters, digits, _ and -", "name")
    checks: decoding.Checks = {"value": lambda value: check_value(value, 8192, least=1), "routes": each(check_id)}
    return decoding.read(data, SecretRequest, checks)


def read_retention(data: bytes) -> Retention:
    return decoding.read(data, Retention, {"retentionDays": _check_days})


def read_days(text: str) -> int:
    """A retention as people type it: `90`, `90d` or `12w`."""
    days, rest = divmod(durations.parse(f"{text}d" if text.isdigit() else text), durations.DAY)
    return _check_days(0 if rest else days)


def _check_days(days: int) -> int:
    if not 1 <= days <= 3650:
        raise Invalid("give a whole number of days from 1 to 3650")
    return days
