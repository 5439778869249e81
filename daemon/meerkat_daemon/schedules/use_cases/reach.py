"""Loads and saves schedules for an operation, within its token's reach."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from meerkat_daemon.db import audit, faults
from meerkat_daemon.operations.operation import Actor, Operation, reads
from meerkat_daemon.schedules.queries import loading, lookup, saving, search
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.queries.lookup import Entry
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.queries.tally import Reached
from meerkatctl.core.access import patterns
from meerkatctl.core.access.reach import EVERYTHING, Reach
from meerkatctl.core.errors import Conflict, Forbidden, NotFound
from meerkatctl.core.lifecycle.change_sets import ChangeSet
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.values.text import quoted


def entry(op: Operation, schedule_id: str, *, lock: bool = False) -> Entry:
    found = lookup.by_id(op.tx, schedule_id, lock=lock)
    if not found or not op.reach.holds(found):
        raise NotFound(f"there is no schedule {quoted(schedule_id)}; list the schedules to find its id")
    return found


def schedule(op: Operation, schedule_id: str, *, lock: bool = False) -> Stored:
    key = entry(op, schedule_id, lock=lock).key
    if loaded := loading.with_bodies(op.tx, loading.read(op.tx, [key])):
        return loaded[0]
    cause = faults.describe(op.tx.faults[key])
    raise Conflict(f"{schedule_id} cannot be read ({cause}), so it is set aside; replace it with a PUT, or delete it")


@contextmanager
def changing(op: Operation, schedule_id: str) -> Iterator[Stored]:
    """Locks a schedule for the block, and saves it afterwards."""
    locked = schedule(op, schedule_id, lock=True)
    yield locked
    saving.save(op.tx, [locked], op.now)


def among(op: Operation, keys: Sequence[int]) -> list[Stored]:
    """Those of an earlier selection that are still there and still within reach, in its order."""
    loaded = {each.key: each for each in loading.read(op.tx, keys)}
    return [loaded[key] for key in keys if key in loaded and op.reach.holds(loaded[key].spec)]


def lock_matching(op: Operation, wanted: Filter, keys: Sequence[int]) -> list[int]:
    """Locks an earlier selection, and returns the keys of those that still match."""
    lookup.lock(op.tx, keys)
    return search.still_matching(op.tx, Selection(wanted, op.reach), keys)


async def reach_of(actor: Actor) -> Reach:
    return await _reach(actor) if actor.token.is_bounded else EVERYTHING


@reads
def _reach(op: Operation) -> Reach:
    return op.reach


def save_changes(changes: Sequence[tuple[Operation, ChangeSet]]) -> None:
    """Saves and audits them together. The operations share one transaction."""
    if changes:
        tx, now = changes[0][0].tx, changes[0][0].now
        audit.record_all(tx, [(op.author, each) for op, made in changes for each in made.audited], now)
        saving.save(tx, [schedule for _, made in changes for schedule in made.schedules.values()], now)


def check_has_all_of(op: Operation, route: str, verb: str) -> None:
    """Refuses to act on a whole route, or on a pattern of routes, that has schedules beyond the token's reach."""
    if op.reach.has_whole_routes:
        return
    if any(patterns.covers(route, route_label(each)) for each in Reached(op.tx, op.reach).shared_destinations()):
        advice = "pause your own schedules, or use a token that is bounded by routes alone"
        raise Forbidden(f"{route} has schedules that this token does not reach, so it cannot {verb} it; {advice}")
