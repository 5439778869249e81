"""The daemon inside another program."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, Self

from meerkat_daemon.delivery.local.runnables import Runnable
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.runtime.first_start import set_up_local_context
from meerkat_daemon.runtime.server import Server
from meerkat_daemon.runtime.settings import Settings
from meerkatctl.client import Client
from meerkatctl.client.listening.run import Handler


class Daemon:
    """Serves from a thread of its own for the length of a `with` or `async with` block.

    Each runnable is called as `function(run, body)`. Under `async with`, async ones run on the caller's event loop.
    With `save_context`, a first start gives this machine's command line the context `local`, as `serve` does.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        runnables: Mapping[str, Handler | Runnable] | None = None,
        save_context: bool = False,
        clock: Clock | None = None,
    ) -> None:
        given = {
            name: each if isinstance(each, Runnable) else Runnable(each) for name, each in (runnables or {}).items()
        }
        self.server = Server(settings or Settings(), clock, given)
        self._before_serving = set_up_local_context if save_context else None
        self._stop: Future[None] = Future()

    def __enter__(self) -> Self:
        ready: Future[None] = Future()
        self._thread = ThreadPoolExecutor(1, "meerkat")
        self._running = self._thread.submit(asyncio.run, self._serve(ready))
        either: list[Future[Any]] = [ready, self._running]
        try:
            wait(either, return_when=FIRST_COMPLETED)
        finally:
            if not ready.done():
                self.__exit__()
        return self

    def __exit__(self, *_: object) -> None:
        """Drains, as on SIGTERM. If the daemon has failed, it raises the cause."""
        self._stop.set_result(None)
        self._thread.shutdown()
        self._running.result()

    async def __aenter__(self) -> Self:
        self.server.runnables_loop = asyncio.get_running_loop()
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.__exit__)

    def wait(self) -> None:
        """Blocks until it is interrupted, or the daemon fails."""
        self._running.result()

    def client(self, name: str = "embedder") -> Client:
        """With every right, on both planes. The audit trail calls it by `name`."""
        return self.server.client(name)

    async def _serve(self, ready: Future[None]) -> None:
        stop = asyncio.Event()
        asyncio.wrap_future(self._stop).add_done_callback(lambda _: stop.set())
        async with self.server.running(self._before_serving, stop):
            ready.set_result(None)
            await stop.wait()
