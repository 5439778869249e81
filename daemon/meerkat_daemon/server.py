"""Puts the parts together, starts them, and stops them in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager

from aiohttp import web

from meerkat_daemon import databases
from meerkat_daemon.api.endpoint import Services
from meerkat_daemon.api.hub import Hub
from meerkat_daemon.api.keyring import Keyring
from meerkat_daemon.api.metrics import Metrics
from meerkat_daemon.api.planes import Plane, build_plane
from meerkat_daemon.delivery.dispatcher import Dispatcher
from meerkat_daemon.delivery.front_door import FrontDoor
from meerkat_daemon.delivery.launchers import Launchers
from meerkat_daemon.delivery.runnables import Runnable, Runnables
from meerkat_daemon.delivery.switchboard import Switchboard
from meerkat_daemon.delivery.vault import open_vault
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.housekeeping import Housekeeping
from meerkat_daemon.engine.membership import Membership
from meerkat_daemon.engine.scheduler import Scheduler
from meerkat_daemon.ports import Certificate, Port, open_ports
from meerkat_daemon.settings import Launcher, Settings
from meerkat_daemon.store.migrations import migrate
from meerkat_daemon.store.store import Store
from meerkatctl.client import Client, Context, Report
from meerkatctl.core.text import check_id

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
        self.settings = settings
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
        self, before_serving: Callable[["Server"], Awaitable[None]] | None = None
    ) -> AsyncIterator["Server"]:
        """A background task that dies cancels the block, and its error comes out of it."""
        settings = self.settings
        async with AsyncExitStack() as stack:
            store = Store(stack.enter_context(databases.for_a_daemon(settings)))
            stack.push_async_callback(store.close)
            self._open_ports(stack.enter_context(ExitStack()))
            with databases.explained(store.dialect):
                await self._assemble(store, stack)
                if before_serving:
                    await before_serving(self)
                housekeeping = Housekeeping(store, self._clock)
                membership, scheduler = self.services.membership, self.services.scheduler
                membership.on_clock_back = housekeeping.note_clock_back
                await membership.beat()
            stack.push_async_callback(membership.leave)
            for plane in self.ports:
                await self._serve(plane, stack)
            stack.callback(self.services.hub.close)
            stack.callback(self.services.switchboard.hang_up)
            stack.push_async_callback(self._launchers.close)
            async with _in_background(scheduler.run(), membership.run(), membership.listen(), housekeeping.run()):
                try:
                    yield self
                finally:
                    await scheduler.drain()

    def _open_ports(self, stack: ExitStack) -> None:
        settings = self.settings
        if settings.tls_cert and settings.tls_key:
            self._certificate = Certificate(settings.tls_cert, settings.tls_key)
        planes: tuple[Plane, ...] = ("internal", "console")
        self.ports = {plane: open_ports(plane, settings, self._certificate, stack) for plane in planes}

    async def _assemble(self, store: Store, stack: AsyncExitStack) -> None:
        settings, clock = self.settings, self._clock
        await store.step(migrate)
        vault, signer = await store.step(lambda tx: open_vault(tx, settings.vault_key, settings.vault_key_file))
        door = FrontDoor(vault, signer, clock.now)
        stack.push_async_callback(door.close)
        keyring, switchboard, hub = Keyring(store, clock, settings.root_token), Switchboard(), Hub()
        self._launchers = Launchers(switchboard, self._credentials)
        runnables = Runnables(self._reporter(keyring, stack), self.runnables_loop)
        dispatcher = Dispatcher(door, switchboard, self._launchers, runnables, self._local, clock.now)
        membership = Membership(store, clock, settings, offers=list(self._local))
        membership.on_rejoin = switchboard.hang_up  # the database has them as cut off, so they must attach again
        metrics = Metrics()
        store.listeners += [hub.publish, metrics.hear, switchboard.hear, self._launchers.hear, runnables.hear]
        self.services = Services(
            settings=settings,
            clock=clock,
            store=store,
            keyring=keyring,
            switchboard=switchboard,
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
        with self.services.keyring.lend(session, once) as secret:
            yield {"MEERKAT_URL": self.url("internal"), "MEERKAT_TOKEN": secret, "MEERKAT_CA": self.own_ca or ""}

    def _reporter(self, keyring: Keyring, stack: AsyncExitStack) -> Callable[[str, Report], None]:
        """Runnables report as any service does, so that there is one way for a report to go."""
        context = Context(url=self.url("internal"), token=keyring.issue("runnables", "schedules"), ca=self.own_ca)
        return stack.enter_context(Client(context)).report

    async def _serve(self, plane: Plane, stack: AsyncExitStack) -> None:
        application = build_plane(plane, self.services)
        runner = web.AppRunner(
            application,
            access_log=None,
            logger=_UNHEARD,
            shutdown_timeout=1,
            auto_decompress=False,
            handler_cancellation=True,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        for port in self.ports[plane]:
            await web.SockSite(runner, port.socket, ssl_context=port.tls, backlog=1024).start()


@asynccontextmanager
async def _in_background(*loops: Coroutine[None, None, None]) -> AsyncIterator[None]:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(loop) for loop in loops]
        yield
        for task in tasks:
            task.cancel()
