"""The loop that all background work runs in: a round of work, then a rest that an event can cut short."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.engine.clock import Clock
from meerkatctl.core.values.durations import SECOND

_AFTER_AN_ERROR = SECOND
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 5, 250
_PATIENT_ROUNDS = 4
_BRAKE_FACTOR = 3  # times the length of the last round
_LONGEST_BRAKE = 2.0  # seconds
_REAL_TIME = Clock()  # a lock is let go whether or not a test moves the daemon's clock


class Rest(NamedTuple):
    """What a round says of the time until the next."""

    length: int = 0
    met_a_lock: bool = False  # the lock's end may come with no event, so it asks again, ever less often
    was_in_vain: bool = False  # after a few such rounds it brakes, so that however often woken it costs calls little


async def brake(began: float, factor: int = 1) -> None:
    """Rests in proportion to the work done since `began`, so that calls have the processor and the disk too."""
    await asyncio.sleep(min((time.monotonic() - began) * factor, _LONGEST_BRAKE))


class Loop:
    def __init__(self, clock: Clock, work: Callable[[], Awaitable[Rest]]) -> None:
        self._clock, self._work = clock, work
        self._woken, self._is_resting = asyncio.Event(), False
        self._back_off = _FIRST_BACK_OFF

    @property
    def is_asleep(self) -> bool:
        return self._is_resting and not self._woken.is_set()

    def wake(self) -> None:
        self._woken.set()

    async def run(self, after: int = 0) -> None:
        """Runs for ever, with the first round `after` this long."""
        rest, in_vain = Rest(after), 0
        while True:
            await (self._give_way() if rest.met_a_lock else self._rest(rest.length))
            self._woken.clear()
            began = time.monotonic()
            try:
                rest = await self._work()
            except StoreError:
                rest = Rest(_AFTER_AN_ERROR)
            in_vain = in_vain + 1 if rest.was_in_vain else 0
            if in_vain > _PATIENT_ROUNDS:
                await brake(began, _BRAKE_FACTOR)

    async def _rest(self, length: int) -> None:
        self._back_off, self._is_resting = _FIRST_BACK_OFF, True
        await self._clock.sleep(length, self._woken)
        self._is_resting = False

    async def _give_way(self) -> None:
        await _REAL_TIME.sleep(self._back_off, self._woken)
        self._back_off = min(self._back_off * 2, _LONGEST_BACK_OFF)
