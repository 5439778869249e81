"""Deleting schedules, and bringing them back from the trash."""

from collections.abc import Sequence

from msgspec import UNSET

from meerkat_daemon.services import queries, reach
from meerkat_daemon.services.operation import Actor, Operation, in_parts, reads, scans, writes
from meerkat_daemon.store import entries, faults, loading, saving, trash
from meerkat_daemon.store.entries import Entry
from meerkat_daemon.store.search import Matches
from meerkat_daemon.store.selection import Selection
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.tables import TRASHED
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict, Forbidden, Invalid, NotFound
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.filters import Filter, Position
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.schedules.view import DeletedView, ScheduleView
from meerkatctl.core.values.text import quoted


@writes
def delete(op: Operation, schedule_id: str) -> None:
    entry = reach.entry(op, schedule_id, lock=True)
    throw_away(op, [entry.key])
    op.audit("schedule.delete", (schedule_id, entry.name))


@writes
def delete_part(op: Operation, keys: Sequence[int], hide_bodies: bool) -> list[ScheduleView]:
    """Deletes those of a selection that are still there, and returns them as they were."""
    doomed = reach.among(op, keys, lock=True)
    shown = queries.views_of(doomed, hide_bodies)
    throw_away(op, sorted(each.key for each in doomed))
    op.audit("schedule.delete", *((each.id, each.spec.name) for each in doomed))
    return shown


@writes
def purge(op: Operation, schedule_id: str) -> None:
    """Wherever it is."""
    try:
        entries.erase(op.tx, [entry := reach.entry(op, schedule_id, lock=True)])
    except NotFound:
        trash.purge(op.tx, [(entry := _locked_in_the_trash(op, schedule_id)).key])
    op.audit("schedule.purge", (schedule_id, entry.name))


def throw_away(op: Operation, locked: Sequence[int], scope: dict[str, str] | None = None) -> None:
    """`scope` is that of the apply which prunes them."""
    tx, actor, now = op.tx, op.actor.token.name, op.now
    if not locked:
        return
    if not op.configuration.retention.trash_days:
        entries.erase(tx, entries.by_keys(tx, locked))
        return
    running = [each for each in loading.read(tx, entries.keys_with_open_runs(tx, locked)) if each.runs]
    for schedule in running:
        faults.guarded(tx, schedule.key, lifecycle.cancel, schedule, actor, now)
    saving.save(tx, running, now)
    trash.put(tx, entries.by_keys(tx, locked), actor, scope, now)


@scans
def matches(op: Operation, wanted: Filter, after: Position | None = None, limit: int | None = None) -> Matches:
    return trash.find(op.tx, Selection(wanted, op.reach, TRASHED), after, limit)


@reads
def deleted_views(op: Operation, keys: Sequence[int], hide_bodies: bool) -> list[DeletedView]:
    found = [views.deleted_view(*each) for each in trash.read(op.tx, keys) if op.reach.holds(each.schedule.spec)]
    for view in found if hide_bodies else ():
        view.body = UNSET
    return found


@writes
def restore(op: Operation, schedule_id: str) -> Schedule:
    for schedule in _restore(op, [_locked_in_the_trash(op, schedule_id).key]):
        return schedule
    raise Conflict(f"{schedule_id} cannot be read, so it cannot come back; create it again")


async def restore_matching(actor: Actor, wanted: Filter) -> Sequence[int]:
    """Returns their keys. All are checked before the first comes back."""
    keys = (await matches(actor, wanted)).keys
    for step in (_check_part, _restore_part):
        for part in in_parts(keys):
            await step(actor, part)
    return keys


@reads
def _check_part(op: Operation, keys: Sequence[int]) -> None:
    _restorable(op, keys)


@writes
def _restore_part(op: Operation, keys: Sequence[int]) -> None:
    _restore(op, trash.lock(op.tx, keys))


def _restore(op: Operation, locked: Sequence[int]) -> list[Stored]:
    schedules = _restorable(op, locked)
    for schedule in schedules:
        lifecycle.restore(schedule, op.now)
    trash.RestoredSchedules(schedules, op.now).insert(op.tx)
    op.audit("schedule.restore", *((each.id, each.spec.name) for each in schedules))
    return schedules


def _restorable(op: Operation, keys: Sequence[int]) -> list[Stored]:
    schedules = [each.schedule for each in trash.read(op.tx, keys) if op.reach.holds(each.schedule.spec)]
    for schedule in schedules:
        try:
            reach.check_writable(op, schedule.spec)
        except (Invalid, Forbidden) as refusal:
            kind = Forbidden if isinstance(refusal, Forbidden) else Conflict
            raise kind(f"{quoted(schedule.spec.name)} cannot come back yet: {refusal.message}") from None
    return schedules


def _locked_in_the_trash(op: Operation, schedule_id: str) -> Entry:
    entry = trash.entry(op.tx, schedule_id)
    if not (entry and op.reach.holds(entry) and trash.lock(op.tx, [entry.key])):
        raise NotFound(
            f"there is no schedule {quoted(schedule_id)} in the trash; see meerkatctl schedule list --deleted"
        )
    return entry
