"""This process's place among the nodes: its heartbeat, its verdict on the others', and the executor's lease.

Silence is timed on this node's own monotonic clock, so clocks that differ or jump evict nobody.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.ids import new_id
from meerkat_daemon.runtime.settings import Settings
from meerkat_daemon.store import nodes, sessions, tally
from meerkat_daemon.store.changes import Changes
from meerkat_daemon.store.errors import StoreError
from meerkat_daemon.store.nodes import Claim, Heartbeat
from meerkat_daemon.store.store import Store
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.targets.placement import Observer

log = logging.getLogger("meerkat")

_BEATS_PER_LEASE = 6
_CLOCK_STEP = 1000  # a change of the wall clock against the monotonic one that counts as a jump


class _Beat(NamedTuple):
    heartbeats: list[Heartbeat]
    suspects: list[Claim]


class Membership:
    def __init__(self, store: Store, clock: Clock, settings: Settings, offers: list[str]) -> None:
        self.offers, self._in_touch_since = offers, clock.now()
        self._store, self._clock, self._settings = store, clock, settings
        self.id = new_id("node")
        self.fires = False
        self._steady = False
        self.outage: StoreError | None = None
        self._step_failure: StoreError | None = None
        self.on_beat: Callable[[list[Claim], bool], None] = lambda suspects, news: None
        self.on_clock_back: Callable[[], None] = lambda: None
        self.on_rejoin: Callable[[], None] = lambda: None
        self._interval = max(settings.node_lease // _BEATS_PER_LEASE, 1)
        self.retry_wait = min(self._interval, 500)
        self._joined = False
        self._last_beat = self._steady_since = clock.monotonic()
        self._clock_offset = clock.now() - clock.monotonic()
        self._first_seen: dict[Heartbeat, int] = {}
        self._woken = asyncio.Event()
        store.listeners.append(self._hear)

    @property
    def may_judge(self) -> bool:
        """Whether this node has been in touch for a whole lease, up to now, and so can blame a service for silence."""
        return self._steady and self._is_on_time() and abs(self._clock_drift()) <= _CLOCK_STEP

    @property
    def trouble(self) -> str | None:
        """Why this node can do no work. A heartbeat may get through where the scheduler's steps do not."""
        error = self._step_failure or self.outage
        return error.message if error else None

    def observer(self, now: int) -> Observer:
        return Observer(self.id, self._in_touch_since, self._settings.node_lease, now)

    async def run(self) -> None:
        while True:
            await self._clock.sleep(self.retry_wait if self.outage else self._interval, self._woken)
            self._woken.clear()
            try:
                await self.beat()
            except StoreError as error:
                self._note_outage(error)

    async def listen(self) -> None:
        while True:
            await self._store.listen()
            await self._clock.sleep(self.retry_wait)

    async def beat(self) -> None:
        beat = await self._store.beat(self._write_beat)
        if beat is None:
            log.warning("this node was silent for too long and was given up for dead; it joins again")
            self.id, self._joined, self.fires = new_id("node"), False, False
            self.on_rejoin()
            await self.beat()
            return
        before, jumped = (self.fires, self.may_judge, self.outage), self._clock_jumped()
        if self.outage and not self._step_failure:
            log.info("the database is back")
        if jumped or self.trouble or not self._joined or not self._is_on_time():
            self._break_streak()
        self._joined, self.outage, self._last_beat = True, None, self._clock.monotonic()
        self._first_seen = {
            heartbeat: self._first_seen.get(heartbeat, self._last_beat) for heartbeat in beat.heartbeats
        }
        self._steady = self._last_beat - self._steady_since >= self._settings.node_lease
        self.fires = self._settings.firing == "shared" or any(
            p.id == self.id and p.is_executor for p in beat.heartbeats
        )
        self.on_beat(beat.suspects, jumped or before != (self.fires, self.may_judge, None))

    async def leave(self) -> None:
        with suppress(StoreError):
            await self._store.write(lambda tx: nodes.leave(tx, self.id))

    def note_step_failure(self, error: StoreError | None) -> None:
        """None says that a step went through."""
        if error:
            self._announce(error)
            self._break_streak()
        elif self._step_failure and not self.outage:
            log.info("the database is back")
        if bool(error) != bool(self._step_failure):
            self._woken.set()  # so that the other nodes hear of it
        self._step_failure = error

    def _note_outage(self, error: StoreError) -> None:
        self._announce(error)
        self.outage = error
        self._break_streak()

    def _announce(self, error: StoreError) -> None:
        if not self.trouble:
            log.error("calls wait, because %s", error.message)

    def _write_beat(self, tx: Transaction) -> _Beat | None:
        settings, failure, now = self._settings, self._step_failure, self._clock.now()
        if not self._joined:
            nodes.join(tx, self.id, settings.node, settings.firing == "shared", settings.node_lease, self.offers, now)
        elif not nodes.beat(tx, self.id, failure.message if failure else None, now):
            return None
        heartbeats = [
            heartbeat
            for heartbeat in nodes.heartbeats(tx)
            if not (self._is_dead(heartbeat) and self._evict(tx, heartbeat))
        ]
        if settings.firing == "single" and not any(heartbeat.is_executor for heartbeat in heartbeats):
            nodes.take_executor_lease(tx, self.id)
            heartbeats = nodes.heartbeats(tx)
        sessions.cut_off_from_absent_nodes(tx, now)
        tally.fold(tx)
        return _Beat(heartbeats, nodes.unattended_or_own(tx, self.id))

    def _is_dead(self, heartbeat: Heartbeat) -> bool:
        now = self._clock.monotonic()
        silence = now - self._first_seen.get(heartbeat, now)
        return (
            heartbeat.id != self.id
            and self._is_on_time()
            and silence >= max(heartbeat.lease, self._settings.node_lease)
        )

    def _evict(self, tx: Transaction, heartbeat: Heartbeat) -> bool:
        if evicted := nodes.evict(tx, heartbeat):
            log.warning("node %s has gone silent; its calls will be resent", heartbeat.name)
        return evicted

    def _is_on_time(self) -> bool:
        return self._clock.monotonic() - self._last_beat <= self._settings.node_lease // 2

    def _break_streak(self) -> None:
        """Whatever kept this node from the database may have kept the others and the services too."""
        self._in_touch_since = self._clock.now()
        self._steady_since, self._steady, self._first_seen = self._clock.monotonic(), False, {}

    def _clock_jumped(self) -> bool:
        drift = self._clock_drift()
        self._clock_offset += drift
        if drift < -_CLOCK_STEP:
            self.on_clock_back()
        return abs(drift) > _CLOCK_STEP

    def _clock_drift(self) -> int:
        return self._clock.now() - self._clock.monotonic() - self._clock_offset

    def _hear(self, changes: Changes) -> None:
        if changes.nodes:
            self._woken.set()
