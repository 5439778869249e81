"""Trying again the schedules that were set aside."""

from collections.abc import Sequence

from meerkat_daemon.db import faults
from meerkat_daemon.operations.operation import Actor, Operation, scans, writes
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import loading, lookup, saving
from meerkatctl.core.wire import Recheck


async def recheck(actor: Actor) -> Recheck:
    """Puts back those of the schedules set aside that can be read."""
    keys, restored = await _set_aside(actor), 0
    for batch in in_parts(keys):
        restored += await _put_back(actor, batch)
    return Recheck(restored=restored, unreadable=len(keys) - restored)


@scans
def _set_aside(op: Operation) -> list[int]:
    return [entry.key for entry in lookup.by_keys(op.tx, faults.keys(op.tx)) if op.reach.holds(entry)]


@writes
def _put_back(op: Operation, keys: Sequence[int]) -> int:
    readable = [schedule for schedule in loading.lock(op.tx, keys) if schedule.fault]
    saving.save(op.tx, readable, op.now)
    op.audit("schedule.recheck", *((each.id, each.spec.name) for each in readable))
    return len(readable)
