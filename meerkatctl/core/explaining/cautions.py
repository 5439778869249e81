"""What the writer of a calendar may not expect of it."""

from calendar import month_name
from collections.abc import Iterator

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.timing import cron, icalendar, rules
from meerkatctl.core.timing.calendars import calendar
from meerkatctl.core.timing.days_off import part_with_other_holidays
from meerkatctl.core.values import moments
from meerkatctl.core.values.text import listed

_SHORT_MONTHS = {2: 28, 4: 30, 6: 30, 9: 30, 11: 30}
_FAR_OFF = 2099  # the holidays of most places are known until then or longer


def of_calendar(spec: Spec) -> Iterator[str]:
    if spec.cron:
        yield from cron.uneven_steps(spec.cron)
    if spec.has_calendar:
        yield from _skipped_months(spec)
    if spec.holidays and (part := part_with_other_holidays(spec.holidays)):
        yield f"holidays differ within {spec.holidays}; it keeps the national ones, unless you name a part, as {part}"
    if (year := last_year_of_holidays(spec)) and year < _FAR_OFF:
        yield f"no holidays of {spec.holidays} are known after {year}, so it ends then, unless newer data comes"


def last_year_of_holidays(spec: Spec) -> int | None:
    """The year after which no holidays are known, unless the calendar ends by then anyway."""
    if not spec.holidays:
        return None
    own = calendar(spec)
    year, end = own.pattern.off.years[-1], min(own.last, spec.end_at or moments.LATEST)
    return year if moments.to_datetime(max(end, 0), own.zone).year > year else None


def _skipped_months(spec: Spec) -> Iterator[str]:
    day, months = _earliest_day(spec)
    if skipped := [month for month in months if _SHORT_MONTHS.get(month, 31) < day]:
        names = ["February outside leap years" if day == 29 else month_name[month] for month in skipped]
        days = ",".join(map(str, range(28, day + 1)))
        instead = f"the rrule FREQ=MONTHLY;BYMONTHDAY={days};BYSETPOS=-1"
        instead = "L as the day" if spec.cron and day == 31 else instead
        yield f"it skips {listed(names, 'and')}, for want of a day {day}; to take the last day then, use {instead}"


def _earliest_day(spec: Spec) -> tuple[int, tuple[int, ...]]:
    """The earliest day of the month that it names, and in which months. There are none if it has other days too."""
    if spec.cron:
        rule = cron.parse(spec.cron)
        has_others = rule.weekdays or rule.has_last_day or rule.nth_weekdays
        return min((*(rule.days or ()), *rule.working_days), default=1), () if has_others else rule.months
    recurrence = icalendar.read(spec.rrule or "").rule
    named, start = recurrence.days, rules.local_start(spec)
    if recurrence.frequency == "YEARLY" and named.are_open:
        return start.day, named.months or (start.month,)
    if recurrence.frequency != "MONTHLY" or named.weekdays:
        return 1, ()
    reached = {(start.month - 1 + recurrence.interval * periods) % 12 + 1 for periods in range(12)}
    return min(named.month_days or (start.day,)), tuple(sorted(reached.intersection(named.months or reached)))
