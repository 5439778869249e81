"""Every write of a schedule's fields: a create, an upsert, an apply, a replacement, a revert or a restore."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from meerkatctl.core.errors import Conflict, Forbidden, Invalid
from meerkatctl.core.lifecycle import actions, arming
from meerkatctl.core.schedules import owners
from meerkatctl.core.schedules.checks import CheckedDraft
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.owners import Owner
from meerkatctl.core.schedules.state import Action, Schedule
from meerkatctl.core.values.text import quoted


class Audited(NamedTuple):
    """An entry for the audit trail."""

    action: str
    target: str
    detail: str


class ChangeSet:
    """Checks each change, makes it in memory, and gathers what is to be saved. A refused one leaves no trace."""

    def __init__(self, actor: str, now: int, check_writable: Callable[[Spec], None], kept_since: int) -> None:
        """A single date before `kept_since` is expired."""
        self._kept_since = kept_since
        self._actor, self._now, self._check_writable = actor, now, check_writable
        self.schedules: dict[str, Schedule] = {}  # by id
        self.audited: list[Audited] = []

    def create(self, schedule_id: str, draft: CheckedDraft, owner: Owner | None = None) -> Schedule:
        self._check_writable(draft.spec)
        schedule = actions.create(schedule_id, draft.spec, draft.paused, self._actor, self._now)
        arming.expire(schedule, self._kept_since, self._now)
        schedule.owner = owner
        self._add(schedule, "create")
        return schedule

    def edit(
        self, schedule: Schedule, draft: CheckedDraft, owner: Owner | None = None, action: Action = "update"
    ) -> None:
        """Replaces the written fields. Without `owner`, the writer named it by its id, and so needs to own nothing."""
        self._check_writable(draft.spec)
        if owner:
            check_owner(schedule, owner)
        self._edit(schedule, draft, action)
        schedule.owner = owner or schedule.owner
        self._add(schedule, action, _changed_fields(schedule) or "no change")

    def adopt(self, schedule: Schedule, owner: Owner) -> None:
        """Gives it this owner, whatever it had. Only taking it from another is worth an audit entry."""
        if schedule.owner and not owners.is_the_same(schedule.owner, owner):
            self._add(schedule, "adopt", f"from {schedule.owner}")
        schedule.owner, self.schedules[schedule.id] = owner, schedule
        schedule.updated_at += 1  # so that a plan which was made before is seen to be stale

    def restore(self, schedule: Schedule, live: Iterable[Schedule] = (), draft: CheckedDraft | None = None) -> None:
        """Brings it out of the trash, unless one of `live` has taken its place. With `draft`, it is then edited."""
        name = quoted(schedule.spec.name)
        try:
            self._check_writable(draft.spec if draft else schedule.spec)
        except (Invalid, Forbidden) as refusal:
            kind = Forbidden if isinstance(refusal, Forbidden) else Conflict
            raise kind(f"{name} cannot come back yet: {refusal.message}") from None
        if twin := twin_among(live, schedule):
            raise Conflict(f"{name} cannot come back, because {twin.id} has taken its place; delete that one first")
        actions.restore(schedule, self._now)
        if draft:
            self._edit(schedule, draft, "update")
        self._add(schedule, "restore", _changed_fields(schedule))

    def _edit(self, schedule: Schedule, draft: CheckedDraft, action: Action) -> None:
        armed = schedule.status.next_at
        actions.edit(schedule, draft.spec, draft.paused, self._actor, self._now, action)
        if schedule.status.next_at != armed:  # a date that has been owed all along cannot have gone out
            arming.expire(schedule, self._kept_since, self._now)

    def _add(self, schedule: Schedule, verb: str, detail: str = "") -> None:
        self.schedules[schedule.id] = schedule
        name = schedule.spec.name
        self.audited.append(Audited(f"schedule.{verb}", schedule.id, f"{name}: {detail}" if detail else name))


def check_owner(schedule: Schedule, writer: Owner) -> None:
    """Refuses to let one owner write what belongs to another. What has no owner is anyone's."""
    if schedule.owner is None or owners.is_the_same(schedule.owner, writer):
        return
    if writer.scope:
        advice = "narrow this scope with --meta, or take it over with adopt (--adopt)"
    else:
        advice = "give this key a pair that it lacks" + ("" if schedule.owner.scope else ", or use its whole key")
    raise Conflict(f"{quoted(schedule.spec.name)} ({schedule.id}) belongs to {schedule.owner}; {advice}")


def twin_among(live: Iterable[Schedule], deleted: Schedule) -> Schedule | None:
    """The one that stands for the same thing, so that an apply or an upsert could not tell the two apart."""
    for other in live:
        owner = deleted.owner or other.owner
        if owner is None or (other.owner and not owners.is_the_same(other.owner, owner)):
            continue
        if owners.can_find(owner, deleted.spec) and owners.address_of(deleted.spec, owner).leads_to(other.spec):
            return other
    return None


def _changed_fields(schedule: Schedule) -> str:
    return ", ".join(name for change in schedule.changes for name in change.fields)
