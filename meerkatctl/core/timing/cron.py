"""Reads a five-field cron expression into sets of numbers, refusing what crons disagree on."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.timing import dialects
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import check_length, counted, listed, quoted

WEEKDAYS = dialects.WEEKDAYS
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_TERM = regex.lazy(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d{1,9}))?", re.ASCII)
_EXTENSION = regex.lazy(r"[#?]|(?<![A-Z])(?:LW|[LWHR])(?![A-Z])")
_BUSINESS_DAY = regex.lazy(r"L|LW|(?P<day>\d{1,2})W", re.ASCII)
_BEFORE_THE_LAST = regex.lazy(r"L(?:-([12]?[0-9]|30))?")
_NTH_WEEKDAY = regex.lazy(r"(?P<weekday>[A-Z]{3}|\d+)(?:#(?P<nth>\w+)|L)", re.ASCII)
_LONGEST = 500
LAST = -1


class _Field(NamedTuple):
    name: str
    lowest: int
    highest: int
    size: int
    names: tuple[str, ...] = ()


_DAY = _Field("day of month", 1, 31, 31)
_WEEKDAY = _Field("day of week", 0, 7, 7, WEEKDAYS)
_FIELDS = (
    _Field("minute", 0, 59, 60),
    _Field("hour", 0, 23, 24),
    _DAY,
    _Field("month", 1, 12, 12, _MONTHS),
    _WEEKDAY,
)


class NthWeekday(NamedTuple):
    weekday: int  # from Sunday as 0
    nth: int  # from 1, or LAST


class Cron(NamedTuple):
    """Two spellings of one rule are equal. A day field that is `*` is None, and one without plain days is empty."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...] | None
    months: tuple[int, ...]
    weekdays: tuple[int, ...] | None
    follows_wall_clock: bool
    has_last_day: bool = False
    working_days: tuple[int, ...] = ()  # the one nearest each of these days, or the LAST
    nth_weekdays: tuple[NthWeekday, ...] = ()


@lru_cache(maxsize=4096)
def parse(expression: str) -> Cron:
    try:
        return _parse(expression)
    except Invalid as refusal:
        if re.search(r"\bFREQ=", expression, re.IGNORECASE):
            raise Invalid(f"{quoted(expression)} is a recurrence rule; give it as rrule (--rrule)") from None
        if len(expression) > _LONGEST:
            raise
        if advice := dialects.equivalent(expression.strip(), _is_readable, _as_rrule):
            raise Invalid(f"{refusal.message.partition('; ')[0]}; {advice}") from None
        raise


def to_match_both_days(texts: list[str]) -> str | None:
    """The flags of an rrule for five fields whose day and weekday must both match."""
    parts = _as_rrule([text.upper() for text in texts])
    return dialects.rrule_flags(parts) if parts else None


def _as_rrule(texts: list[str]) -> dict[str, str] | None:
    """The parts of the recurrence rule that five fields mean, if a day must match both of its fields."""
    from_the_end, plain_days = _split_terms(texts[2], _BEFORE_THE_LAST)
    try:
        rule = _parse(" ".join([*texts[:2], "*", *texts[3:]]))
        days = _expand(plain_days, _DAY)
    except Invalid:
        return None
    weekdays = [WEEKDAYS[day][:2] for day in rule.weekdays or ()]
    weekdays += (f"{nth}{WEEKDAYS[day][:2]}" for day, nth in rule.nth_weekdays)
    values: dict[str, Sequence[object]] = {
        "BYMONTH": rule.months if len(rule.months) < 12 else (),
        "BYMONTHDAY": [*days, *(-1 - int(match[1] or 0) for match in from_the_end)] if len(days) < 31 else (),
        "BYDAY": weekdays,
        "BYHOUR": rule.hours,
        "BYMINUTE": rule.minutes,
    }
    frequency = "MONTHLY" if values["BYMONTHDAY"] or rule.nth_weekdays else "DAILY"
    if frequency == "DAILY" and len(rule.hours) == 24:
        frequency, values["BYHOUR"] = "HOURLY", ()
        if len(rule.minutes) == 60:
            frequency, values["BYMINUTE"] = "MINUTELY", ()
    return {"FREQ": frequency} | {name: ",".join(map(str, each)) for name, each in values.items() if each}


def _is_readable(expression: str) -> bool:
    try:
        _parse(expression)
    except Invalid:
        return False
    return True


def _parse(expression: str) -> Cron:
    texts = fields_of(expression)
    business_days, plain_days = _split_terms(texts[2], _BUSINESS_DAY)
    nth_weekdays, plain_weekdays = _split_terms(texts[4], _NTH_WEEKDAY)
    minutes, hours, days, months, weekdays = map(_expand, [*texts[:2], plain_days, texts[3], plain_weekdays], _FIELDS)
    any_day, any_weekday = (text in ("*", "*/1") for text in (texts[2], texts[4]))
    if texts[2] != "*" and texts[4] != "*":
        _refuse_starred_day(texts[2], "1-31", texts)
        _refuse_starred_day(texts[4], "0-6", texts)

    longest = max(_LONGEST_MONTHS[month - 1] for month in months)
    working_days = {_value(match["day"], _DAY) if match["day"] else LAST for match in business_days if match[0] != "L"}
    has_last_day = any(match[0] == "L" for match in business_days)
    possible = has_last_day or any(day <= longest for day in (*days, *working_days))
    if any_weekday and not possible:
        raise Invalid(f"{quoted(expression)} names a date that never comes; choose a day that the month has")
    return Cron(
        minutes,
        hours,
        None if any_day or not possible else days if days and days[0] <= longest else (),
        months,
        None if any_weekday else weekdays,
        follows_wall_clock=texts[1].startswith("*"),
        has_last_day=has_last_day,
        working_days=tuple(sorted(working_days)),
        nth_weekdays=tuple(sorted(set(map(_nth_weekday, nth_weekdays)))),
    )


