"""Points in time, in milliseconds since the epoch."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import quoted

SKEW_TOLERANCE = 60_000  # how far ahead another node's clock may be

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_RFC_3339 = regex.lazy(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,12})?)?(?P<offset>Z|[+-]\d\d:?[0-5]\d)?", re.ASCII)
_EXAMPLE = "2030-01-31T09:00:00Z"


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(moment: int, zone: tzinfo | None = UTC) -> datetime:
    return (_EPOCH + moment * _MILLISECOND).astimezone(zone)


LATEST = from_datetime(datetime(2201, 1, 1, tzinfo=UTC)) - 1


def parse(value: str | float) -> int:
    """RFC 3339 text with its offset, or a number of epoch seconds."""
    moment = _parse_text(value) if isinstance(value, str) else value * 1000
    if not 0 <= moment <= LATEST:
        hint = "" if isinstance(value, str) else "; a number counts seconds, not milliseconds"
        raise Invalid(f"{quoted(str(value).removesuffix('.0'))} is not between the years 1970 and 2200{hint}")
    return round(moment)


def parse_optional(value: str | float | None) -> int | None:
    return None if value is None else parse(value)


def parse_to_come(value: str | float | None, now: int) -> int | None:
    """An optional end, which must be later than `now`."""
    moment = parse_optional(value)
    if moment is not None and moment <= now:
        raise Invalid("it is in the past; give a moment to come, or leave it out")
    return moment


def parse_text(text: str) -> int:
    """As `parse`, where a number can only arrive as text: a query or a flag."""
    return parse(float(text) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text) else text)


def parse_query(text: str) -> int:
    """Reads a moment from a URL's query, where an offset's + arrives as a space if nobody encoded it."""
    return parse_text(text[:11] + text[11:].replace(" ", "+"))


@lru_cache(maxsize=256)
def _parse_text(text: str) -> int:
    match = _RFC_3339.fullmatch(text.upper())
    if not match:
        raise Invalid(f"{quoted(text)} is not an RFC 3339 moment; write it like {_EXAMPLE}")
    if not match["offset"]:
        raise Invalid(f"{quoted(text)} has no offset; end it with Z for UTC, or with an offset such as +01:00")
    try:
        return from_datetime(datetime.fromisoformat(match[0]))
    except ValueError as error:
        raise Invalid(f"{quoted(text)} is not a real moment ({error}); write it like {_EXAMPLE}") from None


@lru_cache(maxsize=256)
def rfc3339(moment: int) -> str:
    precision = "milliseconds" if moment % 1000 else "seconds"
    return to_datetime(moment).isoformat(timespec=precision).replace("+00:00", "Z")


def seconds(moment: int | None) -> int | None:
    return None if moment is None else moment // 1000


def exact_seconds(moment: int | None) -> float | None:
    """Converts to epoch seconds with the fraction, so that a written moment survives read, edit and write."""
    return moment / 1000 if moment and moment % 1000 else seconds(moment)


def end_of_second(moment: int) -> int:
    """Extends a range's end through its whole second, since the API shows only whole seconds to copy it from."""
    return moment if moment % 1000 else moment + 999


def shows_clock_put_back(written_at: int, now: int) -> bool:
    return written_at > now + SKEW_TOLERANCE
