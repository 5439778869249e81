"""Chores over many schedules, a small batch to a transaction."""

from collections.abc import Sequence

from meerkat_daemon.services.operation import Actor, Operation, in_parts, scans, writes
from meerkat_daemon.store import agenda, entries, erasure, faults, loading, saving
from meerkat_daemon.store.sweep import sweep_batch
from meerkatctl.core import lifecycle
from meerkatctl.core.values.moments import SKEW_TOLERANCE
from meerkatctl.core.wire import Recheck


async def recheck(actor: Actor) -> Recheck:
    """Puts back those of the schedules set aside that can be read."""
    keys, restored = await _set_aside(actor), 0
    for batch in in_parts(keys):
        restored += await _put_back(actor, batch)
    return Recheck(restored=restored, unreadable=len(keys) - restored)


async def sweep(actor: Actor) -> None:
    """Removes what is past its retention."""
    while await _sweep_batch(actor):
        pass


async def erase(actor: Actor) -> None:
    """Removes the history that deleted schedules have left."""
    while await _erase_batch(actor):
        pass


async def follow_clock_back(actor: Actor) -> None:
    for batch in in_parts(await _written_in_the_future(actor)):
        await _bring_back(actor, batch)


@scans
def _set_aside(op: Operation) -> list[int]:
    return [entry.key for entry in entries.by_keys(op.tx, faults.keys(op.tx)) if op.reach.holds(entry)]


@writes
def _put_back(op: Operation, keys: Sequence[int]) -> int:
    readable = [schedule for schedule in loading.lock(op.tx, keys) if schedule.fault]
    saving.save(op.tx, readable, op.now)
    op.audit("schedule.recheck", *((each.id, each.spec.name) for each in readable))
    return len(readable)


@writes
def _sweep_batch(op: Operation) -> bool:
    return sweep_batch(op.tx, op.now)


@writes
def _erase_batch(op: Operation) -> bool:
    return erasure.go_on(op.tx)


@scans
def _written_in_the_future(op: Operation) -> list[int]:
    return agenda.written_after(op.tx, op.now + SKEW_TOLERANCE)


@writes
def _bring_back(op: Operation, keys: Sequence[int]) -> None:
    batch, now = loading.lock(op.tx, keys), op.now
    for schedule in batch:
        faults.guarded(op.tx, schedule.key, lifecycle.follow_clock_back, schedule, schedule.written_at, now)
    saving.save(op.tx, batch, now)
