"""An incident's members: which schedules are in it, why, and how each has left it."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values.durations import HOUR
from meerkatctl.core.values.moments import LATEST

# The least reassuring first. An incident is resolved for the first of these that any member has left for.
Reason = Literal["deleted", "unwatched", "dismissed", "recovered"]
FLAPS_WITHIN = HOUR
NO_NEWS = -1


class Sighting(NamedTuple):
    """A schedule that is in trouble. With `row`, it has left a turn undone there, and has succeeded since."""

    cause: str
    row: int = 0


class Member(Struct, gc=False):
    incident_id: str
    causes: str  # those that it has had in this incident, with commas between them, the present one last
    joined_at: int
    news: int  # the number of the incident's message that tells of it. It is untold while that is the next
    is_known: bool = False  # an earlier message has told of it
    stays_until: int = LATEST
    reason: Reason | None = None  # why it is in trouble no longer
    row: int = 0  # how long its history was then
    is_flapping: bool = False
    label: str | None = None  # the id and the name of a schedule that is deleted

    @property
    def cause(self) -> str:
        return self.causes.rpartition(",")[2]


class Exit(NamedTuple):
    """What has become of a member that is no longer sighted."""

    reason: Reason
    row: int = 0
    has_undone_turns: bool = False


def sighted(old: Member | None, sighting: Sighting, incident_id: str, news: int, now: int) -> Member | None:
    """The member that a schedule in trouble is now, or None if that is unchanged. `news` is the next message's."""
    is_in_it = old is not None and old.incident_id == incident_id
    if old and old.reason and sighting.row and sighting.row <= old.row:
        return None  # this turn was seen before
    if old and is_in_it and (old.reason is None or old.news == news or (old.is_flapping and old.stays_until > now)):
        causes = old.causes.split(",")
        new = replace(old, reason=None, stays_until=LATEST)
        if old.reason and old.news != news:
            new.joined_at = now  # or its last recovery would pass for the end of this trouble
        if not sighting.row:
            new.causes = ",".join([*(each for each in causes if each != sighting.cause), sighting.cause])
            if sighting.cause not in causes:
                new.news, new.is_known = news, old.is_known or old.news != news
    else:
        has_just_recovered = bool(old and old.reason == "recovered" and now < old.stays_until + FLAPS_WITHIN)
        is_known = is_in_it or has_just_recovered
        new = Member(incident_id, sighting.cause, now, news, is_known, is_flapping=has_just_recovered)
    if sighting.row:
        return departed(new, Exit("recovered", sighting.row, has_undone_turns=True), news, now)
    return None if new == old else new


def departed(old: Member, departure: Exit, news: int, now: int) -> Member | None:
    """The member once its trouble is over, or None if there is nothing to remember of it.

    A later success does not do an earlier turn's work, so a member that has left turns undone is told all the same.
    """
    is_untold = old.news == news and not departure.has_undone_turns
    if is_untold and not old.is_known:
        return None
    stays_until = now + FLAPS_WITHIN if old.is_flapping and departure.reason == "recovered" else now
    new = replace(old, reason=departure.reason, row=departure.row, stays_until=stays_until)
    return replace(new, news=NO_NEWS) if is_untold else new


def why_it_left(kind: str, schedule: Schedule, member: Member, *, still_has_trouble: bool) -> Reason:
    """For a schedule that the alert still matches. `still_has_trouble` says that it is only below the alert's bar."""
    status = schedule.status
    if kind == "silent":
        return "recovered" if (status.last_success_at or 0) >= member.joined_at else "unwatched"
    if kind == "stuck":
        is_moving = any(run.started_at < member.joined_at for run in schedule.runs)
        if is_moving or status.last_state == "done":
            return "recovered"
        return "dismissed" if status.last_state == "cancelled" else "unwatched"
    if status.trouble is None:
        return "recovered"
    return "unwatched" if still_has_trouble else "dismissed"
