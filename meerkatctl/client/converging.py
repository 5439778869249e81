"""Carries manifests to a daemon: the configuration first, then one apply for each scope."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from meerkatctl.client.client import Client
from meerkatctl.core.errors import Conflict, Forbidden, Invalid, Problems, Refusal
from meerkatctl.core.manifest import Manifests
from meerkatctl.core.planner import Plan, check_deletions
from meerkatctl.core.roles import Role, check_no_cycle
from meerkatctl.core.routes import Route
from meerkatctl.core.tenants import Tenant


class ConfigurationChange(NamedTuple):
    kind: str
    name: str
    wanted: Route | Role | Tenant
    changes: dict[str, tuple[Any, Any]] | None  # None: it is new


class Difference(NamedTuple):
    plan: Plan
    configuration: list[ConfigurationChange]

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
    warn: Callable[[str], None] = field(default=lambda message: None)
    done: Difference = field(default_factory=lambda: Difference(Plan(), []))  # so far, even if `carry_out` raised

    def preview(self) -> Difference:
        changes = self._configuration_changes(needs="viewer")
        return Difference(self._apply_all(Plan(), changes, dry_run=True), changes)

    def carry_out(self) -> Difference:
        changes = self._configuration_changes(needs="root")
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

    def _configuration_changes(self, needs: str) -> list[ConfigurationChange]:
        wanted, client = self.manifests, self.client
        if not (wanted.routes or wanted.roles or wanted.tenants):
            return []
        if not client.context.console_token or (needs == "root" and client.status().perimeter != "root"):
            self.warn("warning: routes, roles and organisations in the manifests are passed over without a root token")
            return []
        roles = {role.name: role for role in client.roles()}
        check_no_cycle(roles | wanted.roles)
        # What is implied goes first, so that no cycle exists even between two requests.
        order = TopologicalSorter({name: role.implies for name, role in (roles | wanted.roles).items()}).static_order()
        return [
            *_changes("tenant", wanted.tenants, {tenant.id: tenant for tenant in client.tenants()}),
            *_changes("role", {name: wanted.roles[name] for name in order if name in wanted.roles}, roles),
            *_changes("route", wanted.routes, {route.id: route for route in client.routes()}),
        ]


def _changes(kind: str, wanted: dict[str, Any], stored: dict[str, Any]) -> Iterator[ConfigurationChange]:
    for name, item in wanted.items():
        if name not in stored:
            yield ConfigurationChange(kind, name, item, None)
        elif stored[name] != item:
            fields = zip(
                item.__struct_encode_fields__, *map(msgspec.structs.astuple, (stored[name], item)), strict=True
            )
            yield ConfigurationChange(kind, name, item, {key: (old, new) for key, old, new in fields if old != new})
