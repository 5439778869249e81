"""Which days and times of day a recurrence rule names.

dateutil walks from a rule's start, and never returns on some rules. So it is asked only for one year's days at a time,
and the interval is arithmetic. A rule's age then costs nothing, and rules that differ only in it share their work.
"""

from bisect import bisect_left
from calendar import isleap
from collections.abc import Iterable, Iterator
from datetime import MAXYEAR, UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import groupby

from msgspec import Struct

from meerkatctl.core.timing.days import times_of_day
from meerkatctl.core.timing.days_off import YEARS, DaysOff
from meerkatctl.core.timing.rrule import NamedDays, Numbers, RRule, Weekday
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND

_UNITS = {"MINUTELY": MINUTE, "HOURLY": HOUR, "DAILY": DAY}  # the periods that fit in a day
_ALL_MONTHS, _ALL_HOURS, _ALL_MINUTES = tuple(range(1, 13)), tuple(range(24)), tuple(range(60))

Times = tuple[int, ...]  # on the wall clock, from midnight


class Recurrence(Struct, frozen=True, cache_hash=True):
    """A rule with all that its start says filled in. It has no beginning and no end."""

    frequency: str
    interval: int
    phase: int  # a period has turns if its number leaves this when divided by the interval
    days: NamedDays
    hours: Numbers
    minutes: Numbers
    second: int
    positions: Numbers
    off: DaysOff
    excluded: frozenset[date] = frozenset()  # local days and times

    @classmethod
    def of(cls, rule: RRule, start: datetime, off: DaysOff) -> "Recurrence":
        frequency, unit = rule.frequency, _UNITS.get(rule.frequency, DAY)
        period = _first_period(frequency, rule.days, start) + (start.hour * HOUR + start.minute * MINUTE) // unit
        made = cls(
            frequency,
            rule.interval,
            period % rule.interval,
            _filled_in(rule.days, frequency, start),
            hours=rule.hours or (_ALL_HOURS if unit < DAY else (start.hour,)),
            minutes=rule.minutes or (_ALL_MINUTES if unit < HOUR else (start.minute,)),
            second=start.second if rule.second is None else rule.second,
            positions=rule.positions,
            off=off,
        )
        return _shared(made)

    @property
    def follows_wall_clock(self) -> bool:
        """Whether it goes on all day in steps, as a cron does whose hour is starred."""
        return self._step < DAY and self.hours == _ALL_HOURS

    @property
    def fires_in_every_hour(self) -> bool:
        return self.hours == _ALL_HOURS and not HOUR < self._step < DAY

    @property
    def _step(self) -> int:
        return _UNITS.get(self.frequency, DAY) * self.interval

    def beyond(self, day: date, step: int) -> Iterator[date]:
        """Its days after a day, or with a step of -1 those before it."""
        for year in range(day.year, YEARS.stop if step > 0 else YEARS.start - 1, step):
            days = self.in_year(year)
            yield from filter(day.__lt__, days) if step > 0 else filter(day.__gt__, reversed(days))

    def times_on(self, day: date) -> Times:
        return self.in_year(day.year)[day]

    def in_year(self, year: int) -> dict[date, Times]:
        """Its days in order, each with its times."""
        return _in_year(self, year)


@lru_cache(maxsize=4096)
def _shared(rule: Recurrence) -> Recurrence:
    """One object for equal rules, which every cache then finds without comparing them."""
    return rule


def anchor_of(rule: RRule, start: datetime) -> int:
    """The part of its local times that a rule takes from its start, as a length of time."""
    anchor = 0 if rule.minutes else start.minute * MINUTE
    if not rule.hours:
        anchor += start.hour * HOUR + (start.toordinal() * DAY if rule.days.are_open else 0)
    return anchor


def _filled_in(days: NamedDays, frequency: str, start: date) -> NamedDays:
    if frequency == "MONTHLY":  # dateutil counts the 2 of 2TU in a month only if months are named
        month_days = (start.day,) if days.are_open else days.month_days
        return NamedDays(days.months or _ALL_MONTHS, month_days, (), (), days.weekdays, days.week_start)
    if frequency == "WEEKLY" and days.are_open:
        return days._replace(weekdays=(Weekday(start.weekday()),))
    if frequency == "YEARLY" and days.are_open:
        return days._replace(months=days.months or (start.month,), month_days=(start.day,))
    return days


