"""The loops beside the scheduler that feed batches of replays and watch for alerts."""

import asyncio
from contextlib import suppress

from meerkat_daemon.alerts.use_cases import sending, watching
from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.loop import Loop, Rest
from meerkat_daemon.operations.operation import Actor
from meerkat_daemon.replays.use_cases import feeding
from meerkatctl.core.values.durations import SECOND

_BETWEEN_LOOKS = SECOND


class Replayer:
    """Hands the turns of batches to their schedules as room comes free."""

    def __init__(self, actor: Actor, clock: Clock, backstop: int) -> None:
        self._actor, self._clock, self._backstop = actor, clock, backstop
        self.loop = Loop(clock, self._feed)
        self._has_batches = True

    def wake_if_at_work(self) -> None:
        """Something has changed that a batch may have been waiting for."""
        if self._has_batches:
            self.loop.wake()

    async def _feed(self) -> Rest:
        found = await feeding.feed(self._actor)
        self._has_batches = found.has_batches
        if found.has_progressed:
            return Rest()
        return Rest(min(found.ask_again_at - self._clock.now(), self._backstop), found.met_a_lock, found.has_batches)


class Watcher:
    """Looks for trouble and sends the alerts' messages. With no alert, it sleeps."""

    def __init__(self, actor: Actor, clock: Clock, backstop: int) -> None:
        self._actor, self._backstop = actor, backstop
        self.loop = Loop(clock, self._watch)
        self._watch_of_node = watching.Watch(actor)
        self._senders = asyncio.TaskGroup()
        self._sending: set[str] = set()  # alerts. Each has its own task, so a channel that hangs delays no other

    async def run(self) -> None:
        async with self._senders:
            await self.loop.run()

    async def _watch(self) -> Rest:
        if not (await self._watch_of_node.look()).has_alerts:
            return Rest(self._backstop)
        for message in await sending.due_messages(self._actor):
            if message.alert not in self._sending:
                self._sending.add(message.alert)
                self._senders.create_task(self._send(message.alert))
        return Rest(_BETWEEN_LOOKS, was_in_vain=True)

    async def _send(self, alert: str) -> None:
        try:
            with suppress(StoreError):
                while due := [each for each in await sending.due_messages(self._actor) if each.alert == alert]:
                    await sending.send(self._actor, due[0])
        finally:
            self._sending.discard(alert)
