"""Reads the parts of a recurrence rule of RFC 5545, refusing what the RFC forbids."""

import re
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import listed, quoted, suggestion

FREQUENCIES = ("MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY")
WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
# The values of each numeric part. Where negative ones count from the end, there is no 0.
_RANGES = {
    "INTERVAL": (1, 1_000_000),
    "COUNT": (1, 100_000),
    "BYSECOND": (0, 59),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYMONTH": (1, 12),
    "BYSETPOS": (-366, 366),
}
_PARTS = ("FREQ", "UNTIL", "BYDAY", "WKST", *_RANGES)
_ONLY_WITH = {
    "BYMONTHDAY": ("MINUTELY", "HOURLY", "DAILY", "MONTHLY", "YEARLY"),
    "BYYEARDAY": ("MINUTELY", "HOURLY", "YEARLY"),
    "BYWEEKNO": ("YEARLY",),
}
_WEEKDAY = regex.lazy(rf"([+-]?[0-9]{{1,2}})?({'|'.join(WEEKDAYS)})")
_STAMP = regex.lazy(r"[0-9]{8}(T[0-9]{6}Z?)?")

Numbers = tuple[int, ...]


class Weekday(NamedTuple):
    day: int  # from Monday as 0
    nth: int = 0  # in its month or year, and from the end if negative. 0 is every one


class NamedDays(NamedTuple):
    """The parts that choose days. A day must match each that is not empty."""

    months: Numbers
    month_days: Numbers
    year_days: Numbers
    weeks: Numbers
    weekdays: tuple[Weekday, ...]
    week_start: int

    @property
    def are_open(self) -> bool:
        """Whether they leave it to the rule's start which day of a week, a month or a year it is."""
        return not (self.month_days or self.year_days or self.weeks or self.weekdays)


class RRule(NamedTuple):
    """Two spellings of one rule are equal."""

    frequency: str
    interval: int
    days: NamedDays
    hours: Numbers
    minutes: Numbers
    second: int | None
    positions: Numbers
    total: int | None  # COUNT
    until: date | None  # a local day, a local time, or a moment in UTC


@lru_cache(maxsize=4096)
def parse(text: str) -> RRule:
    parts = _parts(text)
    _check_together(parts, frequency := _frequency(parts))
    numbers = {name: _numbers(name, parts[name]) if name in parts else () for name in _RANGES}
    weekdays = {_weekday(term.strip(), parts) for term in parts["BYDAY"].split(",")} if "BYDAY" in parts else ()
    if (week_start := parts.get("WKST", "MO")) not in WEEKDAYS:
        raise Invalid(f"WKST: {quoted(week_start)} is not a weekday; use {listed(WEEKDAYS)}")
    days = NamedDays(
        numbers["BYMONTH"],
        numbers["BYMONTHDAY"],
        numbers["BYYEARDAY"],
        numbers["BYWEEKNO"],
        tuple(sorted(weekdays)),
        WEEKDAYS.index(week_start),
    )
    return RRule(
        frequency,
        interval=max(numbers["INTERVAL"], default=1),
        days=days,
        hours=numbers["BYHOUR"],
        minutes=numbers["BYMINUTE"],
        second=max(numbers["BYSECOND"], default=None),
        positions=numbers["BYSETPOS"],
        total=max(numbers["COUNT"], default=None),
        until=read_stamp("UNTIL", parts["UNTIL"]) if "UNTIL" in parts else None,
    )


def read_stamp(name: str, text: str) -> date:
    """Reads a day, a local time, or a moment in UTC, as the RFC writes them."""
    try:
        if not _STAMP.fullmatch(text):
            raise ValueError("it has another form")
        if "T" not in text:
            return date.fromisoformat(text)
        return datetime.fromisoformat(text[:15]).replace(tzinfo=UTC if text.endswith("Z") else None)
    except ValueError as error:
        raise Invalid(f"{name}: {quoted(text)} is not a date ({error}); write it like 20300131T090000") from None


def _parts(text: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in filter(str.strip, text.upper().split(";")):
        name, _, value = map(str.strip, part.partition("="))
        if name in ("DTSTART", "TZID", "EXDATE"):
            raise Invalid(f"{name} is no part of an RRULE; give DTSTART and EXDATE lines of their own")
        if name not in _PARTS:
            hint = suggestion(name, _PARTS, "write a rule like FREQ=WEEKLY;BYDAY=MO,TH")
            raise Invalid(f"{quoted(name)} is no part of a recurrence rule; {hint}")
        if name in parts:
            raise Invalid(f"{name} is given twice; keep one")
        parts[name] = value
    return parts


def _frequency(parts: dict[str, str]) -> str:
    if (frequency := parts.get("FREQ")) is None:
        raise Invalid("it has no FREQ; begin it like FREQ=DAILY")
    if frequency not in FREQUENCIES:
        otherwise = ", or every for a period under a minute" if frequency == "SECONDLY" else ""
        raise Invalid(f"FREQ: {quoted(frequency)} is not supported; use {listed(FREQUENCIES)}{otherwise}")
    return frequency


def _check_together(parts: dict[str, str], frequency: str) -> None:
    if "COUNT" in parts and "UNTIL" in parts:
        raise Invalid("COUNT and UNTIL are given together; keep one, and give any other end as endAt")
    for name, frequencies in _ONLY_WITH.items():
        if name in parts and frequency not in frequencies:
            raise Invalid(f"{name} has no meaning with FREQ={frequency}; use {listed(frequencies)}")
    if [name for name in parts if name.startswith("BY")] == ["BYSETPOS"]:
        raise Invalid("BYSETPOS has nothing to pick from; add a part such as BYDAY=MO,TU,WE,TH,FR")


def _numbers(name: str, text: str) -> Numbers:
    (lowest, highest), numbers = _RANGES[name], set()
    for term in map(str.strip, text.split(",")):
        number = int(term) if re.fullmatch("[+-]?[0-9]{1,9}", term) else None
        if number is None or not lowest <= number <= highest or (number == 0 and lowest < 0):
            allowed = f"1 to {highest}, or -1 to {lowest} from the end" if lowest < 0 else f"{lowest} to {highest:,}"
            otherwise = ", or UNTIL" if name == "COUNT" else ""
            raise Invalid(f"{name}: {quoted(term)} is not allowed; use {allowed}{otherwise}")
        numbers.add(number)
    if len(numbers) > 1 and name in ("INTERVAL", "COUNT", "BYSECOND"):
        raise Invalid(f"{name} has several values; give one")
    return tuple(sorted(numbers))


def _weekday(term: str, parts: dict[str, str]) -> Weekday:
    if not (match := _WEEKDAY.fullmatch(term)):
        raise Invalid(f"BYDAY: {quoted(term)} is not a weekday; use {listed(WEEKDAYS)}, or the like of 2TU and -1FR")
    if match[1] is None:
        return Weekday(WEEKDAYS.index(match[2]))
    if parts["FREQ"] not in ("MONTHLY", "YEARLY") or "BYWEEKNO" in parts:
        raise Invalid(f"BYDAY: {quoted(term)} counts in a month or a year; use MONTHLY or YEARLY, without BYWEEKNO")
    most = 5 if parts["FREQ"] == "MONTHLY" or "BYMONTH" in parts else 53
    if not 1 <= abs(int(match[1])) <= most:
        raise Invalid(f"BYDAY: {quoted(term)} never comes; count from 1 to {most}, or -1 to -{most} from the end")
    return Weekday(WEEKDAYS.index(match[2]), int(match[1]))
