"""The breaker: a route holds itself while its service is away, and sends one call now and then to find out."""

from typing import NamedTuple

from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.values.moments import shows_clock_put_back

BREAKER = "breaker"


class Breaker(NamedTuple):
    failures: int = 0  # calls in a row that found the service away
    held_since: int | None = None
    tried_at: int = 0
    probe_wait: int = 0
    detail: str = ""  # of the last such call

    def after(self, outcome: Outcome, hold_after: int, probe_wait: int, now: int) -> "Breaker":
        if outcome.service == "there":
            return Breaker()
        if outcome.service is None:  # a probe that the front door refused has found out nothing
            return self._replace(probe_wait=0)
        if self.held_since is None and self.failures + 1 < hold_after:
            return Breaker(self.failures + 1)
        return Breaker(self.failures + 1, self.held_since or now, now, probe_wait, outcome.detail)

    def probe_at(self, now: int) -> int:
        return now if shows_clock_put_back(self.tried_at, now) else self.tried_at + self.probe_wait

    def hold(self) -> Hold | None:
        return None if self.held_since is None else Hold(start=self.held_since // 1000, note=self.detail, by=BREAKER)
