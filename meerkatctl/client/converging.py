"""Carries manifests to a daemon: the configuration first, then one apply for each scope."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from meerkatctl.client.client import Client
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role, check_no_cycle
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.errors import Conflict, Forbidden, Invalid, Problems, Refusal
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.values.comparing import differing
from meerkatctl.manifests.planning import check_deletions
from meerkatctl.manifests.plans import Plan
from meerkatctl.manifests.reading import Manifests


class ConfigurationChange(NamedTuple):
    kind: str
    name: str
    wanted: Route | Role | Tenant | Alert
    changes: dict[str, tuple[Any, Any]] | None  # None: it is new


class PassedOver(msgspec.Struct):
    """Configuration in the manifests that this client's tokens cannot apply."""

    kind: str
    name: str
    reason: str


class Difference(NamedTuple):
    plan: Plan
    configuration: list[ConfigurationChange]
    passed_over: list[PassedOver]

    @property
    def changes_anything(self) -> bool:
        return bool(self.configuration) or self.plan.changes_anything


@dataclass
class Convergence:
    client: Client
    manifests: Manifests
    prune: bool = False
    allow_empty: bool = False
    max_delete: int | None = None
    done: Difference = field(default_factory=lambda: Difference(Plan(), [], []))  # so far, even if `carry_out` raised

    def preview(self) -> Difference:
        changes = self._configuration_changes()
        return Difference(self._apply_all(Plan(), changes, dry_run=True), changes, self._passed_over(changes))

    def carry_out(self) -> Difference:
        changes = self._configuration_changes()
        self.done.passed_over.extend(self._passed_over(changes))
        if self.done.passed_over:
            changes = []
        if changes or len(self.manifests.scopes) > 1:
            # What takes several transactions is checked whole before the first.
            self._apply_all(Plan(), changes, dry_run=True)
        for change in changes:
            getattr(self.client, f"put_{change.kind}")(change.wanted)
            self.done.configuration.append(change)
        self._apply_all(self.done.plan, [], dry_run=False)
        return self.done

    def _apply_all(self, whole: Plan, pending: list[ConfigurationChange], *, dry_run: bool) -> Plan:
        problems: list[Refusal] = []
        for scope in self.manifests.scopes:
            spent = 0 if dry_run else len(whole.delete)
            request = replace(
                scope.request,
                prune=self.prune,
                allow_empty=self.allow_empty,
                max_delete=self.max_delete and self.max_delete - spent,
                dry_run=dry_run,
                assume_routes=[change.name for change in pending if change.kind == "route"],
                assume_tenants=[change.name for change in pending if change.kind == "tenant"],
            )
            try:
                plan = self.client.apply(request)
            except (Invalid, Forbidden, Conflict) as refusal:
                problems += scope.located(refusal)
                if not dry_run:
                    break
            else:
                for part in Plan.__struct_fields__:
                    getattr(whole, part).extend(getattr(plan, part))
        if problems:
            raise Problems(problems)
        check_deletions(whole, self.max_delete)
        return whole

    def _passed_over(self, changes: list[ConfigurationChange]) -> list[PassedOver]:
        if not self.client.context.console_token:
            wanted, reason = self.manifests, "without a console token it is not compared, and only root can apply it"
            written: dict[str, Iterable[str]] = {
                "tenant": wanted.tenants,
                "role": wanted.roles,
                "route": wanted.routes,
                "alert": wanted.alerts,
            }
            return [PassedOver(kind, name, reason) for kind, names in written.items() for name in names]
        if changes and self.client.status().perimeter != "root":
            return [PassedOver(each.kind, each.name, "it differs, and only root can apply it") for each in changes]
        return []

    def _configuration_changes(self) -> list[ConfigurationChange]:
        wanted, client = self.manifests, self.client
        if not (client.context.console_token and (wanted.routes or wanted.roles or wanted.tenants or wanted.alerts)):
            return []
        roles = {role.name: role for role in client.roles()}
        check_no_cycle(roles | wanted.roles)
        # What is implied goes first, so that no cycle exists even between two requests.
        order = TopologicalSorter({name: role.implies for name, role in (roles | wanted.roles).items()}).static_order()
        return [
            *_changes("tenant", wanted.tenants, {tenant.id: tenant for tenant in client.tenants()}),
            *_changes("role", {name: wanted.roles[name] for name in order if name in wanted.roles}, roles),
            *_changes("route", wanted.routes, {route.id: route.written() for route in client.routes()}),
            *_changes("alert", wanted.alerts, {each.name: each for each in client.alerts()} if wanted.alerts else {}),
        ]


def _changes(kind: str, wanted: dict[str, Any], stored: dict[str, Any]) -> Iterator[ConfigurationChange]:
    for name, item in wanted.items():
        if name not in stored:
            yield ConfigurationChange(kind, name, item, None)
        elif fields := differing(stored[name], item):
            yield ConfigurationChange(kind, name, item, fields)
