"""Keys that arrive together, as they do over a slow link, must act as if they had been typed one by one.

Textual sends each key to the widget in focus at once, and acts on it later. So the letters of a note that came
with `p` would reach the list, where they run and delete schedules.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual.app import App
from textual.events import Key

_TIMEOUT = 1  # seconds: a widget that is closing never answers


class Typeahead:
    def __init__(self, app: App[None], deliver: Callable[[Key], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self.keys: asyncio.Queue[Key] = asyncio.Queue()

    async def run(self) -> None:
        while True:
            await self._deliver(await self.keys.get())
            # One lap for the key and one for the message that it may send, and two more on a screen that opens.
            laps = 0
            while laps < 2:
                screen = self._app.screen
                await self._wait_for_bubbling()
                laps = laps + 1 if screen is self._app.screen else 0

    async def _wait_for_bubbling(self) -> None:
        """Waits until the key has been handled, by queueing behind it at each widget that it bubbles through."""
        screen = self._app.screen
        for node in (screen.focused or screen).ancestors_with_self:
            reached = asyncio.Event()
            if node.is_running and node.call_later(reached.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(reached.wait(), _TIMEOUT)