def _first_period(frequency: str, days: NamedDays, day: date) -> int:
    """The number of the period in which a day begins."""
    match frequency:
        case "YEARLY":
            return day.year
        case "MONTHLY":
            return day.year * 12 + day.month
        case "WEEKLY":
            return (day.toordinal() - 1 - days.week_start) // 7
    return day.toordinal() * (DAY // _UNITS[frequency])


@lru_cache(maxsize=256)
def _in_year(rule: Recurrence, year: int) -> dict[date, Times]:
    found = dict(_by_short_periods(rule, year) if rule.frequency in _UNITS else _by_long_periods(rule, year))
    for stamp in rule.excluded:
        if isinstance(stamp, datetime) and stamp.date() in found:
            excluded = stamp.hour * HOUR + stamp.minute * MINUTE + stamp.second * SECOND
            found[stamp.date()] = tuple(time for time in found[stamp.date()] if time != excluded)
    return {day: times for day, times in found.items() if times and day not in rule.excluded}


def _by_short_periods(rule: Recurrence, year: int) -> Iterator[tuple[date, Times]]:
    off, in_a_day = rule.off.around(year), DAY // _UNITS[rule.frequency]
    for day in _named_days(rule.days, year):
        first = (rule.phase - day.toordinal() * in_a_day) % rule.interval
        if first < in_a_day and (times := _times_from(rule, first)) and not off.span_around(day):
            yield day, times


@lru_cache(maxsize=1024)
def _times_from(rule: Recurrence, first: int) -> Times:
    """The times of a day whose first period with turns has this number."""
    unit, times, found = _UNITS[rule.frequency], times_of_day(rule.hours, rule.minutes, rule.second), list[int]()
    for start in range(first * unit, DAY, rule.interval * unit):
        in_period = times[bisect_left(times, start) : bisect_left(times, start + unit)]
        found += (in_period[index] for index in _picked(rule.positions, len(in_period)))
    return tuple(found)


def _by_long_periods(rule: Recurrence, year: int) -> Iterator[tuple[date, Times]]:
    off, times = rule.off.around(year), times_of_day(rule.hours, rule.minutes, rule.second)
    named = _named_days(rule.days, year)
    if rule.frequency == "WEEKLY" and rule.positions:  # a week may reach into another year
        named = _named_days(rule.days, year - 1)[-6:] + named + _named_days(rule.days, year + 1)[:6]
    for period, its_days in groupby(named, lambda day: _first_period(rule.frequency, rule.days, day)):
        if period % rule.interval == rule.phase:
            days = [day for day in its_days if not off.span_around(day)]
            yield from (each for each in _pick(days, times, rule.positions) if each[0].year == year)


def _pick(days: list[date], times: Times, positions: Numbers) -> Iterator[tuple[date, Times]]:
    """Applies BYSETPOS to a period that has each of the times on each of the days."""
    if not positions:
        yield from ((day, times) for day in days)
        return
    for day, indexes in groupby(_picked(positions, len(days) * len(times)), lambda index: days[index // len(times)]):
        yield day, tuple(times[index % len(times)] for index in indexes)


@lru_cache(maxsize=1024)
def _picked(positions: Numbers, size: int) -> Iterable[int]:
    """The indexes that BYSETPOS picks among so many, in order."""
    if not positions:
        return range(size)
    return sorted({each - 1 if each > 0 else size + each for each in positions if abs(each) <= size})


@lru_cache(maxsize=256)
def _named_days(days: NamedDays, year: int) -> tuple[date, ...]:
    new_year = date(year, 1, 1)
    return tuple(map(new_year.__add__, _from_new_year(days, _YEARS_BY_KIND[_kind_of(year)])))


def _kind_of(year: int) -> tuple[int, bool, bool]:
    """Years of one kind have the same weekdays and the same numbers of weeks."""
    return date(year, 1, 1).weekday(), isleap(year), isleap(year - 1)


_YEARS_BY_KIND = {_kind_of(year): year for year in range(2001, 2029)}


@lru_cache(maxsize=512)
def _from_new_year(days: NamedDays, year: int) -> tuple[timedelta, ...]:
    from dateutil import rrule  # most commands never need it

    weekdays = [rrule.weekday(day, nth or None) for day, nth in days.weekdays or map(Weekday, range(7))]
    new_year, found = datetime(year, 1, 1, tzinfo=UTC), set[datetime]()
    # Given both MO and 2TU, dateutil wants a day to be both.
    for some in filter(None, ([each for each in weekdays if each.n], [each for each in weekdays if not each.n])):
        found.update(
            rrule.rrule(
                rrule.YEARLY,
                new_year,
                interval=MAXYEAR,  # so it ends after this year
                wkst=days.week_start,
                bymonth=days.months or None,
                bymonthday=days.month_days or None,
                byyearday=days.year_days or None,
                byweekno=days.weeks or None,
                byweekday=some,
            )
        )
    return tuple(day - new_year for day in sorted(found))
