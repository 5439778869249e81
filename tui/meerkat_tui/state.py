"""What the screens share: the client, the clock, and what is known of the daemon."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from meerkat_tui.feed import Feed
from meerkatctl.client import Backlog, Client, Hold, Incident, Mute, Refusal, Status, Unreachable
from meerkatctl.core.access.tokens import opens
from meerkatctl.core.explaining import why
from meerkatctl.core.values import moments, zones
from meerkatctl.core.wire import Reason
from meerkatctl.display import wording

_TREND_OVER = 10  # seconds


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
    _owed_before: deque[tuple[int, dict[str, Backlog]]] = field(default_factory=deque)  # when, and by route

    @property
    def now(self) -> int:
        return int(self.clock())

    def may(self, perimeter: str) -> bool:
        return self.status is not None and opens(self.status.perimeter, perimeter)

    @property
    def booked_holds(self) -> dict[str, Hold]:
        """Every hold by route, be it in force or still to come."""
        return self.status.holds if self.status else {}

    @property
    def holds(self) -> dict[str, Hold]:
        """The holds that are in force, by route."""
        return {route: hold for route, hold in self.booked_holds.items() if hold.start < self.now + 1}

    @property
    def backlog(self) -> dict[str, Backlog]:
        return {each.route: each for each in self.status.backlog} if self.status else {}

    @property
    def mutes(self) -> list[Mute]:
        return self.status.mutes if self.status else []

    @property
    def unacknowledged(self) -> list[Incident]:
        return [each for each in self.status.incidents if not each.acknowledged_by] if self.status else []

    def take_status(self, status: Status) -> None:
        """Keeps the new status, and enough of the earlier ones to tell a trend."""
        self.status, before = status, self._owed_before
        if not before or before[-1][0] != self.now:
            before.append((self.now, self.backlog))
        while len(before) > 1 and before[1][0] <= self.now - _TREND_OVER:
            before.popleft()

    def trend(self, route: str) -> str:
        """Whether a route's backlog is shrinking. It is empty until the dashboard has watched for long enough."""
        if route not in self.backlog or self._owed_before[0][0] > self.now - _TREND_OVER:
            return ""
        before = self._owed_before[0][1].get(route)
        if self.backlog[route].at_least or (before and before.at_least):
            return ""  # a lower bound stays the same while the backlog grows
        change = self.backlog[route].turns - (before.turns if before else 0)
        return "shrinking" if change < 0 else "growing" if change else "steady"

    def to_release(self, route: str | None) -> str | None:
        """The route that the release key acts on: the cursor's if it is held, or else the only one that is."""
        held = list(self.holds)
        return route if route in held else held[0] if len(held) == 1 else None

    def to_acknowledge(self, route: str | None) -> list[Incident]:
        """The incidents that the acknowledge key acts on: those of the cursor's route, or else the only one."""
        waiting = self.unacknowledged
        here = [each for each in waiting if route and each.route == route]
        return here or (waiting if len(waiting) == 1 else [])

    def time(self, moment: int, form: str) -> str:
        timezone = "UTC" if self.in_utc else self.client.context.timezone
        return f"{moments.to_datetime(moment * 1000, zones.zone(timezone) if timezone else None):{form}}"

    def when(self, moment: int, clock: str = "%H:%M") -> str:
        """Formats a moment, with as much of the date as it takes not to be mistaken."""
        if self.time(moment, "%F") == self.time(self.now, "%F"):
            return self.time(moment, clock)
        return self.time(moment, f"%a {clock}" if abs(moment - self.now) < 6 * 86400 else f"%F {clock}")

    def sentence(self, reason: Reason) -> str:
        return why.sentence(reason, self.now * 1000, lambda moment: self.when(moment, "%H:%M:%S"))

    def span(self, seconds: int) -> str:
        """Formats a length of time. From ten minutes on it drops the seconds, so an idle screen is seldom drawn."""
        return wording.span(seconds if seconds < 600 else seconds - seconds % 60)
