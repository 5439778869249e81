"""Carries manifests to a daemon: the configuration first, then one apply for each scope."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from meerkatctl.client.client import Client
from meerkatctl.client.drafts import json_body
from meerkatctl.core.access.tokens import opens
from meerkatctl.core.errors import Conflict, Forbidden, Invalid, Problems, Refusal
from meerkatctl.manifests.planning import check_deletions
from meerkatctl.manifests.plans import ConfigurationChange, ConfigurationRequest, Plan
from meerkatctl.manifests.reading import Manifests


class Difference(NamedTuple):
    plan: Plan
    configuration: list[ConfigurationChange]
    may_configure: bool = True  # only root and an admin may

    @property
    def changes_anything(self) -> bool:
        return bool(self.configuration) or self.plan.changes_anything


@dataclass
class Convergence:
    client: Client
    manifests: Manifests
    prune: bool = False
    adopt: bool = False
    allow_empty: bool = False
    max_delete: int | None = None
    done: Difference = field(default_factory=lambda: Difference(Plan(), []))  # so far, even if `carry_out` raised

    def preview(self) -> Difference:
        changes = self._configuration_changes()
        return Difference(self._apply_all(Plan(), changes, dry_run=True), changes, not changes or self._may_configure())

    def carry_out(self) -> Difference:
        changes = self._configuration_changes()
        if changes and not self._may_configure():
            advice = "apply it with a root or admin token (MEERKAT_CONSOLE_TOKEN), or make the manifest agree"
            differing = (f"{each.kind} {each.name} differs from the daemon's; {advice}" for each in changes)
            raise Problems([*map(Forbidden, differing)])
        if changes or len(self.manifests.scopes) > 1:
            # What takes several transactions is checked whole before the first.
            self._apply_all(Plan(), changes, dry_run=True)
        for change in changes:
            getattr(self.client, f"put_{change.kind}")(self.manifests.configuration[change.kind][change.name])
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
                adopt=self.adopt,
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

    def _configuration_changes(self) -> list[ConfigurationChange]:
        written = {f"{kind}s": pieces for kind, pieces in self.manifests.configuration.items() if pieces}
        as_json = {kinds: {name: json_body(each) for name, each in pieces.items()} for kinds, pieces in written.items()}
        return self.client.compare_configuration(ConfigurationRequest(**as_json)) if written else []

    def _may_configure(self) -> bool:
        return bool(self.client.context.console_token) and opens(self.client.status().perimeter, "admin")
