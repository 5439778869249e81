"""Background work beside the scheduler: when to do each chore."""

import asyncio
from contextlib import suppress

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.services import upkeep
from meerkat_daemon.services.operation import Actor
from meerkat_daemon.store.errors import StoreError
from meerkatctl.core.values.durations import MINUTE

_INTERVAL = 5 * MINUTE


class Housekeeping:
    def __init__(self, actor: Actor, clock: Clock) -> None:
        self._actor, self._clock = actor, clock
        self._woken = asyncio.Event()
        self._clock_is_suspect = True  # it may have been put back while no node ran
        self._has_started = False

    def wake(self) -> None:
        self._woken.set()

    def note_clock_back(self) -> None:
        self._clock_is_suspect = True
        self.wake()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            with suppress(StoreError):
                await self._do_chores()
            await self._clock.sleep(_INTERVAL, self._woken)

    async def _do_chores(self) -> None:
        if not self._has_started:
            await upkeep.recheck(self._actor)  # the row, or the program, may have been mended
            self._has_started = True
        if self._clock_is_suspect:
            await upkeep.follow_clock_back(self._actor)
            self._clock_is_suspect = False
        await upkeep.sweep(self._actor)
        await upkeep.erase(self._actor)
