"""A mute: a time in which alerts page nobody. What is still wrong afterwards is told then."""

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.values import decoding, moments
from meerkatctl.core.values.durations import DAY
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import check_note

LONGEST_MUTE = 30 * DAY


class MuteRequest(Wire, kw_only=True):
    """Without `alert` it is for every alert, and without `route` for all that they watch."""

    until: str | float
    alert: str | None = None
    route: str | None = None
    note: str | None = None


class Mute(Wire, kw_only=True):
    """`until` is in epoch seconds, and `by` is a token's name."""

    until: int
    by: str
    alert: str | None = None
    route: str | None = None
    note: str | None = None

    def covers(self, alert: str, destination: str) -> bool:
        """Whether it keeps this alert quiet about this route or target."""
        return self.alert in (None, alert) and self.route in (None, destination, route_label(destination))


def is_in_force(mute: Mute, now: int) -> bool:
    return mute.until * 1000 > now


def key_of(alert: str | None, route: str | None) -> str:
    """A mute replaces an earlier one of the same alert and route."""
    return f"{alert or '*'} {route or '*'}"


def read_mute(data: bytes, actor: str, now: int) -> Mute:
    request = decoding.read(data, MuteRequest, dict.fromkeys(("alert", "route", "note"), check_note))
    with about("until"):
        until = moments.parse(request.until)
        if not now < until <= now + LONGEST_MUTE:
            raise Invalid("give a moment within the next 30 days; to be rid of an alert for good, remove it")
    return Mute(until=-(-until // 1000), by=actor, alert=request.alert, route=request.route, note=request.note)
