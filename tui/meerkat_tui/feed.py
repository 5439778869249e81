"""Says when to read again: the daemon's event stream, kept connected and slowed to what a screen can use."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from meerkatctl.client import Client, Context, Refusal
from meerkatctl.client.patience import Patience

SILENCE = 20  # seconds; the daemon speaks at least every 15


class Pacer:
    """Reads again when it is poked, with a rest between reads. One read answers all the pokes since the last."""

    def __init__(self, rest_after: Callable[[float], float]) -> None:
        self._rest_after = rest_after  # from how long the read took, in seconds
        self._stale, self._urgent = asyncio.Event(), asyncio.Event()

    def poke(self) -> None:
        self._stale.set()

    def hurry(self) -> None:
        """Pokes and cuts the rest short, for what someone is waiting to see."""
        self._stale.set()
        self._urgent.set()

    async def run(self, read: Callable[[], Awaitable[None]]) -> None:
        while True:
            self._stale.clear()
            self._urgent.clear()
            started = time.monotonic()
            await read()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._urgent.wait(), self._rest_after(time.monotonic() - started))
            await self._stale.wait()


class Feed(Pacer):
    def __init__(self, context: Context) -> None:
        super().__init__(lambda took: min(max(took, 0.2), 5))
        self._context = context
        self._stopped = threading.Event()

    async def run(self, read: Callable[[], Awaitable[None]]) -> None:
        threading.Thread(target=self._listen, args=[asyncio.get_running_loop()], daemon=True).start()
        try:
            await super().run(read)
        finally:
            self._stopped.set()

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        # The RuntimeError comes from poking a loop that has closed.
        with Client(self._context, timeout=SILENCE) as client, suppress(RuntimeError):
            for attempt in Patience().attempts(self._stopped):
                # A failure is not shown from here: the reload meets the same trouble, and shows it.
                with suppress(Refusal), attempt, client.events() as events:
                    attempt.reset()
                    loop.call_soon_threadsafe(self.poke)
                    for _ in events:
                        loop.call_soon_threadsafe(self.poke)
                loop.call_soon_threadsafe(self.poke)
