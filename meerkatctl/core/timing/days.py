"""Which days a cron expression names. croniter walks the plain ones, and business days are found by month."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from meerkatctl.core.timing.cron import LAST, Cron
from meerkatctl.core.timing.days_off import YEARS, DaysOff
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND

_Numbers = tuple[int, ...] | None


class Weeks(NamedTuple):
    """Every so many weeks, from the one that holds `start`."""

    every: int
    start: date

    def span_around(self, day: date) -> tuple[date, date] | None:
        """The first and the last day of the weeks between two of its own, if the day is in those."""
        monday = self.start - timedelta(days=self.start.weekday())
        days_in = (day - monday).days % (7 * self.every)
        if days_in < 7:
            return None
        return day - timedelta(days=days_in - 7), day + timedelta(days=7 * self.every - days_in - 1)


class Days(Struct, frozen=True, cache_hash=True):
    rule: Cron
    off: DaysOff
    weeks: Weeks | None
    second: int = 0

    @property
    def follows_wall_clock(self) -> bool:
        return self.rule.follows_wall_clock

    @property
    def fires_in_every_hour(self) -> bool:
        return len(self.rule.hours) == 24

    def times_on(self, day: date) -> tuple[int, ...]:
        return times_of_day(self.rule.hours, self.rule.minutes, self.second)

    def beyond(self, day: date, step: int) -> Iterator[date]:
        """Those after a day, or with a step of -1 those before it."""
        while (found := self._named_beyond(day, step)) and found.year in YEARS:
            if span := (self.weeks and self.weeks.span_around(found)) or self.off.span_around(found):
                day = span[1] if step > 0 else span[0]
            else:
                yield (day := found)

    def _named_beyond(self, day: date, step: int) -> date | None:
        rule, found = self.rule, []
        if rule.days:
            found.append(_plain_day(rule.days, rule.months, None, day, step))
        if rule.weekdays or (rule.days is None and rule.weekdays is None):
            found.append(_plain_day(None, rule.months, rule.weekdays, day, step))
        if (rule.has_last_day or rule.working_days or rule.nth_weekdays) and (other := self._business_day(day, step)):
            found.append(other)
        return (min if step > 0 else max)(found, default=None)

    def _business_day(self, start: date, step: int) -> date | None:
        months = start.year * 12 + start.month - 1
        while months // 12 in YEARS:
            year, month = months // 12, months % 12 + 1
            named = self._business_days_in(year, month) if month in self.rule.months else ()
            if beyond := [day for day in named if (day - start).days * step > 0]:
                return (min if step > 0 else max)(beyond)
            months += step
        return None

    def _business_days_in(self, year: int, month: int) -> Iterator[date]:
        days = [date(year, month, number + 1) for number in range(monthrange(year, month)[1])]
        if self.rule.has_last_day:
            yield days[-1]
        for weekday, nth in self.rule.nth_weekdays:
            such = [day for day in days if day.isoweekday() % 7 == weekday]
            yield from such[-1:] if nth == LAST else such[nth - 1 : nth]
        for number in self.rule.working_days:
            working = [day for day in days if day.weekday() < 5 and not self.off.span_around(day)]
            if working and number <= len(days):
                yield working[-1] if number == LAST else min(working, key=lambda day: abs(day.day - number))


@lru_cache(maxsize=1024)
def times_of_day(hours: tuple[int, ...], minutes: tuple[int, ...], second: int) -> tuple[int, ...]:
    return tuple(hour * HOUR + minute * MINUTE + second * SECOND for hour in hours for minute in minutes)


@lru_cache(maxsize=4096)
def _plain_day(days: _Numbers, months: _Numbers, weekdays: _Numbers, start: date, step: int) -> date:
    from croniter import croniter  # slow to import, and most commands never need it

    fields = (",".join(map(str, numbers)) if numbers else "*" for numbers in (days, months, weekdays))
    walk = croniter("0 0 " + " ".join(fields), datetime.combine(start, time()))
    return (walk.get_next if step > 0 else walk.get_prev)(datetime).date()
