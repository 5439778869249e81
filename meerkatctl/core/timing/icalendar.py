"""Reads an `rrule` as it is written: a bare rule, or the DTSTART, RRULE and EXDATE lines of iCalendar."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, tzinfo
from functools import lru_cache
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.timing import rrule
from meerkatctl.core.values import moments, regex, zones
from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.values.text import check_length, look_alike, quoted

_LONGEST = 8000
_MAX_EXCLUDED = 100
_BEFORE_A_LINE = regex.lazy(r"(?<!\s)\s++(?=(?:DTSTART|RRULE|EXDATE)[:;])", re.IGNORECASE)  # a text box joins them
_PROPERTY = regex.lazy(r"(?P<name>[A-Za-z-]+)(?P<parameters>;[^:]*)?:(?P<value>.*)")
_CRON = regex.lazy(r"@[a-z]+|[0-9*]\S*(\s+\S+){4,6}")


class Lines(NamedTuple):
    rule_text: str
    rule: rrule.RRule
    start: date | None  # like each of the next, a day or a time, with a zone or without
    excluded: frozenset[date]

    @property
    def timezone(self) -> str | None:
        """The zone that DTSTART names."""
        return str(self.start.tzinfo) if isinstance(self.start, datetime) and self.start.tzinfo else None


@lru_cache(maxsize=4096)
def read(text: str) -> Lines:
    if _CRON.fullmatch(check_length(text, _LONGEST).strip()):
        raise Invalid(f"{quoted(text)} is a cron expression; give it as cron (--cron)")
    try:
        return _read(text)
    except Invalid as refusal:
        raise Invalid(look_alike(text) or refusal.message) from None


def meaning(text: str) -> object:
    return read(text)[1:]


def settle(text: str, timezone: str | None, start_at: int | None) -> tuple[str, str, int | None]:
    """Moves DTSTART into the zone and the start, so that they can be edited as ever, and returns all three anew."""
    lines = read(text)
    if timezone and lines.timezone not in (None, timezone):
        raise Invalid(f"its DTSTART is in {lines.timezone}, and timezone is {timezone}; make them agree, or keep one")
    zone = zones.zone(timezone := timezone or lines.timezone or "UTC")
    start_at = start_at and start_at - start_at % SECOND
    if lines.start:
        if start_at not in (None, start := _moment_of_start(lines.start, zone)):
            both = f"its DTSTART is {moments.rfc3339(start)}, and startAt is {moments.rfc3339(start_at or 0)}"
            raise Invalid(f"{both}; make them agree, or keep one")
        start_at = start
    return _written(lines, zone), timezone, start_at


def _read(text: str) -> Lines:
    rules, starts, excluded = list[str](), list[date](), set[date]()
    for line in _unfolded(text):
        match = _PROPERTY.fullmatch(line)
        name = match["name"].upper() if match else "RRULE"
        if not match or name == "RRULE":
            rules.append(match["value"].strip() if match else line)
        elif name == "DTSTART":
            starts += _stamps(name, match["parameters"] or "", match["value"])
        elif name == "EXDATE":
            excluded.update(_stamps(name, match["parameters"] or "", match["value"]))
        else:
            raise Invalid(f"a line of {quoted(name)} is not supported; keep only DTSTART, RRULE and EXDATE")
    if not rules:
        raise Invalid("it has no RRULE; add one like RRULE:FREQ=DAILY, or use at for a single call")
    parsed = [rrule.parse(rule) for rule in rules]
    if len(rules) > 1 or len(starts) > 1:
        raise Invalid(f"it has several {'rules' if len(rules) > 1 else 'starts'}; make a schedule for each")
    if len(excluded) > _MAX_EXCLUDED:
        raise Invalid(f"it has {len(excluded):,} EXDATEs; at most {_MAX_EXCLUDED} are allowed")
    return Lines(rules[0], parsed[0], starts[0] if starts else None, frozenset(excluded))


def _unfolded(text: str) -> Iterator[str]:
    """A line that begins with a space goes on from the one before. A shell leaves `\\n` as two characters."""
    text = re.sub(r"\r\n?|(?:\\r)?\\n", "\n", text.removeprefix("\ufeff")).strip()
    text = re.sub(r"\n[ \t]", "", _BEFORE_A_LINE.sub("\n", text))
    return filter(None, map(str.strip, text.split("\n")))


def _stamps(name: str, parameters: str, values: str) -> Iterator[date]:
    named = re.search(r';\s*TZID\s*=\s*"?([^;"]*)', parameters, re.IGNORECASE)
    if not named and re.search("TZ", parameters, re.IGNORECASE):
        raise Invalid(f"{name}: {quoted(parameters)} names no zone; write it like ;TZID=Europe/Paris")
    zone = zones.zone(named[1].strip()) if named else None
    for value in values.upper().split(","):
        stamp = rrule.read_stamp(name, value.strip())
        if not 1970 <= stamp.year <= 2200:
            raise Invalid(f"{name}: {quoted(value)} is not between the years 1970 and 2200; correct its year")
        if zone and isinstance(stamp, datetime) and stamp.tzinfo:
            raise Invalid(f"{name}: {quoted(value)} is in UTC, and has a TZID too; take the Z away, or the TZID")
        if zone and name == "DTSTART" and not isinstance(stamp, datetime):
            stamp = datetime.combine(stamp, time())
        yield stamp.replace(tzinfo=zone) if zone and isinstance(stamp, datetime) else stamp


def _moment_of_start(start: date, zone: tzinfo) -> int:
    wall = start.replace(tzinfo=None) if isinstance(start, datetime) else datetime.combine(start, time())
    moment = moments.parse(wall.replace(tzinfo=zone).timestamp())
    if moments.to_datetime(moment, zone).replace(tzinfo=None) != wall:
        raise Invalid(f"its DTSTART does not exist in {zone}, as the clocks go forward then; start on another day")
    return moment


def _written(lines: Lines, zone: tzinfo) -> str:
    times = sorted(_local(each, zone) for each in lines.excluded if isinstance(each, datetime))
    days = sorted(f"{each:%Y%m%d}" for each in lines.excluded if not isinstance(each, datetime))
    excluded = [f"{name}:{','.join(each)}" for name, each in (("EXDATE", times), ("EXDATE;VALUE=DATE", days)) if each]
    rule = "".join(lines.rule_text.split())
    return "\n".join([f"RRULE:{rule}", *excluded]) if excluded else rule


def _local(stamp: datetime, zone: tzinfo) -> str:
    return f"{stamp.astimezone(zone) if stamp.tzinfo else stamp:%Y%m%dT%H%M%S}"
