"""Plans a delete: which parts of an environment may go, and why the others stay."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from meerkatctl.core.access.tokens import Token
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.routing.secrets import SecretView, secret_key
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import listed, quoted
from meerkatctl.manifests.reading import Manifests


class Item(Wire, kw_only=True):
    """One part of an environment. `routes` are those that a secret or a token is bounded to."""

    kind: Literal["schedule", "alert", "route", "secret", "token", "role", "tenant"]
    name: str
    id: str | None = None
    tenant_id: str | None = None
    routes: list[str] = []
    reason: str | None = None  # why it is not deleted

    def __str__(self) -> str:
        return f"{self.kind} {secret_key(self.name, self.tenant_id)}" + (f" ({self.id})" if self.id else "")


class Removal(Wire, kw_only=True, omit_defaults=False):
    """`delete` is in the order in which they go. What is `absent` is declared, and was not found."""

    delete: list[Item] = []
    left: list[Item] = []
    absent: list[Item] = []

    def add(self, item: Item, reason_to_leave: str | None = None) -> None:
        if reason_to_leave:
            self.left.append(replace(item, reason=reason_to_leave))
        else:
            self.delete.append(item)

    def kept_by_a_route(self, item: Item) -> str | None:
        """Why a secret or a token must stay, if one of its routes does."""
        staying = [each.name for each in self.left if each.kind == "route" and each.name in item.routes]
        return f"the route {staying[0]} stays" if staying else None


class Holdings(NamedTuple):
    """What a token that may configure sees of an installation."""

    routes: Collection[str]
    alerts: Sequence[Alert]
    secrets: Sequence[SecretView]
    tokens: Sequence[Token]
    other_users: Mapping[str, ScheduleView]  # for a declared route, one of its schedules that is not to be deleted
    own_token_id: str
    sees_everything: bool

    def lineage(self) -> list[Token]:
        """The token in use, after the admins that minted it, eldest first. To revoke any of them revokes it."""
        by_id = {token.id: token for token in self.tokens}
        found, token = list[Token](), by_id.get(self.own_token_id)
        while token:
            found.insert(0, token)
            token = by_id.get(token.minted_by or "")
        return found


def plan_schedules(manifests: Manifests, matching: Iterable[ScheduleView], *, adopt: bool) -> Removal:
    """Takes what the scopes own, of the schedules that have their metadata."""
    plan, scopes = Removal(), [scope.request.scope for scope in manifests.scopes]
    for view in matching:
        is_taken = adopt or (view.owner and view.owner.scope in scopes)
        reason = None if is_taken else "this scope does not own it; --adopt would delete it"
        plan.add(Item(kind="schedule", name=view.name, id=view.id), reason)
    return plan


def plan_configuration(plan: Removal, manifests: Manifests, held: Holdings | None) -> None:
    """Adds the rest to a plan for the schedules. Without `held`, the token may not configure."""
    declared = manifests.configuration
    for shared in ("role", "tenant"):
        for name in declared[shared]:
            plan.add(Item(kind=shared, name=name), "environments share roles and organisations")
    items = [Item(kind=kind, name=name) for kind in ("alert", "route") for name in declared[kind]]
    if held is None:
        for item in items:
            also = ", with its secrets and tokens" if item.kind == "route" else ""
            plan.add(item, f"only an admin or a root token can remove it{also}")
        return

    other_alerts = [alert for alert in held.alerts if alert.name not in declared["alert"]]
    existing = {"alert": [alert.name for alert in held.alerts], "route": held.routes}
    for item in items:
        use = _use_of_route(item.name, held, other_alerts) if item.kind == "route" else None
        if use or item.name in existing[item.kind]:
            plan.add(item, use)
        else:
            reason = "not there" if held.sees_everything else "not there, or beyond this token's bounds"
            plan.absent.append(replace(item, reason=reason))
    # Alerts go first, or they would tell of the schedules' deletion.
    plan.delete.sort(key=lambda item: item.kind != "alert")

    for secret in held.secrets:
        item = Item(kind="secret", name=secret.name, tenant_id=secret.tenant_id, routes=secret.routes)
        users = [alert.name for alert in other_alerts if alert.url_secret == secret_key(secret.name, secret.tenant_id)]
        _add_bounded(plan, item, declared["route"], f"the alert {users[0]} is sent through it" if users else None)
    lineage = held.lineage()
    for token in [*(each for each in held.tokens if each not in lineage), *lineage]:
        item = Item(kind="token", name=token.name, id=token.id, routes=token.routes or [])
        _add_bounded(plan, item, declared["route"], None)


def _use_of_route(route_id: str, held: Holdings, other_alerts: Iterable[Alert]) -> str | None:
    if user := held.other_users.get(route_id):
        return f"{quoted(user.name)} ({user.id}) uses it; see meerkatctl schedule list --route {route_id}"
    for alert in other_alerts:
        if route_id in (alert.route_id, alert.match and alert.match.route):
            return f"the alert {alert.name}, which the files do not declare, uses it"
    return None


def _add_bounded(plan: Removal, item: Item, declared: Collection[str], other_use: str | None) -> None:
    """Adds a secret or a token, unless it names none of the routes and so is no part of the environment."""
    others = [route for route in item.routes if route not in declared]
    if len(others) < len(item.routes):
        is_shared = f"it is also for {listed(others, 'and')}" if others else None
        plan.add(item, is_shared or plan.kept_by_a_route(item) or other_use)
