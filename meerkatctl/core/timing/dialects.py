"""Says what to write for an expression from Quartz, Spring, EventBridge, Jenkins or Dkron."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import durations, regex
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE
from meerkatctl.core.values.text import listed

WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_ENDS = (("0", "59"), ("0", "23"), ("1", "31"), ("1", "12"), ("SUN", "SAT"))
_HASHED = regex.lazy(r"H(?:\((\d{1,2})-(\d{1,2})\))?(?:/(\d{1,2}))?")
# For each field: the length of its unit, and the values over which Jenkins spreads an H.
_SPREADS = ((MINUTE, 0, 59), (HOUR, 0, 23), (DAY, 1, 28), (0, 1, 12), (DAY, 0, 6))
_ANY = ("*", "?")
_YEARS = regex.lazy(r"(19[7-9][0-9]|2[01][0-9][0-9])(?:-(2[01][0-9][0-9]))?(?:/([1-9][0-9]?))?")
_LAST_YEAR = 2200

_AsRRule = Callable[[list[str]], dict[str, str] | None]  # gives the parts of a recurrence rule, from five fields


class _Reading(NamedTuple):
    dialect: str
    fields: list[str]
    flags: str = ""
    second: int = 0
    years: range | None = None
    matches_either_day: bool = False

    @property
    def fits_cron(self) -> bool:
        """Whether its days and years are read as five fields here are, with a start and an end."""
        return (self.matches_either_day or _has_one_day_field(self.fields)) and not (self.years and self.years.step > 1)


def equivalent(expression: str, is_readable: Callable[[str], bool], as_rrule: _AsRRule) -> str | None:
    """Advice that is ready to paste. Where dialects read it differently, it has each reading."""
    zone = ""
    if prefixed := re.fullmatch(r"(?:CRON_)?TZ=([\w/+-]+)\s+(.*)", expression, re.ASCII):
        zone, expression = f" --timezone {prefixed[1]}", " ".join(prefixed[2].split())
        if is_readable(expression):
            return f"write --cron '{expression}'{zone}"
    if flag := _without_a_calendar(expression):
        return f"write {flag}"
    dialects: dict[str, list[str]] = {}
    for reading in _readings(expression.upper()):
        fields = [_unwrapped(text, place, is_readable) for place, text in enumerate(reading.fields)]
        plain = reading._replace(fields=["*" if text == "?" else text for text in fields])
        ways = [_as_cron(plain, zone)] if plain.fits_cron and is_readable(" ".join(plain.fields)) else []
        needs_more = not ways or plain.second or plain.years
        fits_rrule = _has_one_day_field(fields) or not plain.matches_either_day
        if needs_more and fits_rrule and (parts := as_rrule(plain.fields)):
            ways.insert(0, _as_recurrence(plain, parts) + zone)
        if ways:
            dialects.setdefault(" or ".join(ways), []).append(reading.dialect)
    if len(dialects) > 1:
        return "write " + ", or ".join(f"{flags} if it is from {listed(names)}" for flags, names in dialects.items())
    return next((f"write {flags}" for flags in dialects), None)


def rrule_flags(parts: dict[str, str], year: int | None = None) -> str:
    """The flags for a rule that names its days and times, so that any past midnight will do for its start."""
    start = f"{year}-01-01 --timezone UTC" if year else "2025-01-01T00:00:00Z"
    return f"--rrule '{';'.join(f'{name}={value}' for name, value in parts.items())}' --start-at {start}"


def _as_cron(reading: _Reading, zone: str) -> str:
    years = reading.years
    bounds = f" --start-at {years[0]}-01-01 --end-at '{years[-1]}-12-31 23:59' --timezone UTC" if years else ""
    caveat = f" (at second 0, not {reading.second})" if reading.second else ""
    return f"--cron '{' '.join(reading.fields)}'{reading.flags}{bounds}{zone}{caveat}"


def _as_recurrence(reading: _Reading, parts: dict[str, str]) -> str:
    years = reading.years
    if years and years.step > 1:
        every = {"BYMONTH": range(1, 13), "BYHOUR": range(24), "BYMINUTE": range(60)}
        whole = {name: ",".join(map(str, values)) for name, values in every.items() if name not in parts}
        days = {} if parts.keys() & {"BYDAY", "BYMONTHDAY"} else {"BYDAY": "MO,TU,WE,TH,FR,SA,SU"}
        parts |= {"FREQ": "YEARLY", "INTERVAL": str(years.step)} | whole | days
    parts |= {"BYSECOND": str(reading.second)} if reading.second else {}
    parts |= {"UNTIL": f"{years[-1]}1231"} if years and years.stop <= _LAST_YEAR else {}
    return rrule_flags(parts, years[0] if years else None) + reading.flags


def _without_a_calendar(expression: str) -> str | None:
    if period := re.fullmatch(r"@every\s+(.+)|rate\((.+)\)", expression, re.IGNORECASE):
        with suppress(Invalid):
            return f"--every {durations.spell(durations.parse(period[1] or period[2]))}"
    if seconds := re.fullmatch(r"[*0]/(\d{1,2})(?:\s+[*?]){5,6}", expression):
        return f"--every {seconds[1]}s, on a daemon whose min_every allows it"
    if moment := re.fullmatch(r"@at\s+([\d:TZ+-]+)|at\(([\d:T-]+)\)", expression, re.ASCII):
        return f"--at {moment[1]}" if moment[1] else f"--at {moment[2]} --timezone UTC"
    return None


def _readings(expression: str) -> Iterator[_Reading]:
    if expression == "@MINUTELY":
        yield _Reading("Dkron", ["*"] * 5)
    elif wrapped := re.fullmatch(r"CRON\((.*)\)", expression):
        if len(fields := wrapped[1].split()) == 6:
            yield from _with_a_year("EventBridge", fields[:5], fields[5])
    elif len(fields := expression.split()) == 5:
        if any(map(_HASHED.fullmatch, fields)):
            yield from _hashed(fields)
        else:
            yield _Reading("Quartz", fields, matches_either_day=True)
    elif len(fields) in (6, 7):
        yield from _with_seconds(fields)
        if len(fields) == 6 and (fields[5] == "*" or fields[5][:4].isdigit()):
            yield from _with_a_year("EventBridge", fields[:5], fields[5])


def _with_seconds(fields: list[str]) -> Iterator[_Reading]:
    second, rest, year = fields[0], fields[1:6], fields[6:]
    if not re.fullmatch("[0-5]?[0-9]", second):
        return
    readings = [*_with_a_year("Quartz", rest, year[0] if year else "*")] if year or "?" in rest else []
    if not year:
        dialect = "Spring or Dkron" if _has_one_day_field(rest) else "Spring"
        readings.append(_Reading(dialect, [*rest[:4], _weekdays_by_name(rest[4], sunday=0)]))
        if not _has_one_day_field(rest):
            readings.append(readings[-1]._replace(dialect="Dkron", matches_either_day=True))
    yield from (reading._replace(second=int(second)) for reading in readings)


def _with_a_year(dialect: str, fields: list[str], year: str) -> Iterator[_Reading]:
    """Reads five fields and a year as Quartz and EventBridge do. Both count Sunday as 1."""
    years = None
    if match := _YEARS.fullmatch(year):
        last = match[2] or (_LAST_YEAR if match[3] else match[1])
        years = range(int(match[1]), int(last) + 1, int(match[3] or 1))
    if (years or year in _ANY) and _has_one_day_field(fields):
        weekdays = "SAT" if fields[4] == "L" else _weekdays_by_name(fields[4], sunday=1)
        yield _Reading(dialect, [*fields[:4], weekdays], years=years)


def _hashed(fields: list[str]) -> Iterator[_Reading]:
    """Jenkins picks each job's own place in a range. Here the range's start and a jitter do that."""
    plain, spread = [], 0
    for text, (unit, lowest, highest) in zip(fields, _SPREADS, strict=True):
        if match := _HASHED.fullmatch(text):
            first, last = int(match[1] or lowest), int(match[2] or highest)
            span = f"{first}-{last}" if match[1] else "*"
            plain.append(f"{span}/{match[3]}" if match[3] else str(first))
            spread = max(spread, unit * (int(match[3]) if match[3] else last - first + 1))
        else:
            plain.append(text)
    if _has_one_day_field(plain):
        yield _Reading("Jenkins", plain, f" --jitter {durations.spell(spread)}" if spread else "")


def _has_one_day_field(fields: list[str]) -> bool:
    """Where both are given, some dialects want both to match, which only an rrule can say."""
    return fields[2] in _ANY or fields[4] in _ANY


def _weekdays_by_name(weekdays: str, sunday: int) -> str:
    """Numbers become names, apart from a step and the week after a #. An open step ends with the dialect's week."""
    open_step = re.sub(r"(?:^|(?<=,))(\w+)/", r"\1-7/", weekdays)

    def name(match: re.Match[str]) -> str:
        return WEEKDAYS[(int(match[0]) - sunday) % 7] if sunday <= int(match[0]) <= 7 else "none"

    return re.sub(r"(?<![/#0-9])[0-9]{1,2}", name, open_step).replace("SUN-SUN", "SUN-SAT")


def _unwrapped(text: str, place: int, is_readable: Callable[[str], bool]) -> str:
    """Splits each range that runs over the end of its field, as 22-2 or FRI-MON."""

    def fits(term: str) -> bool:
        return is_readable(" ".join(term if each == place else "*" for each in range(5)))

    terms = []
    for term in text.split(","):
        first, _, last = term.partition("-")
        wraps = last and not fits(term) and fits(f"{last}-{first}")
        terms.append(f"{first}-{_ENDS[place][1]},{_ENDS[place][0]}-{last}" if wraps else term)
    return ",".join(terms)
