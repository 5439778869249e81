"""When a cron rule fires in a zone.

A day's times are resolved here, because croniter fires twice when clocks go back.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo

from meerkatctl.core.timing import cron
from meerkatctl.core.timing.daylight_saving import is_steady, moments_of
from meerkatctl.core.timing.days import Days, Weeks
from meerkatctl.core.timing.days_off import DaysOff
from meerkatctl.core.values import zones
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from meerkatctl.core.values.moments import LATEST, from_datetime, to_datetime

_SETTLED = date(2030, 1, 1)  # what has no day after this has none to come, whatever holidays there once were
_ONE_DAY = timedelta(days=1)
MAX_DAYS_COUNTED = 400  # keeps the work bounded when a clock leaps by years


class Passed(NamedTuple):
    """The firings in a stretch of time. `total` counts those of its first 400 days that have any."""

    total: int
    latest: int


class _Day(NamedTuple):
    """One day's firings as offsets from `origin`, so that ordinary days share one tuple."""

    origin: int
    offsets: tuple[int, ...]

    def count_until(self, moment: int) -> int:
        return bisect_right(self.offsets, moment - self.origin)


class Written(Protocol):
    """A calendar's fields. A schedule's spec has them."""

    cron: str | None
    timezone: str | None
    holidays: str | None
    skip_dates: list[str]
    every_weeks: int | None
    start_at: int | None


class Calendar:
    def __init__(self, days: Days, zone: ZoneInfo) -> None:
        self._days, self._zone = days, zone

    def is_same_as(self, other: "Calendar") -> bool:
        return (self._days, self._zone) == (other._days, other._zone)

    def has_days_to_come(self) -> bool:
        start = max([_SETTLED, *(last for _, last in self._days.off.skipped)])
        return any(self._days.beyond(start, 1))

    def after(self, moment: int) -> int | None:
        """The first firing later than `moment`, or None if there is none."""
        return _after(self, moment - moment % SECOND)

    def firings(self, after: int) -> Iterator[int]:
        while (firing := self.after(after)) is not None:
            yield (after := firing)

    def passed(self, first: int, until: int) -> Passed:
        """The firings from `first`, which is one, up to and including `until`."""
        following = self.after(first)
        if following is None or following > until:
            return Passed(1, first)
        total, latest = 1, first
        for day in islice(self.days(first), MAX_DAYS_COUNTED):
            reached = day.count_until(until)
            if fresh := reached - day.count_until(latest):
                total, latest = total + fresh, day.origin + day.offsets[reached - 1]
            if reached < len(day.offsets):
                return Passed(total, latest)
        day = next(day for day in self.days(until, step=-1) if day.count_until(until))
        return Passed(total, day.origin + day.offsets[day.count_until(until) - 1])

    def days(self, moment: int, step: int = 1) -> Iterator[_Day]:
        """The matching days, from the one that holds `moment`, forward or backward."""
        start = to_datetime(moment, self._zone).date() - step * _ONE_DAY
        return (_firings_on(day, self._days.rule, self._zone) for day in self._days.beyond(start, step))


def calendar(written: Written) -> Calendar:
    assert written.cron and written.timezone
    weeks = (written.every_weeks, written.start_at or 0) if written.every_weeks else None
    return _calendar(written.cron, written.timezone, written.holidays, tuple(written.skip_dates), weeks)


@lru_cache(maxsize=4096)
def _calendar(
    expression: str, timezone: str, holidays: str | None, skip_dates: tuple[str, ...], weeks: tuple[int, int] | None
) -> Calendar:
    zone = zones.zone(timezone)
    counted = Weeks(weeks[0], to_datetime(weeks[1], zone).date()) if weeks else None
    return Calendar(Days(cron.parse(expression), DaysOff.of(holidays, skip_dates), counted), zone)


@lru_cache(maxsize=4096)
def _after(calendar: Calendar, moment: int) -> int | None:
    for day in calendar.days(moment):
        if (passed := day.count_until(moment)) < len(day.offsets):
            firing = day.origin + day.offsets[passed]
            return firing if firing <= LATEST else None
    return None


@lru_cache(maxsize=1024)
def _times_of_day(hours: tuple[int, ...], minutes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(hour * HOUR + minute * MINUTE for hour in hours for minute in minutes)


@lru_cache(maxsize=1024)
def _firings_on(day: date, rule: cron.Cron, zone: ZoneInfo) -> _Day:
    times = _times_of_day(rule.hours, rule.minutes)
    midnight = datetime.combine(day, time(), zone)
    if is_steady(midnight):
        return _Day(from_datetime(midnight), times)
    walls = (midnight + timedelta(milliseconds=offset) for offset in times)
    moments = {moment for wall in walls for moment in moments_of(wall, rule.follows_wall_clock)}
    return _Day(0, tuple(sorted(moments)))
