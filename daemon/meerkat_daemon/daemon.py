"""Puts the parts together, starts them, and stops them in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

from aiohttp import web

from meerkat_daemon import databases
from meerkat_daemon.api.endpoint import Services
from meerkat_daemon.api.hub import Hub
from meerkat_daemon.api.keyring import Keyring
from meerkat_daemon.api.planes import Plane, build_plane
from meerkat_daemon.delivery.front_door import FrontDoor
from meerkat_daemon.delivery.vault import open_vault
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.housekeeping import Housekeeping
from meerkat_daemon.engine.membership import Membership
from meerkat_daemon.engine.scheduler import Scheduler
from meerkat_daemon.ports import Certificate, Port, open_ports
from meerkat_daemon.settings import Settings
from meerkat_daemon.store.migrations import migrate
from meerkat_daemon.store.store import Store

# aiohttp logs a traceback for every malformed request. Real faults are logged by the planes.
_UNHEARD = logging.Logger("aiohttp", logging.CRITICAL)


class Daemon:
    """Both planes and the scheduler: `async with Daemon(settings).running() as daemon`."""

    services: Services
    ports: dict[Plane, list[Port]]

    def __init__(self, settings: Settings, clock: Clock | None = None) -> None:
        self.settings = settings
        self._clock = clock or Clock()
        self._certificate: Certificate | None = None

    def url(self, plane: Plane) -> str:
        return self.ports[plane][0].url

    def reload_certificate(self) -> bool:
        if self._certificate:
            self._certificate.reload()
        return self._certificate is not None

    @asynccontextmanager
    async def running(
        self, before_serving: Callable[["Daemon"], Awaitable[None]] | None = None
    ) -> AsyncIterator["Daemon"]:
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
        membership, hub = Membership(store, clock, settings), Hub()
        store.listeners.append(hub.publish)
        self.services = Services(
            settings=settings,
            clock=clock,
            store=store,
            keyring=Keyring(store, clock, settings.root_token),
            hub=hub,
            vault=vault,
            signer=signer,
            scheduler=Scheduler(store, door, membership, clock, settings),
            membership=membership,
            internal_url=settings.internal_url or self.url("internal"),
            console_url=self.url("console"),
        )

    async def _serve(self, plane: Plane, stack: AsyncExitStack) -> None:
        application = build_plane(plane, self.services)
        runner = web.AppRunner(application, access_log=None, logger=_UNHEARD, shutdown_timeout=1, auto_decompress=False)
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
