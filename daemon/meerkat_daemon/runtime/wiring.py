"""Builds the daemon's parts, and says who listens to which event."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from meerkat_daemon import events
from meerkat_daemon.access.authenticator import Authenticator
from meerkat_daemon.alerts.channels.dispatcher import Channels
from meerkat_daemon.api.context import Backend
from meerkat_daemon.api.event_hub import Hub
from meerkat_daemon.db.store import Store
from meerkat_daemon.delivery.dispatcher import Dispatcher
from meerkat_daemon.delivery.http.access_tokens import AccessTokens
from meerkat_daemon.delivery.http.front_door import FrontDoor
from meerkat_daemon.delivery.local.launchers import Launcher, Launchers
from meerkat_daemon.delivery.local.runnables import Runnable, Runnables
from meerkat_daemon.delivery.sessions.registry import SessionRegistry
from meerkat_daemon.engine.background import Replayer, Watcher
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.housekeeping import Housekeeping
from meerkat_daemon.engine.membership import Membership
from meerkat_daemon.engine.options import EngineOptions
from meerkat_daemon.engine.scheduler import Scheduler
from meerkat_daemon.events import Bus
from meerkat_daemon.monitoring.metrics import Metrics
from meerkat_daemon.operations.operation import Actor, Resources
from meerkat_daemon.runtime.settings import Settings
from meerkat_daemon.vault.vault import Vault
from meerkatctl.client import Client, Context
from meerkatctl.system.caller import Caller

Task = Coroutine[None, None, None]

_CHANGES = (
    events.SchedulesChanged,
    events.SchedulesDeleted,
    events.SessionsChanged,
    events.ConfigurationChanged,
    events.AnythingChanged,
)


@dataclass(frozen=True)
class Blueprint:
    """What the parts are built from."""

    settings: Settings
    clock: Clock
    store: Store
    bus: Bus
    vault: Vault
    caller: Caller
    addresses: Context  # this node's own, without tokens
    local: Mapping[str, Launcher | Runnable]  # by what the node offers
    runnables_loop: asyncio.AbstractEventLoop | None
    on_runs_ended: Callable[[events.RunsEnded], None] | None


class Parts:
    def __init__(self, blueprint: Blueprint, stack: AsyncExitStack) -> None:
        settings, clock, store = blueprint.settings, blueprint.clock, blueprint.store
        self._addresses = blueprint.addresses
        self.authenticator = Authenticator(store, clock.now, clock.monotonic, settings.root_token)
        self.registry, self.hub = SessionRegistry(), Hub()
        self.metrics = Metrics(lambda: self.authenticator.revoked_uses)
        access_tokens = AccessTokens(blueprint.caller, clock.now, clock.monotonic)
        stack.push_async_callback(access_tokens.close)
        front_door = FrontDoor(blueprint.caller, blueprint.vault, access_tokens, clock.now, clock.for_credentials)
        dispatcher = self._build_delivery(blueprint, front_door, stack)
        options = _engine_options(settings)
        self._is_off = settings.firing == "off"
        offers = [] if self._is_off else list(blueprint.local)
        self.membership = Membership(store, blueprint.bus, clock, options, offers, blueprint.vault, blueprint.caller)
        self.scheduler = Scheduler(store, dispatcher, self.membership, clock, options)
        self.resources = Resources(
            store=store,
            now=clock.now,
            policy=settings.policy,
            vault=blueprint.vault,
            channels=Channels(front_door, blueprint.vault),
            node=self.membership,
            load=self.scheduler.load,
            token_carried_by=access_tokens.carried_by,
            internal_url=settings.internal_url or self._addresses.url or "",
        )
        self.housekeeping = Housekeeping(Actor.daemon(self.resources), clock)
        self.replayer = Replayer(Actor.daemon(self.resources), clock, settings.backstop)
        self.watcher = Watcher(Actor.daemon(self.resources), clock, settings.backstop)
        self.backend = Backend(
            resources=self.resources,
            authenticator=self.authenticator,
            registry=self.registry,
            hub=self.hub,
            metrics=self.metrics.text,
            is_draining=self.scheduler.is_draining,
            console_url=self._addresses.console_url or "",
        )
        self._subscribe_planes(blueprint.bus)
        if not self._is_off:
            self._subscribe_engine(blueprint.bus)
        if blueprint.on_runs_ended:
            blueprint.bus.subscribe(events.RunsEnded, blueprint.on_runs_ended)

    def loops(self) -> list[Task]:
        """With firing off, a node does nothing of its own accord but keep in touch."""
        loops = [self.membership.run(), self.membership.listen()]
        if not self._is_off:
            loops += [each.loop.run() for each in (self.scheduler, self.housekeeping, self.replayer)]
            loops.append(self.watcher.run())
        return loops

    def _subscribe_planes(self, bus: Bus) -> None:
        for news in (*_CHANGES, events.NodeLeft, events.IncidentsChanged):
            bus.subscribe(news, self.hub.pass_on)
        bus.subscribe(events.RunsEnded, self.metrics.on_runs_ended)
        bus.call_on(self.authenticator.recheck_tokens, events.ConfigurationChanged)
        bus.subscribe(events.SessionRunEnded, self.registry.on_session_run_ended)
        bus.subscribe(events.SessionEnded, self.registry.on_session_ended)
        # The database has this node's sessions as cut off, so they must attach again.
        bus.call_on(self.registry.disconnect_all, events.NodeRejoined)

    def _subscribe_engine(self, bus: Bus) -> None:
        scheduler, launchers, runnables = self.scheduler, self.launchers, self._runnables
        bus.subscribe(events.WorkOwed, scheduler.on_work_owed)
        bus.subscribe(events.SchedulesChanged, scheduler.on_schedules_changed)
        bus.subscribe(events.SchedulesDeleted, scheduler.on_schedules_changed, runnables.on_schedules_deleted)
        bus.subscribe(events.RunsEnded, runnables.on_runs_ended)
        bus.subscribe(events.RunsCancelled, lambda event: scheduler.abandon(event.run_ids), runnables.on_runs_cancelled)
        bus.subscribe(events.RunAcknowledged, lambda event: scheduler.abandon([event.run_id]))
        bus.subscribe(events.SessionRunEnded, lambda event: scheduler.abandon([event.run_id]))
        bus.subscribe(events.SessionRunEnded, launchers.on_session_run_ended)
        bus.subscribe(events.SessionEnded, launchers.on_session_ended)
        bus.subscribe(events.AnythingChanged, scheduler.on_anything_changed)
        bus.subscribe(events.HeartbeatWritten, scheduler.on_heartbeat)
        # When a session's run ends, its worker has room again.
        bus.call_on(scheduler.look_at_parked, events.SessionRunEnded, events.SessionsChanged, events.NodeLeft)
        bus.call_on(scheduler.reconsider, events.ConfigurationChanged, events.NodeRejoined)
        bus.call_on(self.housekeeping.loop.wake, events.ErasureQueued)
        bus.call_on(self.housekeeping.loop.wake, events.ConfigurationChanged)  # a shorter retention
        bus.call_on(self.housekeeping.note_clock_back, events.ClockPutBack)
        bus.call_on(self.membership.loop.wake, events.NodeLeft)
        bus.call_on(self.watcher.loop.wake, events.ConfigurationChanged)
        bus.call_on(self.replayer.loop.wake, events.BatchesChanged)
        bus.call_on(self.replayer.wake_if_at_work, *_CHANGES, events.HeartbeatWritten)

    def _build_delivery(self, blueprint: Blueprint, front_door: FrontDoor, stack: AsyncExitStack) -> Dispatcher:
        now = blueprint.clock.now
        self.launchers = Launchers(self.registry, self._launcher_credentials)
        # Runnables report as any service does, so that there is one way for a report to go.
        token = self.authenticator.issue("runnables", "schedules")
        reporter = stack.enter_context(Client(Context(url=self._addresses.url, token=token, ca=self._addresses.ca)))
        self._runnables = Runnables(partial(reporter.report, patience=0), blueprint.runnables_loop)
        return Dispatcher(front_door, self.registry, self.launchers, self._runnables, blueprint.local, now)

    @contextmanager
    def _launcher_credentials(self, session: str, once: bool) -> Iterator[dict[str, str]]:
        with self.authenticator.lend(session, once) as secret:
            yield {
                "MEERKAT_URL": self._addresses.url or "",
                "MEERKAT_TOKEN": secret,
                "MEERKAT_CA": self._addresses.ca or "",
            }


def _engine_options(settings: Settings) -> EngineOptions:
    return EngineOptions(
        node=settings.node,
        firing=settings.firing,
        node_lease=settings.node_lease,
        backstop=settings.backstop,
        drain=settings.drain,
        max_concurrent=settings.max_concurrent,
        policy=settings.policy,
    )
