"""Reads a five-field cron expression into sets of numbers, refusing what crons disagree on."""

import re
from functools import lru_cache
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import check_length, counted, listed, quoted

WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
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
_TERM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d{1,9}))?", re.ASCII)
_EXTENSION = re.compile(r"[#?]|(?<![A-Z])(?:LW|[LWHR])(?![A-Z])")


class _Field(NamedTuple):
    name: str
    lowest: int
    highest: int
    size: int
    names: tuple[str, ...] = ()


_WEEKDAY = _Field("day of week", 0, 7, 7, WEEKDAYS)
_FIELDS = (
    _Field("minute", 0, 59, 60),
    _Field("hour", 0, 23, 24),
    _Field("day of month", 1, 31, 31),
    _Field("month", 1, 12, 12, _MONTHS),
    _WEEKDAY,
)


class Cron(NamedTuple):
    """Two spellings of one rule are equal. A day field that is `*` is None."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...] | None
    months: tuple[int, ...]
    weekdays: tuple[int, ...] | None
    follows_wall_clock: bool


@lru_cache(maxsize=4096)
def parse(expression: str) -> Cron:
    texts = fields_of(expression)
    minutes, hours, days, months, weekdays = map(_expand, texts, _FIELDS)
    any_day, any_weekday = (text in ("*", "*/1") for text in (texts[2], texts[4]))
    if texts[2] != "*" and texts[4] != "*":
        _refuse_starred_day(texts[2], "1-31")
        _refuse_starred_day(texts[4], "0-6")
    possible = days[0] <= max(_LONGEST_MONTHS[month - 1] for month in months)
    if any_weekday and not possible:
        raise Invalid(f"{quoted(expression)} names a date that never comes; choose a day that the month has")
    return Cron(
        minutes,
        hours,
        None if any_day or not possible else days,
        months,
        None if any_weekday else weekdays,
        follows_wall_clock=texts[1].startswith("*"),
    )


def fields_of(expression: str) -> list[str]:
    text = check_length(expression, 500).strip()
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
    return fields


def uneven_steps(expression: str) -> list[str]:
    """A warning for each `*/n` that is not a period, because its field starts over first."""
    warnings = []
    for text, field in zip(fields_of(expression), _FIELDS, strict=True):
        step = int(text[2:]) if re.fullmatch(r"\*/\d+", text) else 1
        if step > 1 and (field.size % step or field.name == "day of month"):
            warnings.append(
                f"{text} in the {field.name} field starts over when the field does, so the gaps are not all {step}; "
                "use every for a fixed period"
            )
    return warnings


def _refuse_starred_day(text: str, whole_range: str) -> None:
    if "*" in text:
        raise Invalid(
            f"{quoted(text)} beside a restricted other day field is read in two ways by different crons; "
            f"write {text.replace('*', whole_range)} to match either day field"
        )


def _expand(text: str, field: _Field) -> tuple[int, ...]:
    if extension := _EXTENSION.search(text):
        raise Invalid(
            f"{quoted(extension[0])} in the {field.name} field is not supported; "
            "use numbers, names, *, lists, ranges and steps"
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
    if text.isdigit() and field.lowest <= int(text) <= field.highest:
        return int(text)
    names = f" or {field.names[0]} to {field.names[-1]}" if field.names else ""
    raise Invalid(f"{quoted(text)} is not in the {field.name} field; use {field.lowest} to {field.highest}{names}")
