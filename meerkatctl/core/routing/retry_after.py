"""The wait that a service has asked of a whole route, with Retry-After on a 429 or a 503."""

from typing import NamedTuple

from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.values.durations import HOUR
from meerkatctl.core.values.moments import exact_seconds, shows_clock_put_back

RETRY_AFTER = "Retry-After"
_LONGEST = HOUR


class AskedWait(NamedTuple):
    at: int = 0
    until: int = 0
    detail: str = ""  # of the answer that asked

    def after(self, outcome: Outcome, now: int) -> "AskedWait":
        """A call that was already in flight can make the wait longer, never shorter."""
        until = now + min(outcome.wait, _LONGEST)
        if not outcome.asks_all_to_wait or (self.is_in_force(now) and until <= self.until):
            return self
        return AskedWait(self.at if self.is_in_force(now) else now, until, outcome.detail)

    def is_in_force(self, now: int) -> bool:
        return now < self.until and not shows_clock_put_back(self.at, now)

    def hold(self, now: int) -> Hold | None:
        if not self.is_in_force(now):
            return None
        return Hold(start=min(self.at, now) // 1000, until=exact_seconds(self.until), note=self.detail, by=RETRY_AFTER)
