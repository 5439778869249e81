"""Puts the parts together, starts them, and stops them in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from functools import partial

from aiohttp import web

from meerkat_daemon.api.connections import KEEP_ALIVE, Connections
from meerkat_daemon.api.endpoint import Services
from meerkat_daemon.api.hub import Hub
from meerkat_daemon.api.metrics import Metrics
from meerkat_daemon.api.planes import Plane, build_plane
from meerkat_daemon.delivery.dispatcher import Dispatcher
from meerkat_daemon.delivery.http.front_door import FrontDoor
from meerkat_daemon.delivery.local.launchers import Launchers
from meerkat_daemon.delivery.local.runnables import Runnable, Runnables
from meerkat_daemon.delivery.sessions.registry import SessionRegistry
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.housekeeping import Housekeeping
from meerkat_daemon.engine.membership import Membership
from meerkat_daemon.engine.scheduler import Scheduler
from meerkat_daemon.runtime import databases, open_files
from meerkat_daemon.runtime.ports import Certificate, Port, open_ports
from meerkat_daemon.runtime.settings import Launcher, Settings
from meerkat_daemon.security.authenticator import Authenticator
from meerkat_daemon.security.signer import Signer
from meerkat_daemon.security.vault import Vault, open_vault
from meerkat_daemon.store.migrations.runner import migrate
from meerkat_daemon.store.store import Store
from meerkatctl.client import Client, Context, Report
from meerkatctl.core.values.text import check_id

# aiohttp logs a traceback for every malformed request. Real faults are logged by the planes.
_UNHEARD = logging.Logger("aiohttp", logging.CRITICAL)


class Server:
    """Both planes and the scheduler, on the running event loop."""

    services: Services
    ports: dict[Plane, list[Port]]

    def __init__(
        self, settings: Settings, clock: Clock | None = None, runnables: Mapping[str, Runnable] | None = None
    ) -> None:
        self.runnables_loop: asyncio.AbstractEventLoop | None = None
        self._local: dict[str, Launcher | Runnable] = {
            f"launcher:{name}": each for name, each in settings.launchers.items()
        }
        self._local |= {f"runnable:{check_id(name)}": each for name, each in (runnables or {}).items()}
        self.settings = open_files.fit_to_limit(settings)
        self._clock = clock or Clock()
        self._certificate: Certificate | None = None

    def url(self, plane: Plane) -> str:
        return self.ports[plane][0].url

    @property
    def own_ca(self) -> str | None:
        """What a client on this machine must trust, when there is no plain port."""
        settings = self.settings
        return str(settings.tls_cert.resolve()) if settings.tls_cert and settings.tls_only else None

    def reload_certificate(self) -> bool:
        if self._certificate:
            self._certificate.reload()
        return self._certificate is not None

    @asynccontextmanager
    async def running(
        self, before_serving: Callable[["Server"], Awaitable[None]] | None = None, stop: asyncio.Event | None = None
    ) -> AsyncIterator["Server"]:
        """A background task that dies cancels the block, and its error comes out of it.

        `stop` ends a start that is waiting for its database.
        """
        settings = self.settings
        async with AsyncExitStack() as stack:
            store = Store(stack.enter_context(databases.for_a_daemon(settings)))
            stack.push_async_callback(store.close)
            self._open_ports(stack.enter_context(ExitStack()))
            patiently = partial(databases.patiently, store.dialect, stop=stop or asyncio.Event())
            vault, signer = await patiently(partial(self._open_database, store))
            self._assemble(store, vault, signer, stack)
            if before_serving:
                await patiently(partial(before_serving, self))
            housekeeping = Housekeeping(store, self._clock)
            membership, scheduler = self.services.membership, self.services.scheduler
            membership.on_clock_back = housekeeping.note_clock_back
            await patiently(membership.beat)
            stack.push_async_callback(membership.leave)
            connections = Connections(settings.max_connections)
            stack.push_async_callback(connections.close)
            acceptors = [acceptor for plane in self.ports for acceptor in await self._serve(plane, connections, stack)]
            stack.callback(self.services.hub.close)
            stack.callback(self.services.registry.disconnect)
            stack.push_async_callback(self._launchers.close)
            async with _in_background(
                scheduler.run(), membership.run(), membership.listen(), housekeeping.run(), *acceptors
            ):
                yield self
                await scheduler.drain()

    def _open_ports(self, stack: ExitStack) -> None:
        settings = self.settings
        if settings.tls_cert and settings.tls_key:
            self._certificate = Certificate(settings.tls_cert, settings.tls_key)
        planes: tuple[Plane, ...] = ("internal", "console")
        self.ports = {plane: open_ports(plane, settings, self._certificate, stack) for plane in planes}

    async def _open_database(self, store: Store) -> tuple[Vault, Signer]:
        await store.check_path()
        await store.step(migrate)
        return await store.step(lambda tx: open_vault(tx, self.settings.vault_key, self.settings.vault_key_file))

    def _assemble(self, store: Store, vault: Vault, signer: Signer, stack: AsyncExitStack) -> None:
        settings, clock = self.settings, self._clock
        door = FrontDoor(vault, signer, clock.now)
        stack.push_async_callback(door.close)
        authenticator, registry, hub = Authenticator(store, clock, settings.root_token), SessionRegistry(), Hub()
        self._launchers = Launchers(registry, self._credentials)
        runnables = Runnables(self._reporter(authenticator, stack), self.runnables_loop)
        dispatcher = Dispatcher(door, registry, self._launchers, runnables, self._local, clock.now)
        membership = Membership(store, clock, settings, offers=list(self._local))
        membership.on_rejoin = registry.disconnect  # the database has them as cut off, so they must attach again
        metrics = Metrics()
        store.listeners += [hub.publish, metrics.hear, registry.hear, self._launchers.hear, runnables.hear]
        self.services = Services(
            settings=settings,
            clock=clock,
            store=store,
            authenticator=authenticator,
            registry=registry,
            hub=hub,
            metrics=metrics,
            vault=vault,
            signer=signer,
            scheduler=Scheduler(store, dispatcher, membership, clock, settings),
            membership=membership,
            internal_url=settings.internal_url or self.url("internal"),
            console_url=self.url("console"),
        )

    @contextmanager
    def _credentials(self, session: str, once: bool) -> Iterator[dict[str, str]]:
        with self.services.authenticator.lend(session, once) as secret:
            yield {"MEERKAT_URL": self.url("internal"), "MEERKAT_TOKEN": secret, "MEERKAT_CA": self.own_ca or ""}

    def _reporter(self, authenticator: Authenticator, stack: AsyncExitStack) -> Callable[[str, Report], None]:
        """Runnables report as any service does, so that there is one way for a report to go."""
        context = Context(url=self.url("internal"), token=authenticator.issue("runnables", "schedules"), ca=self.own_ca)
        return stack.enter_context(Client(context)).report

    async def _serve(
        self, plane: Plane, connections: Connections, stack: AsyncExitStack
    ) -> list[Coroutine[None, None, None]]:
        application = build_plane(plane, self.services, connections)
        runner = web.AppRunner(
            application,
            access_log=None,
            logger=_UNHEARD,
            shutdown_timeout=1,
            keepalive_timeout=KEEP_ALIVE,
            auto_decompress=False,
            handler_cancellation=True,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server
        return [connections.accept(port.socket, port.tls, runner.server) for port in self.ports[plane]]


@asynccontextmanager
async def _in_background(*loops: Coroutine[None, None, None]) -> AsyncIterator[None]:
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop) for loop in loops]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
