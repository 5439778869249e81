"""What becomes of a wall time when clocks change."""

from bisect import bisect_right
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise

from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.values.moments import from_datetime, to_datetime


def is_steady(midnight: datetime) -> bool:
    """Whether the clocks do not change on that day."""
    ends = (midnight, midnight + timedelta(days=1))
    return len({end.replace(fold=fold).utcoffset() for end in ends for fold in (0, 1)}) == 1


@lru_cache(maxsize=4096)
def days_of_change(zone: tzinfo, year: int) -> tuple[date, ...]:
    """Those of a year that are not steady. No zone changes its clocks twice in three days."""
    midnights = [datetime(year, 1, 1, tzinfo=zone) + timedelta(days=days) for days in range(-3, 372, 3)]
    near = (early for early, late in pairwise(midnights) if early.utcoffset() != late.utcoffset())
    days = {early + timedelta(days=days) for early in near for days in range(-1, 4)}
    return tuple(day.date() for day in days if day.year == year and not is_steady(day))


def moments_of(wall: datetime, follows_wall_clock: bool) -> tuple[int, ...]:
    """The moments at which a wall time fires."""
    first, second = from_datetime(wall), from_datetime(wall.replace(fold=1))
    if first <= second:
        return (first, second) if follows_wall_clock else (first,)
    if follows_wall_clock:
        return ()
    # The time does not exist. Its two readings lie on either side of the change, whose instant is wanted.
    before = wall.utcoffset()
    span = range(second, first + SECOND, SECOND)
    return (span[bisect_right(span, False, key=lambda at: to_datetime(at, wall.tzinfo).utcoffset() != before)],)
