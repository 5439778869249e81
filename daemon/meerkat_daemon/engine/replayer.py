"""Hands the turns of batches to their schedules as room comes free. The scheduler then sends them like any others."""

import asyncio
import time

from meerkat_daemon.engine.back_off import BackOff
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.services import batch_feeding
from meerkat_daemon.services.operation import Actor
from meerkat_daemon.store.errors import StoreError
from meerkatctl.core.values.durations import SECOND

# Every change wakes it. So once some rounds in a row have got nowhere, each is followed by a longer rest.
_PATIENT_ROUNDS, _REST_FACTOR = 4, 3


class Replayer:
    def __init__(self, actor: Actor, clock: Clock, backstop: int) -> None:
        self._actor, self._clock, self._backstop = actor, clock, backstop
        self._woken = asyncio.Event()
        self._has_batches = True
        self._fruitless = 0
        self._back_off = BackOff()

    def wake(self) -> None:
        self._woken.set()

    def wake_if_at_work(self) -> None:
        """Something has changed that a batch may have been waiting for."""
        if self._has_batches:
            self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            try:
                rest = await self._round()
            except StoreError:
                rest = SECOND
            await self._clock.sleep(min(rest, self._backstop), self._woken)

    async def _round(self) -> int:
        """Returns how long there is nothing to do."""
        began = time.monotonic()
        found = await batch_feeding.feed(self._actor)
        self._has_batches = found.has_batches
        self._fruitless = 0 if found.has_progressed else self._fruitless + 1
        if found.has_progressed:
            self._back_off.reset()
            return 0
        if found.has_batches and self._fruitless > _PATIENT_ROUNDS:
            await asyncio.sleep(min((time.monotonic() - began) * _REST_FACTOR, 1))
        if found.met_a_lock:
            await self._back_off.wait(self._woken)
            return 0
        return found.ask_again_at - self._clock.now()
