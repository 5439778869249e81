"""Moments as people type them: a date or a day's name, with a time on the clock of some zone."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import moments, regex
from meerkatctl.core.values.text import quoted

_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_LOCAL = regex.lazy(
    rf"(?P<day>\d{{4}}-\d\d-\d\d|{'|'.join(_DAYS)})(?:(?:T| +)(?P<time>\d?\d:\d\d(?::\d\d)?))?",
    re.IGNORECASE | re.ASCII,
)


def is_local(text: str) -> bool:
    return _LOCAL.fullmatch(text) is not None


def parse(text: str, zone: tzinfo | None, now: int) -> int:
    """Reads a local time in `zone` (None is the machine's), or else RFC 3339. A day alone is its first moment."""
    if not (match := _LOCAL.fullmatch(text)):
        return moments.parse_text(text)
    try:
        if (days := _DAYS.get(match["day"].lower())) is not None:
            day = moments.to_datetime(now, zone).date() + timedelta(days=days)
        else:
            day = date.fromisoformat(match["day"])
        wall = datetime.combine(day, time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", match["time"] or "00:00")), zone)
        first, second = wall.timestamp(), wall.replace(fold=1).timestamp()
    except (ValueError, OverflowError) as error:
        raise Invalid(f"{quoted(text)} is not a real moment ({error}); write it like '2030-01-31 09:00'") from None
    if match["time"] and first != second:
        _refuse_a_change_of_clocks(text, zone, first, second)
    return moments.parse(first)


def _refuse_a_change_of_clocks(text: str, zone: tzinfo | None, first: float, second: float) -> None:
    early, late = (moments.to_datetime(int(each) * 1000, zone).isoformat() for each in sorted((first, second)))
    what = "comes twice, as the clocks go back" if first < second else "does not exist, as the clocks go forward"
    raise Invalid(f"{quoted(text)} {what} in {zone or 'this zone'}; write {early} or {late}")
