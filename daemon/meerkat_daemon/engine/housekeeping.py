"""Chores over many schedules, a small batch to a transaction: the sweep, erasure, and a clock that was put back."""

from collections.abc import Sequence

from meerkat_daemon.db import faults
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.loop import Loop, Rest
from meerkat_daemon.engine.queries import timers
from meerkat_daemon.engine.queries.sweep import sweep_batch
from meerkat_daemon.operations.operation import Actor, Operation, in_parts, scans, writes
from meerkat_daemon.schedules.queries import erasure, loading, saving
from meerkat_daemon.schedules.use_cases import recheck
from meerkatctl.core import lifecycle
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.core.values.moments import SKEW_TOLERANCE

_BETWEEN_SWEEPS = 5 * MINUTE


class Housekeeping:
    """Removes what is past its retention, and mends what a start or a change of the clock calls for."""

    def __init__(self, actor: Actor, clock: Clock) -> None:
        self._actor, self.loop = actor, Loop(clock, self._do_chores)
        self._clock_is_suspect = True  # it may have been put back while no node ran
        self._has_started = False

    def note_clock_back(self) -> None:
        self._clock_is_suspect = True
        self.loop.wake()

    async def _do_chores(self) -> Rest:
        if not self._has_started:
            await recheck.recheck(self._actor)  # the row, or the program, may have been mended
            self._has_started = True
        if self._clock_is_suspect:
            await follow_clock_back(self._actor)
            self._clock_is_suspect = False
        await sweep(self._actor)
        await erase(self._actor)
        return Rest(_BETWEEN_SWEEPS)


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


@writes
def _sweep_batch(op: Operation) -> bool:
    return sweep_batch(op.tx, op.now)


@writes
def _erase_batch(op: Operation) -> bool:
    return erasure.go_on(op.tx)


@scans
def _written_in_the_future(op: Operation) -> list[int]:
    return timers.written_after(op.tx, op.now + SKEW_TOLERANCE)


@writes
def _bring_back(op: Operation, keys: Sequence[int]) -> None:
    batch, now = loading.lock(op.tx, keys), op.now
    for schedule in batch:
        faults.guarded(op.tx, schedule.key, lifecycle.follow_clock_back, schedule, schedule.written_at, now)
    saving.save(op.tx, batch, now)
