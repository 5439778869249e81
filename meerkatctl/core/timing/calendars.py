"""When a cron rule fires in a zone.

croniter finds the matching days. A day's times are resolved here, because croniter fires twice when clocks go back.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from meerkatctl.core.timing import cron
from meerkatctl.core.timing.daylight_saving import is_steady, moments_of
from meerkatctl.core.values import zones
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from meerkatctl.core.values.moments import LATEST, from_datetime, to_datetime

_ONE_DAY = timedelta(days=1)
_MAX_DAYS_COUNTED = 400  # keeps the work bounded when a clock leaps by years


class Passed(NamedTuple):
    """The firings in a stretch of time. Where they are not `all_counted`, there were more."""

    total: int
    latest: int
    all_counted: bool = True


class _Day(NamedTuple):
    """One day's firings as offsets from `origin`, so that ordinary days share one tuple."""

    origin: int
    offsets: tuple[int, ...]

    def count_until(self, moment: int) -> int:
        return bisect_right(self.offsets, moment - self.origin)


class Calendar:
    def __init__(self, expression: str, timezone: str) -> None:
        self._rule = cron.parse(expression)
        self._zone = zones.zone(timezone)

    def after(self, moment: int) -> int | None:
        """The first firing later than `moment`, or None past the year 2200."""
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
        for day in islice(self.days(first), _MAX_DAYS_COUNTED):
            reached = day.count_until(until)
            if fresh := reached - day.count_until(latest):
                total, latest = total + fresh, day.origin + day.offsets[reached - 1]
            if reached < len(day.offsets):
                return Passed(total, latest)
        day = next(day for day in self.days(until, step=-1) if day.count_until(until))
        really_latest = day.origin + day.offsets[day.count_until(until) - 1]
        return Passed(total, really_latest, all_counted=really_latest == latest)

    def days(self, moment: int, step: int = 1) -> Iterator[_Day]:
        """The matching days, from the one that holds `moment`, forward or backward."""
        rule = self._rule
        day = to_datetime(moment, self._zone).date() - step * _ONE_DAY
        while True:
            day = _adjacent_day(rule.days, rule.months, rule.weekdays, day, step)
            yield _firings_on(day, rule, self._zone)


@lru_cache(maxsize=4096)
def calendar(expression: str, timezone: str) -> Calendar:
    return Calendar(expression, timezone)


@lru_cache(maxsize=4096)
def _after(calendar: Calendar, moment: int) -> int | None:
    day = next(day for day in calendar.days(moment) if day.count_until(moment) < len(day.offsets))
    firing = day.origin + day.offsets[day.count_until(moment)]
    return firing if firing <= LATEST else None


_Numbers = tuple[int, ...] | None


@lru_cache(maxsize=4096)
def _adjacent_day(days: _Numbers, months: _Numbers, weekdays: _Numbers, start: date, step: int) -> date:
    if days and weekdays:
        either = _adjacent_day(days, months, None, start, step), _adjacent_day(None, months, weekdays, start, step)
        return min(either) if step > 0 else max(either)
    from croniter import croniter  # slow to import, and most commands never need it

    fields = (",".join(map(str, numbers)) if numbers else "*" for numbers in (days, months, weekdays))
    walk = croniter("0 0 " + " ".join(fields), datetime.combine(start, time()))
    return (walk.get_next if step > 0 else walk.get_prev)(datetime).date()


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
