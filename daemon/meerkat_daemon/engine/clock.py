"""The daemon's one clock. Tests put another in its place."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    """The time as a daemon sees it, in milliseconds. Subclass it to run a daemon on a clock that you move."""

    def now(self) -> int:
        """The wall clock, since the epoch."""
        return time.time_ns() // 1_000_000

    def monotonic(self) -> int:
        """A clock that never jumps."""
        return time.monotonic_ns() // 1_000_000

    def for_credentials(self) -> int:
        """The wall clock by which services check that a call's token and signature are fresh."""
        return self.now()

    def call_later(self, delay: int, callback: Callable[[], None]) -> Timer:
        """Calls back on the daemon's event loop, unless the result is cancelled first."""
        return asyncio.get_running_loop().call_later(delay / 1000, callback)

    async def sleep(self, delay: int, woken: asyncio.Event | None = None) -> None:
        """Until the delay has passed or the event is set, which it leaves set."""
        woken = woken or asyncio.Event()
        if delay > 0 and not woken.is_set():
            timer = self.call_later(delay, woken.set)
            try:
                await woken.wait()
            finally:
                timer.cancel()
