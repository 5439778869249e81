"""Takes from a daemon what manifests have made, as far as the client's tokens may."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from meerkatctl.client.client import Client
from meerkatctl.client.filters import Filters
from meerkatctl.core.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.manifests import removal
from meerkatctl.manifests.reading import Manifests
from meerkatctl.manifests.removal import Holdings, Item, Removal


@dataclass
class Teardown:
    client: Client
    manifests: Manifests
    adopt: bool = False
    done: Removal = field(default_factory=Removal)  # so far, even if `carry_out` raised
    _lineage: Collection[str] = ()  # the ids of the tokens that take the one in use with them

    def plan(self) -> Removal:
        try:
            matching = {view.id: view for scope in self.manifests.scopes for view in self._having(scope.request.scope)}
        except Unauthenticated as refusal:
            # It cannot be told from a mistyped token, which must not pass for a teardown.
            raise Unauthenticated(f"{refusal.message}. If a delete revoked it, that was its last step") from None
        plan = removal.plan_schedules(self.manifests, matching.values(), adopt=self.adopt)
        removal.plan_configuration(plan, self.manifests, self._holdings({item.id for item in plan.delete}))
        return plan

    def carry_out(self, plan: Removal) -> None:
        """Deletes what the plan lists. Nothing is forced, so what has come into use since then is left."""
        self.done = Removal(left=[*plan.left], absent=plan.absent)
        schedules = [item for item in plan.delete if item.kind == "schedule"]
        pruned: set[str | None] = set()
        for item in plan.delete:
            if schedules and item is schedules[0]:
                pruned = self._prune({each.id for each in schedules})
            reason = self.done.kept_by_a_route(item)
            self.done.add(item, reason or (None if item.id in pruned else self._try_to_delete(item)))

    def _having(self, scope: dict[str, str]) -> list[ScheduleView]:
        return self.client.schedules(Filters.exactly(scope), hide_bodies=True)

    def _holdings(self, doomed: Collection[str | None]) -> Holdings | None:
        client, declared = self.client, self.manifests.configuration
        if not (client.context.console_token and (declared["route"] or declared["alert"])):
            return None
        try:
            tokens = client.tokens()
        except Forbidden:
            return None
        status = client.status()
        held = Holdings(
            routes={route.id for route in client.routes()},
            alerts=client.alerts(),
            secrets=client.secrets(),
            tokens=tokens,
            other_users={
                route: view
                for route in declared["route"]
                for view in client.schedules(Filters(route=route), hide_bodies=True, limit=len(doomed) + 1)
                if view.id not in doomed
            },
            own_token_id=status.token_id,
            sees_everything=status.perimeter == "root",
        )
        self._lineage = [token.id for token in held.lineage()]
        return held

    def _prune(self, doomed: set[str | None]) -> set[str | None]:
        """Prunes each scope, if there is a token that may: that is one transaction, and an apply undoes it.

        Returns the ids that it took. The rest must be deleted one by one.
        """
        pruned: set[str | None] = set()
        for scope in self.manifests.scopes if self.client.context.token else ():
            empty = replace(scope.request, schedules=[], prune=True, allow_empty=True, adopt=self.adopt)
            with suppress(Unauthenticated, Forbidden, Conflict, Invalid):
                at_stake = {item.id for item in self.client.apply(replace(empty, dry_run=True)).delete}
                if at_stake <= doomed:
                    pruned |= {item.id for item in self.client.apply(replace(empty, max_delete=len(at_stake))).delete}
        return pruned

    def _try_to_delete(self, item: Item) -> str | None:
        """Returns the daemon's reason if it stays."""
        try:
            with suppress(NotFound):
                self._delete(item)
        except (Conflict, Forbidden) as refusal:
            if item.kind == "schedule":
                raise
            return refusal.message.rpartition("; ")[0] or refusal.message  # its advice is for another command
        except Unauthenticated:
            if not (item.id in self._lineage and any(each.id in self._lineage for each in self.done.delete)):
                raise  # it did not go with its minter
        return None

    def _delete(self, item: Item) -> None:
        match item.kind:
            case "schedule":
                self.client.delete(item.id or "")
            case "alert":
                self.client.delete_alert(item.name)
            case "route":
                self.client.delete_route(item.name)
            case "secret":
                self.client.delete_secret(item.name, tenant=item.tenant_id)
            case "token":
                self.client.revoke_token(item.id or "")
