"""What the screens that follow the daemon share."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.binding import Binding
from textual.css.query import NoMatches
from textual.events import Key
from textual.message import Message
from textual.screen import Screen

from meerkat_tui.feed import Pacer
from meerkat_tui.screens.dialogs import Confirm
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets.text_line import TextLine
from meerkatctl.client import Filters, Refusal, Unreachable
from meerkatctl.core.values.text import printable

T = TypeVar("T")


@dataclass
class ShowView(Message):
    name: str


@dataclass
class ShowSchedules(Message):
    filters: Filters


class LiveScreen(Screen[None]):
    """A screen that reads again whenever the feed says that something has changed."""

    NEEDS: ClassVar[dict[str, str]] = {}  # the perimeter that an action needs

    def __init__(self, state: DashboardState) -> None:
        super().__init__()
        self.state = state
        self.slow_reloads = Pacer(lambda took: max(1, 5 * took))

    async def reload(self) -> None:
        """Reads what takes no longer with a million schedules than with ten."""

    async def slow_reload(self) -> None:
        """Reads what slows with more schedules. No key waits for it, and it rests five times as long as it took."""

    def on_mount(self) -> None:
        self.run_worker(self.slow_reloads.run(self._try_slow_reload))

    async def _try_slow_reload(self) -> None:
        with suppress(Refusal, Unreachable, NoMatches):  # the header shows a daemon's trouble
            await self.slow_reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return True if action not in self.NEEDS or self.state.may(self.NEEDS[action]) else None

    def on_key(self, event: Key) -> None:
        """Explains why a key does nothing, if this token may not use it."""
        for binding in self.BINDINGS:
            if isinstance(binding, Binding) and event.key in binding.key.split(","):
                needed = self.NEEDS.get(binding.action.partition("(")[0])
                if needed and self.state.status and not self.state.may(needed):
                    self.tell(f"this token's perimeter is {self.state.status.perimeter}, and that needs {needed}")

    def tick(self) -> None:
        """Redraws what depends on the time. It is called once a second."""

    def on_screen_resume(self) -> None:
        self.state.feed.hurry()

    def show_text(self, line_id: str, text: Text) -> None:
        self.query_one(f"#{line_id}", TextLine).show(text)

    def show_title(self, title: str) -> None:
        self.show_text("title", Text(printable(title), "bold"))

    def tell(self, message: str, *, is_error: bool = False) -> None:
        if not is_error:
            self.app.clear_notifications()  # on a small screen, a stack of them hides the rows
        self.notify(printable(message), severity="error" if is_error else "information", markup=False)

    async def confirmed(self, question: str, verb: str, details: Sequence[str] = ()) -> bool:
        """Asks a yes-or-no question. Textual lets only a worker wait for the answer."""
        return await self.app.push_screen_wait(Confirm(question, verb, details))

    async def attempt(self, request: Callable[[], T]) -> T | None:
        """Makes a request on a thread. If it fails, this shows the error and returns None."""
        try:
            return await asyncio.to_thread(request)
        except (Refusal, Unreachable) as error:
            self.tell(str(error), is_error=True)
            return None

    async def carry_out(self, request: Callable[[], object], done: str) -> None:
        if await self.attempt(lambda: [request()]):  # in a list, since a request may answer None
            self.tell(done)
            self.slow_reloads.hurry()
