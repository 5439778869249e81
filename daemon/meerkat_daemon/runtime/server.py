"""Starts the daemon's parts, and stops them in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial

from aiohttp import web

from meerkat_daemon.api.connections import KEEP_ALIVE, Connections
from meerkat_daemon.api.context import Backend
from meerkat_daemon.api.planes import Plane, build_plane
from meerkat_daemon.db import restores
from meerkat_daemon.db.migrations.runner import migrate
from meerkat_daemon.db.store import Store
from meerkat_daemon.delivery.local.launchers import Launcher
from meerkat_daemon.delivery.local.runnables import Runnable
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.events import Bus, RunsEnded
from meerkat_daemon.runtime import databases, open_files
from meerkat_daemon.runtime.catalogue import ENDPOINTS
from meerkat_daemon.runtime.ports import Certificate, Port, open_ports
from meerkat_daemon.runtime.settings import Settings
from meerkat_daemon.runtime.wiring import Blueprint, Parts, Task
from meerkat_daemon.vault.vault import check_key_fits, open_vault
from meerkatctl.client import Client, Context
from meerkatctl.core.targets.destinations import launcher_offer, runnable_offer
from meerkatctl.core.values.text import check_id
from meerkatctl.system.caller import Caller

# aiohttp logs a traceback for every malformed request. Real faults are logged by the planes.
_SILENT = logging.Logger("aiohttp", logging.CRITICAL)


class Server:
    """Both planes and the scheduler, on the running event loop."""

    loop: asyncio.AbstractEventLoop
    store: Store
    parts: Parts
    ports: dict[Plane, list[Port]]

    def __init__(
        self,
        settings: Settings,
        clock: Clock | None = None,
        runnables: Mapping[str, Runnable] | None = None,
        on_runs_ended: Callable[[RunsEnded], None] | None = None,
        new_caller: Callable[[], Caller] = Caller,
    ) -> None:
        self.settings = open_files.fit_to_limit(settings)
        self.clock = clock or Clock()
        self.runnables_loop: asyncio.AbstractEventLoop | None = None
        self._local: dict[str, Launcher | Runnable] = {
            **{launcher_offer(name): each for name, each in settings.launchers.items()},
            **{runnable_offer(check_id(name)): each for name, each in (runnables or {}).items()},
        }
        self._on_runs_ended, self._new_caller = on_runs_ended, new_caller
        self._certificate: Certificate | None = None

    def url(self, plane: Plane) -> str:
        return self.ports[plane][0].url

    def addresses(self) -> Context:
        """How a client on this machine reaches it. With no plain port, it must trust the daemon's certificate."""
        settings = self.settings
        ca = str(settings.tls_cert.resolve()) if settings.tls_cert and settings.tls_only else None
        return Context(url=self.url("internal"), console_url=self.url("console"), ca=ca)

    def client(self, name: str) -> Client:
        """A client with every right, whose tokens only this process knows."""
        context, issue = self.addresses(), self.parts.authenticator.issue
        context.token, context.console_token = issue(name, "schedules"), issue(name, "root")
        return Client(context)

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
        self.loop = asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            bus = Bus()
            self.store = Store(stack.enter_context(databases.for_a_daemon(self.settings)), bus)
            stack.push_async_callback(self.store.close)
            self._open_ports(stack.enter_context(ExitStack()))
            backend: asyncio.Future[Backend] = self.loop.create_future()
            planes = await stack.enter_async_context(AsyncExitStack())
            await self._serve_planes(backend, planes)
            patiently = partial(databases.patiently, self.store.dialect, stop=stop or asyncio.Event())
            caller = await stack.enter_async_context(self._new_caller())
            self.parts = parts = Parts(await patiently(partial(self._open_database, bus, caller)), stack)
            if before_serving:
                await patiently(partial(before_serving, self))
            await patiently(parts.membership.beat)
            stack.push_async_callback(parts.membership.leave)
            backend.set_result(parts.backend)
            stack.push_async_callback(planes.aclose)  # before what stands behind them
            stack.callback(parts.hub.close)
            stack.callback(parts.registry.disconnect_all)
            stack.push_async_callback(parts.launchers.close)
            async with _in_background(*parts.loops()):
                yield self
                if self.settings.firing != "off":
                    await parts.scheduler.drain()

    def _open_ports(self, stack: ExitStack) -> None:
        settings = self.settings
        if settings.tls_cert and settings.tls_key:
            self._certificate = Certificate(settings.tls_cert, settings.tls_key)
        planes: tuple[Plane, ...] = ("internal", "console")
        self.ports = {plane: open_ports(plane, settings, self._certificate, stack) for plane in planes}

    async def _open_database(self, bus: Bus, caller: Caller) -> Blueprint:
        settings, store = self.settings, self.store
        await store.check_path()
        await store.before_the_start(lambda tx: check_key_fits(tx, settings.vault_keys()))
        await store.before_the_start(migrate)  # last, because it stops the nodes of an older format
        vault = await store.step(lambda tx: open_vault(tx, settings.vault_keys()))
        await store.step(lambda tx: restores.notice(tx, self.clock.now()))
        return Blueprint(
            settings=settings,
            clock=self.clock,
            store=store,
            bus=bus,
            vault=vault,
            caller=caller,
            addresses=self.addresses(),
            local=self._local,
            runnables_loop=self.runnables_loop,
            on_runs_ended=self._on_runs_ended,
        )

    async def _serve_planes(self, backend: asyncio.Future[Backend], stack: AsyncExitStack) -> None:
        """They answer from now on, so that /healthz does during a long migration."""
        connections = Connections(self.settings.max_connections)
        stack.push_async_callback(connections.close)
        for plane, ports in self.ports.items():
            runner = web.AppRunner(
                build_plane(plane, ENDPOINTS, backend, connections),
                access_log=None,
                logger=_SILENT,
                shutdown_timeout=1,
                keepalive_timeout=KEEP_ALIVE,
                auto_decompress=False,
                handler_cancellation=True,
            )
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            assert runner.server
            accepting = (connections.accept(port.socket, port.tls, runner.server) for port in ports)
            await stack.enter_async_context(_in_background(*accepting))


@asynccontextmanager
async def _in_background(*loops: Task) -> AsyncIterator[None]:
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop) for loop in loops]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as failures:
        raise _first_cause(failures) from None


def _first_cause(failure: Exception) -> Exception:
    """A loop may have a group of tasks of its own."""
    return _first_cause(failure.exceptions[0]) if isinstance(failure, ExceptionGroup) else failure
