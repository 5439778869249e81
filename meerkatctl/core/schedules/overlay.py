"""Lays some of a draft's fields over others: an entry over a manifest's defaults, or flags over a stored schedule."""

from contextlib import suppress
from typing import Any

import msgspec

from meerkatctl.core.errors import Invalid
from meerkatctl.core.timing import icalendar
from meerkatctl.core.values import decoding

Payload = dict[str, Any]

TIMINGS = ("every", "cron", "rrule", "at", "in")
_OF_A_CALENDAR = ("timezone", "jitter", "overlap", "holidays", "skipDates", "everyWeeks")
# What makes no sense beside each kind of timing, and so goes when the kind is given anew.
_LEFT_BEHIND = {
    "every": _OF_A_CALENDAR,
    "cron": (),
    "rrule": ("everyWeeks",),
    **dict.fromkeys(("at", "in"), (*_OF_A_CALENDAR, "startAt", "endAt", "cumulative")),
}


def payload_of(document: bytes | msgspec.Raw) -> Payload:
    """The body stays raw, so its key order and its numbers' digits are kept."""
    try:
        return {
            name: raw if name == "body" else msgspec.json.decode(raw)
            for name, raw in decoding.fields_of(document).items()
        }
    except msgspec.DecodeError as error:
        raise Invalid(f"a value cannot be read ({error}); correct it") from None


def overlay(under: Payload, over: Payload) -> Payload:
    """Headers, metadata and retry merge. Timing is replaced as a whole, and so are the roles and the destination."""
    dropped = {name for timing in TIMINGS if over.get(timing) for name in (*TIMINGS, *_LEFT_BEHIND[timing])}
    dropped |= _said_by_dtstart(over.get("rrule"))
    for together in ({"role", "roles"}, {"routeId", "target"}):
        dropped |= together if over.keys() & together else set()
    merged = {name: value for name, value in under.items() if name not in dropped} | over
    for table, fold in (("headers", str.lower), ("metadata", str), ("retry", str)):
        if isinstance(under.get(table), dict) and isinstance(over.get(table), dict):
            replaced = set(map(fold, over[table]))
            kept = {name: value for name, value in under[table].items() if fold(name) not in replaced}
            merged[table] = kept | over[table]
    return merged


def _said_by_dtstart(rrule: object) -> set[str]:
    with suppress(Invalid):  # the checks will refuse it
        if isinstance(rrule, str) and (lines := icalendar.read(rrule)).start:
            return {"startAt", "timezone"} if lines.timezone else {"startAt"}
    return set()
