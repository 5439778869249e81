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

_BETWEEN_LOOKS, _LEAST_REST = SECOND, SECOND // 10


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
    """Looks for trouble and sends the alerts' messages. With no alert and no message, it sleeps."""

    def __init__(self, actor: Actor, clock: Clock, backstop: int) -> None:
        self._actor, self._clock, self._backstop = actor, clock, backstop
        self.loop = Loop(clock, self._watch)
        self._watch_of_node = watching.Watch(actor)
        self.next_at: int | None = None  # when a decision next falls due, as of the last look
        self._is_at_work = True
        self._senders = asyncio.TaskGroup()
        self._sending: set[str] = set()  # alerts. Each has its own task, so a channel that hangs delays no other

    async def run(self) -> None:
        async with self._senders:
            await self.loop.run()

    @property
    def is_idle(self) -> bool:
        return self.loop.is_asleep and not self._sending

    def wake_if_at_work(self) -> None:
        if self._is_at_work:
            self.loop.wake()

    async def quiet_for(self) -> int | None:
        """How long until a decision or a message falls due, or None if none will."""
        if not self._is_at_work:
            return None
        moments, now = [self.next_at, (await sending.waiting(self._actor)).next_at], self._clock.now()
        return min((at - now if at > now else _BETWEEN_LOOKS for at in moments if at is not None), default=None)

    async def _watch(self) -> Rest:
        began = self._clock.monotonic()
        has_alerts, self.next_at, has_found_changes = await self._watch_of_node.look()
        waiting = await sending.waiting(self._actor)
        for alert in waiting.due.keys() - self._sending:
            self._sending.add(alert)
            self._senders.create_task(self._send(alert))
        self._is_at_work = has_alerts or waiting.next_at is not None
        if not self._is_at_work:
            return Rest(self._backstop)
        if has_found_changes:
            return Rest(max(began + _BETWEEN_LOOKS - self._clock.monotonic(), _LEAST_REST))
        return Rest(_BETWEEN_LOOKS, was_in_vain=True)

    async def _send(self, alert: str) -> None:
        try:
            with suppress(StoreError):
                while due := (await sending.waiting(self._actor)).due.get(alert):
                    # Read again after each retry, which may be slow, so that a new message waits behind one at most.
                    for queue in [each for each in due if each[-1].attempts == 0] or due[:1]:
                        await sending.send(self._actor, queue)
        finally:
            self._sending.discard(alert)
