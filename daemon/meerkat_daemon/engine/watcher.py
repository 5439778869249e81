"""Background work for alerts: when to look for trouble, and when to send. With no alert, it sleeps."""

import asyncio
from contextlib import suppress

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.services import watching
from meerkat_daemon.services.operation import Actor
from meerkat_daemon.store.errors import StoreError
from meerkatctl.core.values.durations import SECOND

# It rests for several times as long as a look took, so that much trouble costs calls little.
_MIN_REST, _MAX_REST, _REST_FACTOR = SECOND, 3 * SECOND, 5


class Watcher:
    def __init__(self, actor: Actor, clock: Clock, backstop: int) -> None:
        self._actor, self._clock, self._backstop = actor, clock, backstop
        self._woken = asyncio.Event()
        self._sending: set[str] = set()  # alerts. Each has its own task, so a channel that hangs delays no other

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as senders:
            while True:
                self._woken.clear()
                began, has_alerts = self._clock.monotonic(), True
                with suppress(StoreError):
                    has_alerts = await watching.watch(self._actor)
                    for message in await watching.due_messages(self._actor) if has_alerts else ():
                        if message.alert not in self._sending:
                            self._sending.add(message.alert)
                            senders.create_task(self._send(message.alert))
                rest = min(max((self._clock.monotonic() - began) * _REST_FACTOR, _MIN_REST), _MAX_REST)
                await self._clock.sleep(rest if has_alerts else self._backstop, self._woken)

    async def _send(self, alert: str) -> None:
        try:
            with suppress(StoreError):
                while due := [each for each in await watching.due_messages(self._actor) if each.alert == alert]:
                    await watching.send(self._actor, due[0])
        finally:
            self._sending.discard(alert)
