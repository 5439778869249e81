"""What the screens that follow the daemon share."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from textual.screen import Screen

from meerkat_tui.state import DashboardState
from meerkatctl.client import Refusal, Unreachable
from meerkatctl.core.values.text import printable

T = TypeVar("T")


class LiveScreen(Screen[None]):
    """A screen that reads again whenever the feed says that something has changed."""

    def __init__(self, state: DashboardState) -> None:
        super().__init__()
        self.state = state

    async def reload(self) -> None:
        raise NotImplementedError

    def tick(self) -> None:
        """Once a second, for what depends on the time."""

    def on_screen_resume(self) -> None:
        self.state.feed.poke()

    def tell(self, message: str, *, is_error: bool = False) -> None:
        if not is_error:
            self.app.clear_notifications()  # on a small screen, a stack of them hides the rows
        self.notify(printable(message), severity="error" if is_error else "information", markup=False)

    async def attempt(self, request: Callable[[], T]) -> T | None:
        """A refusal is shown in the daemon's own sentence."""
        try:
            return await asyncio.to_thread(request)
        except (Refusal, Unreachable) as error:
            self.tell(str(error), is_error=True)
            return None
