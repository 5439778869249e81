"""Chores over many schedules, a small batch to a transaction: the sweep, new zones, a clock put back."""

import time
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

from meerkat_daemon.db import config, faults
from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.loop import Loop, Rest, brake
from meerkat_daemon.engine.queries import timers
from meerkat_daemon.engine.queries.sweep import SWEEPS, Sweep
from meerkat_daemon.operations import documents
from meerkat_daemon.operations.operation import Actor, Operation, scans, writes
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import loading, saving
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.use_cases import recheck
from meerkatctl.core import lifecycle
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.core.values.moments import SKEW_TOLERANCE

_BETWEEN_SWEEPS = 5 * MINUTE


class Housekeeping:
    """Removes what is past its retention, and mends what a start or a change of the clock calls for."""

    def __init__(self, actor: Actor, clock: Clock) -> None:
        self._actor, self._clock, self.loop = actor, clock, Loop(clock, self._do_chores)
        self._times_put_back = 1  # the clock may have been put back while no node ran
        self._times_followed = 0
        self._has_started = False

    def note_clock_back(self) -> None:
        self._times_put_back += 1
        self.loop.wake()

    async def _do_chores(self) -> Rest:
        again_at = self._clock.monotonic() + _BETWEEN_SWEEPS
        if not self._has_started:
            await recheck.recheck(self._actor)  # the row, or the program, may have been mended
            await follow_calendar_data(self._actor)
            self._has_started = True
        if (put_back := self._times_put_back) > self._times_followed:
            await follow_clock_back(self._actor)
            self._times_followed = put_back  # it may have been put back again meanwhile
        await sweep(self._actor)
        return Rest(max(again_at - self._clock.monotonic(), 0))


async def sweep(actor: Actor) -> None:
    """Removes what is past its retention, and the history that purged schedules have left."""
    for kind in SWEEPS:
        place = None
        while True:
            began = time.monotonic()
            if (place := await _sweep_batch(actor, kind, place)) is None:
                break
            await brake(began)


async def follow_calendar_data(actor: Actor) -> None:
    """Arms calendars afresh if this node has other zones or holidays than the last one."""
    data = calendar_data()
    if (await documents.current(actor)).past.calendar_data != data:
        for batch in in_parts(await _armed_otherwise(actor)):
            await _arm_afresh(actor, batch)
        await _note_calendar_data(actor, data)


@cache
def calendar_data() -> str:
    return f"tzdata {version('tzdata')}, holidays {version('holidays')}"


async def follow_clock_back(actor: Actor) -> None:
    for batch in in_parts(await _written_in_the_future(actor)):
        await _bring_back(actor, batch)


@writes
def _sweep_batch(op: Operation, kind: Sweep, after: Values | None) -> Values | None:
    return kind(op.tx, op.now, after)


@scans
def _written_in_the_future(op: Operation) -> list[int]:
    return timers.written_after(op.tx, op.now + SKEW_TOLERANCE)


@writes
def _bring_back(op: Operation, keys: Sequence[int]) -> None:
    batch, now = loading.lock(op.tx, keys), op.now
    for schedule in batch:
        faults.guarded(op.tx, schedule.key, lifecycle.follow_clock_back, schedule, schedule.written_at, now)
    saving.save(op.tx, batch, now)


@scans
def _armed_otherwise(op: Operation) -> list[int]:
    found: list[int] = []
    for keys in in_parts(timers.armed(op.tx), 1000):
        found += (each.key for each in loading.read(op.tx, keys) if _arm(op, each))
    return found


@writes
def _arm_afresh(op: Operation, keys: Sequence[int]) -> None:
    saving.save(op.tx, [each for each in loading.lock(op.tx, keys) if _arm(op, each)], op.now)


def _arm(op: Operation, schedule: Stored) -> bool:
    """Returns whether its next turn has moved."""
    armed = schedule.status.next_at
    faults.guarded(op.tx, schedule.key, lifecycle.follow_the_calendar, schedule, schedule.spec, op.now)
    return schedule.status.next_at != armed


@writes
def _note_calendar_data(op: Operation, data: str) -> None:
    config.change_past(op.tx, calendar_data=data)
