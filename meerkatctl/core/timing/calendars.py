"""When a calendar fires in a zone, be it written as `cron` or as `rrule`.

Either spelling only names local days and times. They become moments here, so clocks change alike for both.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property, lru_cache
from itertools import accumulate, islice, takewhile
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from meerkatctl.core.timing import cron, icalendar
from meerkatctl.core.timing.daylight_saving import days_of_change, is_steady, moments_of
from meerkatctl.core.timing.days import Days, Weeks
from meerkatctl.core.timing.days_off import YEARS, DaysOff
from meerkatctl.core.timing.recurrences import Recurrence, anchor_of
from meerkatctl.core.values import zones
from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.values.moments import LATEST, from_datetime, to_datetime

_SETTLED = date(2030, 1, 1)  # what has no day after this has none to come, whatever holidays there once were
_ONE_DAY = timedelta(days=1)
MAX_DAYS_COUNTED = 400  # keeps the work bounded when a clock leaps by years

Pattern = Days | Recurrence  # local days, and the times on each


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
    rrule: str | None
    timezone: str | None
    holidays: str | None
    skip_dates: list[str]
    every_weeks: int | None
    start_at: int | None


class Calendar:
    """The firings of a rule in a zone, from `first` to `last`."""

    first, last = 0, LATEST
    anchor = 0  # an rrule's local times move with this, when another zone reads its start differently

    def __init__(self, pattern: Pattern, zone: tzinfo) -> None:
        self.pattern, self.zone = pattern, zone

    def is_same_as(self, other: "Calendar") -> bool:
        return (self.pattern, self.zone, self.first, self.last) == (other.pattern, other.zone, other.first, other.last)

    def has_days_to_come(self) -> bool:
        off = self.pattern.off
        start = max([min(_SETTLED, date(off.years[-1], 1, 1)), *(last for _, last in off.skipped)])
        first = next(self.pattern.beyond(start, 1), None)
        return first is not None and first.year in off.years

    def after(self, moment: int) -> int | None:
        """The first firing later than `moment`, or None if there is none."""
        if moment < self.first:
            moment = self.first - 1
        firing = _after(self.pattern, self.zone, moment - moment % SECOND)
        return None if firing is None or firing > self.last else firing

    def latest(self, until: int) -> int | None:
        """The last firing that is no later than `until`, or None if there is none."""
        until = min(until, self.last)
        for day in _days(self.pattern, self.zone, until, step=-1):
            if reached := day.count_until(until):
                firing = day.origin + day.offsets[reached - 1]
                return firing if firing >= self.first else None
        return None

    def firings(self, after: int) -> Iterator[int]:
        while (firing := self.after(after)) is not None:
            yield (after := firing)

    def passed(self, first: int, until: int) -> Passed:
        """The firings from `first`, which is one, up to and including `until`."""
        following = self.after(first)
        if following is None or following > until:
            return Passed(1, first)
        total, latest, until = 1, first, min(until, self.last)
        for day in islice(_days(self.pattern, self.zone, first), MAX_DAYS_COUNTED):
            reached = day.count_until(until)
            if fresh := reached - day.count_until(latest):
                total, latest = total + fresh, day.origin + day.offsets[reached - 1]
            if reached < len(day.offsets):
                return Passed(total, latest)
        return Passed(total, self.latest(until) or latest)


class _RecurrenceCalendar(Calendar):
    """A recurrence rule has a beginning of its own, and may have an end."""

    def __init__(self, lines: icalendar.Lines, start_at: int, off: DaysOff, zone: tzinfo) -> None:
        self._rule, self._start = lines.rule, to_datetime(start_at, zone)
        self._counted = Recurrence.of(lines.rule, self._start, off)  # an EXDATE uses up one of a COUNT
        self.pattern = replace(self._counted, excluded=lines.excluded) if lines.excluded else self._counted
        self.zone, self.first, self.anchor = zone, start_at, anchor_of(lines.rule, self._start)

    @cached_property
    def last(self) -> int:  # type: ignore[override]
        if self._rule.total:
            return min(self._last_of(self._rule.total), LATEST)
        if (until := self._rule.until) is None or until.year not in YEARS:
            return LATEST if until is None or until.year > YEARS.start else -1
        until = until if isinstance(until, datetime) else datetime.combine(until, time.max)
        return min(from_datetime(until.replace(tzinfo=until.tzinfo or self.zone)), LATEST)

    def _last_of(self, total: int) -> int:
        """Counts whole years at once, so that a rule's age hardly matters."""
        rule, zone, start = self._counted, self.zone, self._start.date()
        wanted = total + _totals_before(rule, zone, start.year)[(start - date(start.year, 1, 1)).days]
        if start in rule.in_year(start.year):
            wanted += _firings_on(start, rule, zone).count_until(self.first - 1)
        for year in range(start.year, YEARS.stop):
            if wanted <= (totals := _totals_before(rule, zone, year))[-1]:
                days_in = bisect_left(totals, wanted) - 1
                day = _firings_on(date(year, 1, 1) + timedelta(days=days_in), rule, zone)
                return day.origin + day.offsets[wanted - totals[days_in] - 1]
            wanted -= totals[-1]
        return LATEST


