"""A calendar in words, be it a cron expression or a recurrence rule."""

from calendar import day_name, month_name
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from functools import lru_cache

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.timing import cron, icalendar, rules
from meerkatctl.core.timing.days_off import DaysOff
from meerkatctl.core.timing.recurrences import Recurrence
from meerkatctl.core.timing.rrule import FREQUENCIES, NamedDays, RRule
from meerkatctl.core.values import zones
from meerkatctl.core.values.text import counted, listed

_PERIODS = dict(zip(FREQUENCIES, ("minute", "hour", "day", "week", "month", "year"), strict=True))
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_MOST_TIMES = 6  # that are named one by one


def in_words(written: Spec) -> str:
    words = [_cron(written.cron) if written.cron else _rrule(written)]
    if (written.every_weeks or 1) > 1:
        words.append(f"in one week of every {written.every_weeks}")
    days_off = [f"public holidays in {written.holidays}"] if written.holidays else []
    days_off += [dates.replace("..", " to ") for dates in written.skip_dates[:3]]
    if more := written.skip_dates[3:]:
        days_off.append(f"{len(more)} more")
    if days_off:
        words.append(f"leaving out {listed(days_off, 'and')}")
    return f"{', '.join(words)} ({written.timezone or 'UTC'})"


@lru_cache(maxsize=1024)
def _cron(expression: str) -> str:
    from cron_descriptor import Options, get_description  # slow to import, and JSON output never needs it

    fields = cron.fields_of(expression)
    options = Options(use_24hour_time_format=True, locale_code="en_US")

    def described(day: str, weekday: str) -> str:
        words: str = get_description(" ".join([*fields[:2], day, fields[3], weekday]), options)
        return words[0].lower() + words[1:]

    # The library reads `SAT-SUN` and `0-7` in its own way, and two day fields as both having to match.
    parsed = cron.parse(expression)
    ways = []
    if parsed.days:
        ways.append(described(",".join(term for term in fields[2].split(",") if term[-1] not in "LW"), "*"))
    if weekdays := parsed.weekdays:
        field = f"{weekdays[0]}-{weekdays[-1]}" if _is_range(weekdays) else ",".join(map(str, weekdays))
        ways.append(described("*", field))
    if business_days := list(_business_days(parsed)):
        ways.append(f"{described('*', '*')}, on {listed(business_days, 'and')} of the month")
    return ", and ".join(ways) or described("*", "*")


def _business_days(rule: cron.Cron) -> Iterator[str]:
    if rule.has_last_day:
        yield "the last day"
    for day in rule.working_days:
        yield "the last working day" if day == cron.LAST else f"the working day nearest day {day}"
    for weekday, nth in rule.nth_weekdays:  # cron counts from Sunday, and day_name from Monday
        yield f"the {'last' if nth == cron.LAST else _ORDINALS[nth - 1]} {day_name[weekday - 1]}"


def _rrule(spec: Spec) -> str:
    assert spec.rrule and spec.timezone
    lines, start = icalendar.read(spec.rrule), rules.local_start(spec)
    rule, period = lines.rule, _PERIODS[lines.rule.frequency]
    whole = Recurrence.of(rule, start, DaysOff.of(None, ()))
    words = [f"every {period if rule.interval == 1 else counted(rule.interval, period)}"]
    words += [*_days(whole.days), *_times(whole)]
    if rule.positions:
        words.append(f"taking the {_places(rule.positions)} of each {period}")
    if rule.interval > 1 or rule.total:
        words.append(f"from {start:%Y-%m-%d}" + (f" {start:%H:%M}" if period in ("minute", "hour") else ""))
    words += _end(rule, zones.zone(spec.timezone))
    if lines.excluded:
        words.append(f"with {counted(len(lines.excluded), 'exception')}")
    return ", ".join(words)


def _days(days: NamedDays) -> Iterator[str]:
    if days.weekdays:
        names = [f"the {_place(nth)} {day_name[day]}" if nth else day_name[day] for day, nth in days.weekdays]
        yield "on " + ("Monday to Friday" if names == day_name[:5] else listed(names, "and"))
    on = "if that is" if days.weekdays else "on"
    if days.month_days:
        yield f"{on} the {_places(days.month_days, 'or' if days.weekdays else 'and')} day of the month"
    if days.year_days:
        yield f"{on} the {_places(days.year_days, 'or' if days.weekdays else 'and')} day of the year"
    if days.weeks:
        yield f"in the {_places(days.weeks)} week"
    if 0 < len(days.months) < 12:
        yield f"in {listed((month_name[month] for month in days.months), 'and')}"


def _times(rule: Recurrence) -> Iterator[str]:
    second = f":{rule.second:02}" if rule.second else ""
    if rule.frequency not in ("MINUTELY", "HOURLY") and len(rule.hours) * len(rule.minutes) <= _MOST_TIMES:
        yield "at " + listed(
            (f"{hour:02}:{minute:02}{second}" for hour in rule.hours for minute in rule.minutes), "and"
        )
        return
    if len(rule.minutes) < 60 or rule.frequency != "MINUTELY":
        yield f"at minute {_numbers(rule.minutes)}"
    if len(rule.hours) < 24 or rule.frequency not in ("MINUTELY", "HOURLY"):
        yield f"in hour {_numbers(rule.hours)}"
    if rule.second:
        yield f"at second {rule.second}"


def _end(rule: RRule, zone: tzinfo) -> Iterator[str]:
    if rule.total:
        yield counted(rule.total, "time")
    elif isinstance(until := rule.until, datetime):
        yield f"until {until.astimezone(zone) if until.tzinfo and 1 < until.year < 9999 else until:%Y-%m-%d %H:%M}"
    elif until:
        yield f"until {until}"


def _is_range(numbers: tuple[int, ...]) -> bool:
    return len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1


def _numbers(numbers: tuple[int, ...]) -> str:
    return f"{numbers[0]} to {numbers[-1]}" if _is_range(numbers) else listed(map(str, numbers), "and")


def _places(numbers: Iterable[int], conjunction: str = "and") -> str:
    return listed(map(_place, sorted(numbers, key=lambda number: (number < 0, number))), conjunction)


def _place(number: int) -> str:
    if number < 0:
        return "last" if number == -1 else f"{_place(-number)} last"
    return str(number) + ("th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th"))
