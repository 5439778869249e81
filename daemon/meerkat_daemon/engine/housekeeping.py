"""Slow chores, done in small transactions beside the scheduler: the sweep, and what a start must look at."""

import asyncio
from contextlib import suppress
from functools import partial

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.store import agenda, faults, schedules, sweep
from meerkat_daemon.store.changes import Changes
from meerkat_daemon.store.errors import StoreError
from meerkat_daemon.store.store import Store
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import lifecycle
from meerkatctl.core.values.durations import MINUTE

_INTERVAL = 5 * MINUTE


class Housekeeping:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock
        self._woken = asyncio.Event()
        self._clock_is_suspect = True  # it may have been put back while no node ran
        self._has_rechecked = False
        store.listeners.append(self._hear)

    def note_clock_back(self) -> None:
        self._clock_is_suspect = True
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            with suppress(StoreError):
                if not self._has_rechecked:
                    await self._recheck()
                if self._clock_is_suspect:
                    await self._follow_clock_back()
                while await self._store.write(lambda tx: sweep.sweep_batch(tx, self._clock.now())):
                    pass
            await self._clock.sleep(_INTERVAL, self._woken)

    async def _recheck(self) -> None:
        """What was set aside is tried again at each start: the row, or the program, may have been mended."""
        keys = await self._store.scan(faults.keys)
        for start in range(0, len(keys), sweep.BATCH):
            batch = keys[start : start + sweep.BATCH]
            await self._store.write(partial(schedules.restore, keys=batch, now=self._clock.now()))
        self._has_rechecked = True

    async def _follow_clock_back(self) -> None:
        ahead = await self._store.scan(
            lambda tx: agenda.written_after(tx, self._clock.now() + lifecycle.SKEW_TOLERANCE)
        )
        for start in range(0, len(ahead), sweep.BATCH):
            await self._store.write(partial(self._bring_back, ahead[start : start + sweep.BATCH]))
        self._clock_is_suspect = False

    def _bring_back(self, keys: list[int], tx: Transaction) -> None:
        batch, now = schedules.load(tx, keys, tx.dialect.lock), self._clock.now()
        for schedule in batch:
            schedules.apply(tx, schedule, lifecycle.follow_clock_back, schedule.written_at, now)
        schedules.save(tx, batch, now)

    def _hear(self, changes: Changes) -> None:
        if changes.config:  # the retention may be shorter now
            self._woken.set()
