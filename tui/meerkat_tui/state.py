"""What the screens share: the client, the clock, and what is known of the daemon."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from textual.screen import Screen

from meerkat_tui.feed import Feed
from meerkatctl.client import Client, Refusal, Status, Unreachable
from meerkatctl.core.access.tokens import opens
from meerkatctl.core.values import durations, moments, zones
from meerkatctl.core.values.text import printable

T = TypeVar("T")

_UTC_TIME = re.compile(r"(20\d\d-\d\d-\d\d \d\d:\d\d:\d\d) UTC(?= \()")


@dataclass
class DashboardState:
    client: Client
    name: str
    feed: Feed
    clock: Callable[[], float]
    status: Status | None = None
    trouble: Refusal | Unreachable | None = None
    fresh_at: int = 0  # when what is shown was last known to be true
    in_utc: bool = False

    @property
    def now(self) -> int:
        return int(self.clock())

    def may(self, perimeter: str) -> bool:
        return self.status is not None and opens(self.status.perimeter, perimeter)

    def time(self, moment: int, form: str) -> str:
        timezone = "UTC" if self.in_utc else self.client.context.timezone
        return f"{moments.to_datetime(moment * 1000, zones.zone(timezone) if timezone else None):{form}}"

    def when(self, moment: int, clock: str = "%H:%M") -> str:
        """With as much of the date as it takes not to be mistaken."""
        if self.time(moment, "%F") == self.time(self.now, "%F"):
            return self.time(moment, clock)
        return self.time(moment, f"%a {clock}" if abs(moment - self.now) < 6 * 86400 else f"%F {clock}")

    def localised(self, sentence: str) -> str:
        """The daemon's sentences give times in UTC."""
        try:
            return _UTC_TIME.sub(lambda match: self.when(moments.parse(f"{match[1]}Z") // 1000, "%H:%M:%S"), sentence)
        except Refusal:  # a service's own words only looked like one
            return sentence

    def span(self, seconds: int) -> str:
        """Seconds only where they matter, so that an idle screen seldom has to be drawn."""
        return durations.roughly((seconds if seconds < 600 else seconds - seconds % 60) * 1000) if seconds else "0s"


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