def calendar(written: Written) -> Calendar:
    assert written.timezone
    start_at = (written.start_at or 0) if written.rrule or written.every_weeks else 0
    skipped = tuple(written.skip_dates)
    return _calendar(
        written.cron, written.rrule, written.timezone, written.holidays, skipped, written.every_weeks, start_at
    )


@lru_cache(maxsize=4096)
def _calendar(
    expression: str | None,
    rrule: str | None,
    timezone: str,
    holidays: str | None,
    skipped: tuple[str, ...],
    every_weeks: int | None,
    start_at: int,
) -> Calendar:
    zone, off = zones.zone(timezone), DaysOff.of(holidays, skipped)
    if rrule:
        return _RecurrenceCalendar(icalendar.read(rrule), start_at, off, zone)
    weeks = Weeks(every_weeks, to_datetime(start_at, zone).date()) if every_weeks else None
    return Calendar(Days(cron.parse(expression or ""), off, weeks), zone)


@lru_cache(maxsize=4096)
def _after(pattern: Pattern, zone: tzinfo, moment: int) -> int | None:
    for day in _days(pattern, zone, moment):
        if (passed := day.count_until(moment)) < len(day.offsets):
            return day.origin + day.offsets[passed]
    return None


def _days(pattern: Pattern, zone: tzinfo, moment: int, step: int = 1) -> Iterator[_Day]:
    """The days with firings, from the one that holds `moment`, forward or backward."""
    years, start = pattern.off.years, to_datetime(moment, zone).date()
    start = max(start, date(years[0], 1, 1)) if step > 0 else min(start, date(years[-1], 12, 31))
    days = takewhile(lambda day: day.year in years, pattern.beyond(start - step * _ONE_DAY, step))
    return (_firings_on(day, pattern, zone) for day in days)


@lru_cache(maxsize=4096)
def _firings_on(day: date, pattern: Pattern, zone: tzinfo) -> _Day:
    times, midnight = pattern.times_on(day), datetime.combine(day, time(), zone)
    if is_steady(midnight):
        return _Day(from_datetime(midnight), times)
    walls = (midnight + timedelta(milliseconds=offset) for offset in times)
    moments = {moment for wall in walls for moment in moments_of(wall, pattern.follows_wall_clock)}
    return _Day(0, tuple(sorted(moments)))


@lru_cache(maxsize=4096)
def _totals_before(rule: Recurrence, zone: tzinfo, year: int) -> Sequence[int]:
    """How many firings a year has before each of its days, and lastly in all."""
    counts, new_year, days = [0] * 366, date(year, 1, 1), rule.in_year(year)
    for day, times in days.items():
        counts[(day - new_year).days] = len(times)
    for day in days.keys() & days_of_change(zone, year) if days else ():
        counts[(day - new_year).days] = len(_firings_on(day, rule, zone).offsets)
    return array("I", accumulate(counts, initial=0))
