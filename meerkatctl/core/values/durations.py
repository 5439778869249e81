"""Lengths of time, in milliseconds."""

import re
from functools import lru_cache

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import quoted

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MAX_DURATION = 3653 * DAY  # ten years, with their leap days

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_NUMBER = r"[0-9]{1,15}(?:[.,][0-9]{1,9})?"
_PART = {unit: f"(?:(?P<{unit}>{_NUMBER}){unit})?" for unit in _UNITS}
_ISO = regex.lazy("P(?=.){w}{d}(?:T(?=.){h}{m}{s})?".format(**_PART), re.IGNORECASE | re.ASCII)
_SHORT = regex.lazy("(?=.){w}{d}{h}{m}{s}{ms}".format(**_PART))
_WORDS = regex.lazy(
    r"(?<![a-z])(?:(?P<ms>milliseconds?)|(?P<s>sec(?:ond)?s?)|(?P<m>min(?:ute)?s?)|(?P<h>(?:hour|hr)s?)|(?P<d>days?)"
    r"|(?P<w>weeks?))(?![a-z])",
    re.IGNORECASE | re.ASCII,
)
_MONTHS_OR_YEARS = regex.lazy(r"P[^T]*[YM]", re.IGNORECASE)


@lru_cache(maxsize=1024)
def parse_iso(text: str) -> int:
    if match := _ISO.fullmatch(text):
        return _length(match)
    if _MONTHS_OR_YEARS.match(text):
        raise Invalid(f"{quoted(text)} counts months or years, whose length varies; use cron, or days such as P30D")
    example = to_iso(text) if _SHORT.fullmatch(text) else "PT30S, PT90M or P1D"
    raise Invalid(f"{quoted(text)} is not an ISO 8601 duration; write {example}")


def parse(text: str) -> int:
    """A duration as people type it: `90m`, `1h30m`, `2 hours`, `500ms`, or ISO 8601."""
    if text[:1] in ("P", "p"):
        return parse_iso(text)
    if match := _SHORT.fullmatch("".join(_WORDS.sub(lambda word: word.lastgroup or "", text).split())):
        return _length(match)
    if re.search("month|year", text, re.IGNORECASE):
        raise Invalid(f"{quoted(text)} counts months or years, whose length varies; use cron, or days such as 30d")
    raise Invalid(f"{quoted(text)} is not a duration; write it with units, such as 30s, 90m, 1h30m, 2d or PT1H")


def check_wait(text: str) -> str:
    if parse_iso(text) < SECOND:
        raise Invalid(f"{quoted(text)} is too short; give at least PT1S")
    return text


def whole_seconds(text: str) -> int:
    """A typed duration, or a bare number of seconds. It is rounded up, since 0 often means no limit."""
    return int(text) if re.fullmatch(r"[0-9]{1,15}", text) else -(-parse(text) // SECOND)


def to_iso(text: str) -> str:
    """A typed duration in ISO 8601. ISO text is kept as written."""
    length = parse(text)
    if text[:1] in ("P", "p"):
        return text
    days, rest = divmod(length, DAY)
    return "P" + (f"{days}D" if days else "") + (f"T{_spell(rest).upper()}" if rest or not days else "")


def spell(length: int) -> str:
    """Writes a length exactly, such as `1h30m`, so that `parse` reads it back."""
    days, rest = divmod(length, DAY)
    return (f"{days}d" if days else "") + (_spell(rest) if rest or not days else "")


def roughly(length: int) -> str:
    """The two largest units of a length, for people. It keeps two significant figures."""
    if length < SECOND:
        return f"{length}ms"
    unit = HOUR if length >= DAY else MINUTE if length >= HOUR else SECOND if length >= 10 * SECOND else 100
    return spell(round(length / unit) * unit)


def _spell(length: int) -> str:
    hours, minutes, seconds = length // HOUR, length % HOUR // MINUTE, length % MINUTE / SECOND
    parts = [f"{amount:g}{unit}" for amount, unit in ((hours, "h"), (minutes, "m"), (seconds, "s")) if amount]
    return "".join(parts) or "0s"


def _length(match: re.Match[str]) -> int:
    amounts = ((unit, amount) for unit, amount in match.groupdict().items() if amount)
    length = round(sum(float(amount.replace(",", ".")) * _UNITS[unit] for unit, amount in amounts))
    if length > MAX_DURATION:
        raise Invalid(f"{quoted(match.string)} is longer than ten years; use a shorter duration")
    return length
