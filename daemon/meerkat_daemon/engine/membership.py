"""This process's place among the nodes: its heartbeat, its verdict on the others', and the executor's lease.

Silence is timed on this node's own monotonic clock, so clocks that differ or jump evict nobody.
"""

import logging
from contextlib import suppress
from typing import NamedTuple

from meerkat_daemon.db import config, mishaps, nodes
from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.db.nodes import Heartbeat
from meerkat_daemon.db.store import Store
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.loop import Loop, Rest
from meerkat_daemon.engine.options import EngineOptions
from meerkat_daemon.events import Bus, Claim, ClockPutBack, HeartbeatWritten, NodeRejoined
from meerkat_daemon.ids import new_id
from meerkat_daemon.schedules.queries import tally
from meerkat_daemon.sessions import queries as session_queries
from meerkat_daemon.vault.vault import Vault
from meerkatctl.core.targets.placement import Observer
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.system.caller import Caller

log = logging.getLogger("meerkat")

_BEATS_PER_LEASE = 6
_CLOCK_STEP = 1000  # a change of the wall clock against the monotonic one that counts as a jump


class _Beat(NamedTuple):
    heartbeats: list[Heartbeat]
    possible_orphans: list[Claim]


class Membership:
    def __init__(
        self,
        store: Store,
        bus: Bus,
        clock: Clock,
        options: EngineOptions,
        offers: list[str],
        vault: Vault,
        caller: Caller,
    ) -> None:
        self._caller = caller
        self.offers, self._vault, self._in_touch_since = offers, vault, clock.now()
        self._store, self._bus, self._clock, self._options = store, bus, clock, options
        self.id = new_id("node")
        self.fires = False
        self._steady = False
        self._outage: StoreError | None = None
        self._step_failure: StoreError | None = None
        self._interval = max(options.node_lease // _BEATS_PER_LEASE, 1)
        self.retry_wait = min(self._interval, 500)
        self._joined = False
        self._last_beat = self._steady_since = clock.monotonic()
        self._clock_offset = clock.now() - clock.monotonic()
        self._first_seen: dict[Heartbeat, int] = {}
        self.loop = Loop(clock, self._beat_or_note_outage)

    @property
    def may_expire_leases(self) -> bool:
        """Whether this node has been in touch for a whole lease, up to now, and so can blame a service for silence."""
        return self._steady and self._is_on_time() and abs(self._clock_drift()) <= _CLOCK_STEP

    @property
    def trouble(self) -> str | None:
        """Why this node can do no work. A heartbeat may get through where the scheduler's steps do not."""
        error = self._step_failure or self._outage
        return error.message if error else None

    @property
    def notice(self) -> str | None:
        """What slows this node down."""
        return self._caller.notice

    def observer(self, now: int) -> Observer:
        return Observer(self.id, self._in_touch_since, self._options.node_lease, now)

    async def run(self) -> None:
        await self.loop.run(after=self._interval)

    async def _beat_or_note_outage(self) -> Rest:
        try:
            await self.beat()
        except StoreError as error:
            self._note_outage(error)
        return Rest(self.retry_wait if self._outage else self._interval)

    async def listen(self) -> None:
        while True:
            await self._store.listen()
            await self._clock.sleep(self.retry_wait)

    async def beat(self) -> None:
        while (beat := await self._store.beat(self._write_beat)) is None:
            self._rejoin()
        could_before = self.fires, self.may_expire_leases
        was_interrupted = self._note_being_in_touch()
        self._first_seen = {each: self._first_seen.get(each, self._last_beat) for each in beat.heartbeats}
        self.fires = self._fires_among(beat.heartbeats)
        has_news = was_interrupted or could_before != (self.fires, self.may_expire_leases)
        self._bus.publish(HeartbeatWritten(beat.possible_orphans, has_news))

    def _rejoin(self) -> None:
        log.warning("this node was silent for too long and was given up for dead; it joins again")
        self.id, self._joined, self.fires = new_id("node"), False, False
        self._bus.publish(NodeRejoined())

    def _note_being_in_touch(self) -> bool:
        """Says whether the database was away, or the clock jumped, since the last heartbeat."""
        jumped, was_away = self._clock_jumped(), self._outage is not None
        if was_away and not self._step_failure:
            log.info("the database is back")
        if jumped or self.trouble or not self._joined or not self._is_on_time():
            self._restart_grace_period()
        self._joined, self._outage = True, None
        self._last_beat = self._clock.monotonic()
        self._steady = self._last_beat - self._steady_since >= self._options.node_lease
        return jumped or was_away

    async def leave(self) -> None:
        with suppress(StoreError):
            await self._store.write(lambda tx: nodes.leave(tx, self.id))

    def note_step_failure(self, error: StoreError | None) -> None:
        """None says that a step went through."""
        if error:
            self._announce(error)
            self._restart_grace_period()
        elif self._step_failure and not self._outage:
            log.info("the database is back")
        if bool(error) != bool(self._step_failure):
            self.loop.wake()  # so that the other nodes hear of it
        self._step_failure = error

    def _note_outage(self, error: StoreError) -> None:
        self._announce(error)
        self._outage = error
        self._restart_grace_period()

    def _announce(self, error: StoreError) -> None:
        if not self.trouble:
            log.error("calls wait, because %s", error.message)

    def _write_beat(self, tx: Transaction) -> _Beat | None:
        options, failure, now = self._options, self._step_failure, self._clock.now()
        if not self._joined:
            self._vault.key_in_use(config.lock(tx))  # a rekey must see this node, or else this node must see the rekey
            nodes.join(tx, self.id, options.node, options.firing == "shared", options.node_lease, self.offers, now)
            nodes.note_vault_keys(tx, self.id, [key.fingerprint for key in self._vault.keys])
        elif not nodes.beat(tx, self.id, failure.message if failure else None, self.notice, now):
            return None
        heartbeats = [
            heartbeat
            for heartbeat in nodes.heartbeats(tx)
            if not (self._is_dead(heartbeat) and self._evict(tx, heartbeat))
        ]
        if options.firing == "single" and not any(heartbeat.is_executor for heartbeat in heartbeats):
            nodes.take_executor_lease(tx, self.id)
            heartbeats = nodes.heartbeats(tx)
        self._note_firing(tx, heartbeats, now)
        session_queries.cut_off_from_absent_nodes(tx, now)
        tally.fold(tx)
        return _Beat(heartbeats, nodes.unattended_or_own(tx, self.id))

    def _note_firing(self, tx: Transaction, heartbeats: list[Heartbeat], now: int) -> None:
        if self._step_failure or not self._fires_among(heartbeats):
            return
        downtime = mishaps.note_firing(tx, now, max(MINUTE, self._options.node_lease))
        if downtime and config.current(tx).alerts:
            mishaps.add(tx, [downtime])

    def _fires_among(self, heartbeats: list[Heartbeat]) -> bool:
        return self._options.firing == "shared" or any(each.id == self.id and each.is_executor for each in heartbeats)

    def _is_dead(self, heartbeat: Heartbeat) -> bool:
        now = self._clock.monotonic()
        silence = now - self._first_seen.get(heartbeat, now)
        return (
            heartbeat.id != self.id and self._is_on_time() and silence >= max(heartbeat.lease, self._options.node_lease)
        )

    def _evict(self, tx: Transaction, heartbeat: Heartbeat) -> bool:
        if evicted := nodes.evict(tx, heartbeat, self._clock.now()):
            log.warning("node %s has gone silent; its calls will be resent", heartbeat.name)
        return evicted

    def _is_on_time(self) -> bool:
        return self._clock.monotonic() - self._last_beat <= self._options.node_lease // 2

    def _restart_grace_period(self) -> None:
        """Whatever kept this node from the database may have kept the others and the services too."""
        self._in_touch_since = self._clock.now()
        self._steady_since, self._steady, self._first_seen = self._clock.monotonic(), False, {}

    def _clock_jumped(self) -> bool:
        drift = self._clock_drift()
        self._clock_offset += drift
        if drift < -_CLOCK_STEP:
            self._bus.publish(ClockPutBack())
        return abs(drift) > _CLOCK_STEP

    def _clock_drift(self) -> int:
        return self._clock.now() - self._clock.monotonic() - self._clock_offset
