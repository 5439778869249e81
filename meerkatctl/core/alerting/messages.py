"""What a message says, and for how long it is tried."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from meerkatctl.core.alerting.incidents import Affected, Finding, Incident, Subject
from meerkatctl.core.values.durations import DAY, MINUTE, SECOND, roughly
from meerkatctl.core.values.moments import to_datetime
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import counted, one_line

TRIED_FOR = DAY
TIMEOUT = 10 * SECOND

# Chat services read these as mentions, links or formatting, and no one way of escaping works for all of them.
_LOOKALIKES = str.maketrans("@<>[]`*~|\\", "\uff20\u2039\u203a()'\u2217\u223c\u2223\u2216")
_EMPHASIS = re.compile(r"(?<![^\W_])_+|_+(?![^\W_])")


class Undelivered(Wire, kw_only=True):
    """A message that its channel has not taken. One that is `given_up` was tried for a day."""

    alert: str
    text: str
    since: int
    error: str
    given_up: bool = False


class Receipt(Wire, kw_only=True):
    """What a channel answered."""

    delivered: bool
    detail: str


def wait_after(attempts: int) -> int:
    return min(SECOND << min(attempts, 20), 5 * MINUTE)


def inert(text: str) -> str:
    """A user's or a service's text, fit to stand in a chat message or a mail."""
    return _EMPHASIS.sub(lambda match: "\u02cd" * len(match[0]), one_line(text).translate(_LOOKALIKES))


def firing(
    incident_id: str, subject: Subject, found: Finding, named: Sequence[Affected], since: int, now: int
) -> Incident:
    alert, kind, route = subject
    when = f"{to_datetime(since):{'%H:%M' if now - since < DAY else '%Y-%m-%d %H:%M'}} UTC"
    one = found.schedules == 1 and named
    who = f"{inert(named[0].name)} on {route} has" if one else f"{counted(found.schedules, 'schedule')} on {route} have"
    details = Counter(each.detail for each in named).most_common(1)
    cause = inert(found.facts or (details[0][0] if details else "")).rstrip(".")
    text = {
        "undone": f"{who} undone turns since {when}: {cause}. See: meerkatctl runs --undone --route {route}",
        "silent": f"{who} been silent since {when}: {cause}. See: meerkatctl schedule list --state silent",
        "route": f"Route {route} has held itself since {when}, so its turns wait: {cause}. See: meerkatctl status",
        "cluster": f"The scheduler is in trouble since {when}: {cause}. See: meerkatctl status",
    }[kind]
    return Incident(
        id=incident_id,
        alert=alert,
        kind=kind,
        state="firing",
        route=route or None,
        since=since // SECOND,
        count=found.schedules,
        schedules=list(named),
        text=text,
    )


def resolved(incident: Incident, now: int) -> Incident:
    what = {
        "undone": f"each schedule on {incident.route} has since succeeded, or is gone",
        "silent": f"no schedule on {incident.route} is silent any more",
        "route": f"route {incident.route} is taking calls again",
    }.get(incident.kind, "the scheduler is well again")
    lasted = roughly(max(now - incident.since * SECOND, SECOND))
    text = f"Resolved after {lasted}: {what}."
    if incident.kind == "undone":  # a later success ends the incident, and does not do the earlier turn's work
        text += f" Any work that is left: meerkatctl runs --undone --route {incident.route}"
    return replace(incident, state="resolved", resolved_at=now // SECOND, text=text)


def for_a_test(incident_id: str, alert: str, now: int) -> Incident:
    text = f"This is a test of the alert {alert}. Nothing is wrong."
    return Incident(
        id=incident_id, alert=alert, kind="test", state="firing", since=now // SECOND, count=0, schedules=[], text=text
    )


def title(incident: Incident) -> str:
    """It holds only ids, so it is safe as a mail's subject."""
    where = f" on {incident.route}" if incident.route else ""
    return f"meerkatctl {incident.alert}: {incident.kind}{where}, {incident.state}"
