"""Deleting schedules, and bringing them back from the trash."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from meerkat_daemon.db import faults, mishaps
from meerkat_daemon.db.mishaps import Deletion
from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.db.tables import TRASHED
from meerkat_daemon.operations.operation import Actor, Operation, finds, scans, writes
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import addresses, erasure, loading, lookup, saving, search, trash
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.queries.lookup import Entry
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.use_cases import reach, reading
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.lifecycle.change_sets import twin_among
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.owners import Address, address_of
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values.text import quoted


@dataclass
class Restored:
    keys: list[int] = field(default_factory=list)
    passed_over: int = 0  # because a live schedule has taken their place


@writes
def delete(op: Operation, schedule_id: str) -> None:
    entry = reach.entry(op, schedule_id, lock=True)
    throw_away(op, [entry.key])
    op.audit("schedule.delete", (schedule_id, entry.name))


async def delete_matching(actor: Actor, wanted: Filter) -> AsyncIterator[list[ScheduleView]]:
    """Deletes the matches a part at a time, and gives each part as it was."""
    for part in in_parts(await reading.to_act_on(actor, wanted)):
        shown = await reading.schedule_views(actor, part, False)  # large bodies are read before the lock is taken
        deleted = await _delete_part(actor, wanted, part)
        yield [view for view in shown if view.id in deleted]


@writes
def _delete_part(op: Operation, wanted: Filter, keys: Sequence[int]) -> set[str]:
    doomed = reach.among(op, reach.lock_matching(op, wanted, keys))
    throw_away(op, sorted(each.key for each in doomed))
    op.audit("schedule.delete", *((each.id, each.spec.name) for each in doomed))
    return {each.id for each in doomed}


@writes
def purge(op: Operation, schedule_id: str) -> None:
    """Erases a schedule and its history, whether it is live or in the trash."""
    try:
        entry = reach.entry(op, schedule_id, lock=True)
        _tell_alerts(op, [entry.key])
        erasure.erase(op.tx, [entry.key])
    except NotFound:
        trash.purge(op.tx, [(entry := _in_the_trash(op, schedule_id, lock=True)).key])
    op.audit("schedule.purge", (schedule_id, entry.name))


def throw_away(op: Operation, locked: Sequence[int], scope: dict[str, str] | None = None) -> None:
    """`scope` is that of the apply which prunes them."""
    tx, actor, now = op.tx, op.actor.token.name, op.now
    _tell_alerts(op, locked)
    if not op.configuration.retention.trash_days:
        erasure.erase(tx, locked)
        return
    running = [each for each in loading.read(tx, lookup.keys_with_open_runs(tx, locked)) if each.runs]
    for schedule in running:
        faults.guarded(tx, schedule.key, lifecycle.put_away, schedule, actor, now)
    saving.save(tx, running, now)
    for part in in_parts(locked, 1000):  # each reuses the pages that the last freed, so fewer are written
        trash.put(tx, part, actor, scope, now)


@scans
def matches(op: Operation, wanted: Filter, paging: Paging) -> Page[int]:
    return trash.find(op.tx, Selection(wanted, op.reach, TRASHED), paging)


@writes
def restore(op: Operation, schedule_id: str) -> Schedule:
    changes = op.change_set()
    for schedule, live in _lock_for_restoring(op, Filter(), [_in_the_trash(op, schedule_id).key]):
        changes.restore(schedule, live)
        reach.save_changes([(op, changes)])
        return loading.with_bodies(op.tx, [schedule])[0]
    raise Conflict(f"{schedule_id} cannot be read or has just left the trash; see meerkatctl schedule list")


async def restore_matching(actor: Actor, wanted: Filter) -> Restored:
    """Restores the matches, the last to be deleted first. All are checked before the first comes back."""
    parts, restored = in_parts(await _to_restore(actor, wanted)), Restored()
    for part in parts:
        await _restore_part(actor, wanted, part, restored)
    return restored


@finds
def _to_restore(op: Operation, wanted: Filter) -> Sequence[int]:
    keys = trash.find(op.tx, Selection(wanted, op.reach, TRASHED), Paging()).items
    for part in in_parts(keys):
        for deleted in trash.read(op.tx, part):
            op.change_set().restore(deleted.schedule)
    return keys


@writes
def _restore_part(op: Operation, wanted: Filter, keys: Sequence[int], restored: Restored) -> None:
    changes = op.change_set()
    for schedule, live in _lock_for_restoring(op, wanted, keys):
        if twin_among([*live, *changes.schedules.values()], schedule):
            restored.passed_over += 1
        else:
            changes.restore(schedule)
            restored.keys.append(schedule.key)
    reach.save_changes([(op, changes)])


def _lock_for_restoring(op: Operation, wanted: Filter, keys: Sequence[int]) -> list[tuple[Stored, list[Stored]]]:
    """Those that still match, each with the live schedules that may have taken its place."""
    tx = op.tx
    addresses.lock_scopes(tx)
    addresses.lock_keys(tx, (_address(each.schedule).pairs for each in trash.read(tx, keys)))
    trash.lock(tx, keys)
    matching = search.still_matching(tx, Selection(wanted, op.reach, TRASHED), keys)
    schedules = [each.schedule for each in trash.read(tx, matching)]
    rivals = addresses.candidates(tx, [*map(_address, schedules)])
    live = {each.key: each for each in loading.read(tx, [key for found in rivals for key in found])}
    return [(each, [live[key] for key in found if key in live]) for each, found in zip(schedules, rivals, strict=True)]


def _address(schedule: Schedule) -> Address:
    return address_of(schedule.spec, schedule.owner)


def _in_the_trash(op: Operation, schedule_id: str, *, lock: bool = False) -> Entry:
    entry = next(iter(trash.entries(op.tx, [schedule_id])), None)
    if not (entry and op.reach.holds(entry)) or (lock and not trash.lock(op.tx, [entry.key])):
        raise NotFound(
            f"there is no schedule {quoted(schedule_id)} in the trash; see meerkatctl schedule list --deleted"
        )
    return entry


def _tell_alerts(op: Operation, doomed: Sequence[int]) -> None:
    """A schedule that is gone can never fall silent, so its going is itself told."""
    if op.configuration.alerts:
        by, watched = op.actor.token.name, loading.read(op.tx, lookup.keys_expecting_success(op.tx, doomed))
        found = [
            Deletion(
                it.key, it.id, it.spec.name, it.spec.destination, it.spec.tenant_id, it.spec.roles, it.spec.metadata, by
            )
            for it in watched
            if it.state != "finished"
        ]
        mishaps.add(op.tx, found)
