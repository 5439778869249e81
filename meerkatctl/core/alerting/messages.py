"""What a message says, and what a channel answers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import get_args

from msgspec.structs import replace

from meerkatctl.core.alerting.incidents import OF_MEMBERS, Affected, Finding, Incident, Progress, Subject
from meerkatctl.core.alerting.members import Member, Reason
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.schedules.state import TROUBLE, Schedule
from meerkatctl.core.values import regex
from meerkatctl.core.values.durations import DAY, SECOND, parse_iso, roughly, spell
from meerkatctl.core.values.moments import rfc3339, to_datetime
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import counted, listed, one_line, shorten

# Chat services read these as mentions, links or formatting, and no one way of escaping works for all of them.
_LOOKALIKES = str.maketrans("@<>[]`*~|\\", "\uff20\u2039\u203a()'\u2217\u223c\u2223\u2216")
_EMPHASIS = regex.lazy(r"(?<![^\W_])_+|_+(?![^\W_])")

_ENDS = {  # by whether it is the cluster's
    (False, "recovered"): "calls to {} are succeeding again",
    (False, "dismissed"): "the turns on {} were released, paused or let go, and are not known to be done",
    (False, "deleted"): "{} or its schedules were deleted",
    (True, "recovered"): "the scheduler is well again",
    (True, "dismissed"): "someone has acknowledged it or held what was overdue, and it may not be mended",
}


class Undelivered(Wire, kw_only=True):
    """A message that its channel has not taken. `given_up` is after a day, or once its resolve has gone."""

    alert: str
    text: str
    since: int
    error: str
    given_up: bool = False


class Receipt(Wire, kw_only=True):
    """What a channel answered."""

    delivered: bool
    detail: str
    matches: int | None = None  # for a test: how many schedules the alert watches


def inert(text: str) -> str:
    """A user's or a service's text, fit to stand in a chat message or a mail."""
    return _EMPHASIS.sub(lambda match: "\u02cd" * len(match[0]), one_line(text).translate(_LOOKALIKES))


def just_opened(incident_id: str, subject: Subject, now: int) -> Incident:
    """How an incident is shown until its schedules have been looked at."""
    alert, kind, route = subject
    text = f"Something has just gone wrong on {route or 'the cluster'}. See: meerkatctl status"
    return Incident(
        id=incident_id, alert=alert, kind=kind, state="firing", since=now // SECOND, count=0, schedules=[], text=text
    )


def firing(
    incident_id: str, subject: Subject, found: Finding, named: Sequence[Affected], progress: Progress, now: int
) -> Incident:
    """The incident as it stands. Its text leads with what is new, once there has been a message."""
    alert, kind, route = subject
    who = _who(found.count, named, route)
    details = Counter(each.detail for each in named[: found.new or None]).most_common(1)
    cause, when = inert(found.facts or (details[0][0] if details else "")).rstrip("."), _moment(progress.opened_at, now)
    text, command = {
        "undone": (f"{who} undone turns since {when}", f"runs --undone --route {route}"),
        "silent": (f"{who} been silent since {when}", "schedule list --state silent"),
        "stuck": (f"{who} had a run stuck since {when}", f"schedule list --state running --route {route}"),
        "deleted": (f"{who} been deleted, although successes were expected", "schedule list --deleted"),
        "route": (f"Route {route} has held itself since {when}, so its turns wait", "status"),
        "backlog": (f"Turns on {route} have been waiting for over an hour", "status"),
        "cluster": (f"The scheduler is in trouble since {when}", "status"),
    }[kind]
    if progress.gap:
        text = f"No node could fire from {_moment(progress.gap[0], now)} to {_moment(progress.gap[1], now)}"
        command = f"report --since {rfc3339(progress.gap[0] // SECOND * SECOND)} --by route"
    flapping = f" {found.flapping:,} {'is' if found.flapping == 1 else 'are'} flapping." if found.flapping else ""
    return Incident(
        id=incident_id,
        alert=alert,
        kind=kind,
        state="firing",
        route=route if route and not progress.gap else None,
        since=progress.opened_at // SECOND,
        acknowledged_by=progress.acknowledged_by,
        count=found.count,
        new=found.new,
        flapping=found.flapping,
        schedules=list(named),
        text=f"{_news(found, named, progress)}{text}: {cause}.{flapping} See: meerkatctl {command}",
    )


def detail_of(kind: str, schedule: Schedule, member: Member, hold: Hold | None, now: int) -> str:
    """Why a schedule is in an incident. `hold` is the one that is in force on its route."""
    status = schedule.status
    if member.reason and member.reason != "recovered":
        return f"it has left the incident ({member.reason})"
    if kind == "undone" and member.reason:
        return ("turns were missed" if member.cause == "missed" else "a turn failed") + ", and a later one succeeded"
    if member.reason:
        return "it has recovered"
    if kind == "stuck":
        return f"open for {roughly(max(now - min((run.started_at for run in schedule.runs), default=now), SECOND))}"
    if kind == "undone":
        otherwise = "a turn is still being retried" if schedule.is_struggling else "turns were missed"
        return status.last_detail if status.last_detail and status.last_state in TROUBLE else otherwise
    cause = status.last_detail if status.failing_since else None
    if status.pause or hold:
        cause = f"paused by {status.pause.by}" if status.pause else f"its route is held by {hold and hold.by}"
    return f"no success in {spell(parse_iso(schedule.spec.expect_within or 'PT0S'))}" + (f" ({cause})" if cause else "")


def reminder(incident: Incident) -> Incident:
    return replace(incident, text=f"Still open: {incident.text} To hear no more: meerkatctl alert ack {incident.id}")


def notice(incident: Incident, now: int) -> Incident:
    return replace(incident, state="notice", resolved_at=now // SECOND)


def resolved(incident: Incident, departures: Mapping[Reason, int], now: int) -> Incident:
    """It says `recovered` only if nothing has left it for another reason."""
    reasons: list[Reason] = [reason for reason in get_args(Reason) if reason in departures] or ["unwatched"]
    if incident.kind in OF_MEMBERS and departures:
        each = (
            f"{counted(departures[it], 'schedule')} {_how_it_left(incident.kind, it, departures[it])}" for it in reasons
        )
        what = f"on {incident.route}, {listed(list(each), 'and')}"
    elif reasons[0] == "unwatched":
        what = "the alert no longer watches this, so it may still be wrong"
    else:
        what = _ENDS[incident.kind == "cluster", reasons[0]].format(incident.route)
    text = f"Resolved after {roughly(max(now - incident.since * SECOND, SECOND))} ({reasons[0]}): {what}."
    if incident.kind == "undone":  # a later success ends the incident, and does not do the earlier turn's work
        text += f" Any work that is left: meerkatctl runs --undone --route {incident.route}"
    count = sum(departures.values()) if incident.kind in OF_MEMBERS and departures else incident.count
    closed = replace(incident, state="resolved", resolved_at=now // SECOND, reason=reasons[0], text=text)
    return replace(closed, count=count, new=0, flapping=0)


def for_a_test(incident_id: str, alert: str, now: int) -> Incident:
    text = f"This is a test of the alert {alert}. Nothing is wrong."
    return Incident(
        id=incident_id, alert=alert, kind="test", state="firing", since=now // SECOND, count=0, schedules=[], text=text
    )


def title(incident: Incident) -> str:
    """It holds only ids, so it is safe as a mail's subject."""
    where = f" on {incident.route}" if incident.route else ""
    return f"meerkatctl {incident.alert}: {incident.kind}{where}, {incident.state}"