def fields_of(expression: str) -> list[str]:
    text = check_length(expression, _LONGEST).strip()
    if text.lower() == "@reboot":
        raise Invalid("@reboot is no moment on a calendar; use at for a single call")
    if text.startswith("@") and text.lower() not in _MACROS:
        raise Invalid(f"{quoted(text)} is not known; use {listed(_MACROS)}, or five fields")
    fields = _MACROS.get(text.lower(), text).upper().split()
    if len(fields) != len(_FIELDS):
        extra = " (seconds and years are not supported)" if len(fields) > len(_FIELDS) else ""
        raise Invalid(
            f"{quoted(text)} has {counted(len(fields), 'field')}{extra}; "
            "write five: minute, hour, day of month, month, day of week"
        )
    return [
        "*" if text == "?" and field in (_DAY, _WEEKDAY) else text for text, field in zip(fields, _FIELDS, strict=True)
    ]


def uneven_steps(expression: str) -> list[str]:
    """A warning for each `*/n` that is not a period, because its field starts over first."""
    warnings = []
    for text, field in zip(fields_of(expression), _FIELDS, strict=True):
        step = int(text[2:]) if re.fullmatch(r"\*/\d+", text) else 1
        if step > 1 and (field.size % step or field is _DAY):
            warnings.append(
                f"{text} in the {field.name} field starts over when the field does, so the gaps are not all {step}; "
                "use every for a fixed period"
            )
    return warnings


def _refuse_starred_day(text: str, whole_range: str, texts: list[str]) -> None:
    if "*" in text:
        flags = to_match_both_days(texts)
        raise Invalid(
            f"{quoted(text)} beside a restricted other day field is read in two ways by different crons; "
            f"write {text.replace('*', whole_range)} to match either day field"
            + (f", or {flags} to match both" if flags else "")
        )


def _split_terms(text: str, pattern: re.Pattern[str]) -> tuple[list[re.Match[str]], str | None]:
    """The terms of a field that match, and the rest of it, if there is any."""
    matches = [match for term in text.split(",") if (match := pattern.fullmatch(term))]
    others = [term for term in text.split(",") if not pattern.fullmatch(term)]
    return matches, ",".join(others) if others else None


def _nth_weekday(match: re.Match[str]) -> NthWeekday:
    nth = match["nth"] or "L"
    if match["weekday"].isdigit():
        number = int(match["weekday"][:9])
        raise Invalid(
            f"{quoted(match[0])} gives its weekday as a number, and crons count weekdays differently; write "
            f"{WEEKDAYS[number % 7]}#{nth} if Sunday is 0, or {WEEKDAYS[(number - 1) % 7]}#{nth} if it is 1 (Quartz)"
        )
    if nth not in ("1", "2", "3", "4", "5", "L"):
        raise Invalid(f"{quoted(match[0])} names no week of a month; after # write 1 to 5, or L for the last")
    return NthWeekday(_value(match["weekday"], _WEEKDAY), LAST if nth == "L" else int(nth))


def _expand(text: str | None, field: _Field) -> tuple[int, ...]:
    if text is None:
        return ()
    if extension := _EXTENSION.search(text):
        raise Invalid(
            f"{quoted(extension[0])} is not supported like this in the {field.name} field; use numbers, names, *, "
            "lists, ranges and steps, or L, LW and 15W as the day, or TUE#2 and FRI#L as the weekday"
        )
    values = {value for term in text.split(",") for value in _expand_term(term, field)}
    return tuple(sorted({value % 7 for value in values} if field is _WEEKDAY else values))


def _expand_term(term: str, field: _Field) -> range:
    match = _TERM.fullmatch(term)
    if not match:
        raise Invalid(f"{quoted(term)} in the {field.name} field cannot be read; write it like 5, 1-5, 1,3 or */2")
    step = int(match["step"] or 1)
    if not 1 <= step <= field.size:
        raise Invalid(
            f"the step in {quoted(term)} does not fit the {field.name} field, which allows 1 to {field.size}; "
            "use every for a longer period"
        )
    if not match["first"]:
        return range(field.lowest, field.lowest + field.size, step)
    first = _value(match["first"], field)
    last = _value(match["last"], field) if match["last"] else field.highest if match["step"] else first
    if field is _WEEKDAY and last == 0 < first:
        last = 7
    if last < first:
        raise Invalid(f"the range {quoted(term)} in the {field.name} field is reversed; split it in two with a comma")
    return range(first, last + 1, step)


def _value(text: str, field: _Field) -> int:
    if text in field.names:
        return field.names.index(text) + field.lowest
    if text.isascii() and text.isdigit() and field.lowest <= int(text) <= field.highest:
        return int(text)
    names = f" or {field.names[0]} to {field.names[-1]}" if field.names else ""
    raise Invalid(f"{quoted(text)} is not in the {field.name} field; use {field.lowest} to {field.highest}{names}")
