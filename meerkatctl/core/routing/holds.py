"""A hold: a time in which a route admits no call, so that its turns wait."""

from msgspec import field

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.values import decoding, moments
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import check_note


class HoldRequest(Wire, kw_only=True):
    start: str | float | None = field(default=None, name="from")
    until: str | float | None = None
    note: str | None = None


class Hold(Wire, kw_only=True):
    """A route's hold. `by` is a token's name, `breaker` or `Retry-After`.

    Times are epoch seconds, and JSON calls `start` `from`.
    """

    start: int | float = field(name="from")
    until: int | float | None = None
    note: str | None = None
    by: str


def starts_at(hold: Hold) -> int:
    return round(hold.start * 1000)


def ends_at(hold: Hold) -> int:
    return moments.LATEST if hold.until is None else round(hold.until * 1000)


def is_in_force(hold: Hold, now: int) -> bool:
    return starts_at(hold) <= now < ends_at(hold)


def read_hold(data: bytes, actor: str, now: int) -> Hold:
    request = decoding.read(data, HoldRequest, {"note": check_note})
    with about("from"):
        # Rounded down, so that a node whose clock is a little behind holds at once too.
        start = now // 1000 * 1000 if request.start is None else moments.parse(request.start)
    with about("until"):
        until = moments.parse_optional(request.until)
        if until is not None and until <= max(start, now):
            when = "in the past" if until <= now else "not after from"
            raise Invalid(f"it is {when}; give a later moment, or leave it out")
    return Hold(
        start=moments.exact_seconds(start) or 0, until=moments.exact_seconds(until), note=request.note or None, by=actor
    )