def _who(count: int, named: Sequence[Affected], route: str) -> str:
    if count == 1 and named:
        return f"{inert(named[0].name)} on {route} has"
    return f"{counted(count, 'schedule')} on {route} have"


def _news(found: Finding, named: Sequence[Affected], progress: Progress) -> str:
    if progress.told_at is None or not found.has_news:
        return ""
    if not found.new:
        return "Worse: "
    names = [inert(shorten(each.name, 40)) for each in named[: min(found.new, 3)]]
    others = [f"{found.new - len(names):,} more"] if found.new > len(names) else []
    return f"New: {listed([*names, *others], 'and')}. "


def _how_it_left(kind: str, reason: Reason, count: int) -> str:
    has, was = ("has", "was") if count == 1 else ("have", "were")
    return {
        "recovered": f"{has} since " + ("moved on" if kind == "stuck" else "succeeded"),
        "dismissed": f"{has} had the "
        + ("run cancelled" if kind == "stuck" else "turns dismissed, cancelled or swept"),
        "deleted": f"{was} deleted",
        "unwatched": f"{has} not succeeded, but "
        + ("no run is stuck" if kind == "stuck" else "this is no longer watched"),
    }[reason]


def _moment(moment: int, now: int) -> str:
    return f"{to_datetime(moment):{'%H:%M' if now - moment < DAY else '%Y-%m-%d %H:%M'}} UTC"
