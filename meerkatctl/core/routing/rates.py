"""A rate such as `5/s`, and the even spacing of the calls that it allows."""

import re
from functools import lru_cache
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from meerkatctl.core.values.moments import shows_clock_put_back
from meerkatctl.core.values.text import quoted

_PERIODS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}
_FINEST_SPACING = 20  # milliseconds. Each claim is a commit, so calls that are closer than this leave in groups


class Pace(NamedTuple):
    """When calls last left under a rate, and how many."""

    at: int = 0
    calls: int = 0


class Rate(NamedTuple):
    calls: int
    period: int

    @property
    def group(self) -> int:
        """How many calls may leave together."""
        return max(_FINEST_SPACING * self.calls // self.period, 1)

    def next_at(self, last: Pace, now: int) -> int:
        """When the next call may leave. Idle time is not saved up, so no burst follows a quiet spell."""
        if shows_clock_put_back(last.at, now):
            return now
        return last.at - (-last.calls * self.period // self.calls)


@lru_cache(maxsize=1024)
def parse(text: str) -> Rate:
    match = re.fullmatch(r"([1-9][0-9]{0,6})/([smhd])", text)
    if not match:
        raise Invalid(f"{quoted(text)} is not a rate; write whole calls for each s, m, h or d, such as 5/s or 300/m")
    return Rate(int(match[1]), _PERIODS[match[2]])
