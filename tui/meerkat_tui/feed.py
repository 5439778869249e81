"""Says when to read again: the daemon's event stream, kept connected and slowed to what a screen can use."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from meerkatctl.client import Client, Context, Refusal, Unreachable

SILENCE = 20  # seconds; the daemon speaks at least every 15
_RECONNECT = 1
_MIN_REST = 0.2


class Feed:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._stale = asyncio.Event()
        self._stopped = threading.Event()

    def poke(self) -> None:
        self._stale.set()

    async def run(self, reload: Callable[[], Awaitable[None]]) -> None:
        """However many events come during a reload and the rest after it, one more reload answers them all."""
        threading.Thread(target=self._listen, args=[asyncio.get_running_loop()], daemon=True).start()
        try:
            while True:
                self._stale.clear()
                started = time.monotonic()
                await reload()
                await asyncio.sleep(min(max(time.monotonic() - started, _MIN_REST), 5))
                await self._stale.wait()
        finally:
            self._stopped.set()

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        # RuntimeError: the loop has closed.
        with Client(self._context, timeout=SILENCE) as client, suppress(RuntimeError):
            while not self._stopped.is_set():
                # Why it failed is of no interest here: the reload meets the same trouble, and shows it.
                with suppress(Refusal, Unreachable), client.events() as events:
                    loop.call_soon_threadsafe(self.poke)
                    for _ in events:
                        loop.call_soon_threadsafe(self.poke)
                loop.call_soon_threadsafe(self.poke)
                self._stopped.wait(_RECONNECT)
