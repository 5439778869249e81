"""Waiting for work that another transaction holds. Its end may come with no event, so the waiter must ask again."""

import asyncio

from meerkat_daemon.engine.clock import Clock

_FIRST, _LONGEST = 5, 250
_REAL_TIME = Clock()  # a lock is let go whether or not a test moves the daemon's clock


class BackOff:
    def __init__(self) -> None:
        self._length = _FIRST

    def reset(self) -> None:
        self._length = _FIRST

    async def wait(self, woken: asyncio.Event) -> None:
        """Each wait is twice as long as the last."""
        await _REAL_TIME.sleep(self._length, woken)
        self._length = min(self._length * 2, _LONGEST)
