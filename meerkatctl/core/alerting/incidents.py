"""An incident's life: it opens, is told, is told again of news and as a reminder, and resolves."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from meerkatctl.core.alerting.alerts import Alert, Trouble
from meerkatctl.core.alerting.members import Reason
from meerkatctl.core.values.durations import HOUR, MINUTE, parse_iso
from meerkatctl.core.values.structs import Open, Wire

MAX_NAMED = 10
OVERDUE_AFTER, BACKLOG_AFTER = 5 * MINUTE, HOUR  # how long a turn may be owed: for no reason, and for any
OF_MEMBERS = ("undone", "silent", "stuck", "deleted")  # the other kinds are about a route, or the cluster
DOWNTIME = "(downtime)"  # the destination of the cluster's notice that no node could fire


class Affected(Wire, kw_only=True):
    """A schedule in an incident."""

    id: str
    name: str
    detail: str


class Incident(Wire, kw_only=True):
    """What one alert has found on one destination. `count` is of schedules, and `schedules` names ten at most.

    `new` counts those that this message is the first to tell of, and they are named first.
    A `notice` tells of something that is past. It is told once, and never resolved.
    """

    id: str
    alert: str
    kind: Open[Literal[Trouble, "test"]]
    state: Open[Literal["firing", "resolved", "notice"]]
    route: str | None = None
    since: int
    resolved_at: int | None = None
    reason: Open[Reason] | None = None
    acknowledged_by: str | None = None
    count: int
    new: int = 0
    flapping: int = 0
    schedules: list[Affected]
    text: str


class Subject(NamedTuple):
    """An alert has one open incident at most for each of these. The cluster's destination is empty."""

    alert: str
    kind: Trouble
    destination: str


class Finding(Struct):
    """How an incident stands at this moment."""

    count: int = 0  # of the schedules that are in it
    is_wrong: bool = False
    has_news: bool = False
    new: int = 0
    flapping: int = 0
    facts: str = ""  # in words, where they are not about schedules
    causes: list[str] = []  # of a kind that has no members. One that was not there before is news
    departures: dict[Reason, int] = {}


class Progress(Struct, omit_defaults=True):
    """How far an open incident has been told."""

    opened_at: int
    told_at: int | None = None
    news_at: int | None = None  # when the first thing came that has not been told
    causes: list[str] = []  # as its last message had them, if they have lasted
    acknowledged_by: str | None = None
    is_muted: bool = False
    gap: tuple[int, int] | None = None  # in which no node could fire


Move = Literal["forget", "resolve", "tell", "remind"]


def advanced(progress: Progress, found: Finding, now: int, *, is_muted: bool) -> Progress:
    """Takes in what is new. After a mute, news gathers anew, so that what a hold kept waiting has time to run."""
    news_at = None
    if found.has_news:
        news_at = now if progress.news_at is None or (progress.is_muted and not is_muted) else progress.news_at
    causes = [cause for cause in progress.causes if cause in found.causes]
    acknowledged_by = None if found.has_news and progress.news_at is None else progress.acknowledged_by
    return replace(progress, news_at=news_at, causes=causes, acknowledged_by=acknowledged_by, is_muted=is_muted)


def next_move(alert: Alert, progress: Progress, found: Finding, now: int) -> Move | None:
    if not found.is_wrong:
        return "forget" if progress.told_at is None else "resolve"
    if (moment := next_message_at(alert, progress, now)) is None or moment > now:
        return None
    return "remind" if progress.news_at is None else "tell"


def next_message_at(alert: Alert, progress: Progress, now: int) -> int | None:
    if progress.is_muted:
        return None
    if progress.news_at is not None:
        return max(_after(progress.news_at, alert.gather, now), _after(progress.told_at, alert.repeat, now))
    if parse_iso(alert.remind) and not progress.acknowledged_by:
        return _after(progress.told_at, alert.remind, now)
    return None


def is_a_notice(subject: Subject) -> bool:
    return subject.kind == "deleted" or subject.destination == DOWNTIME


def _after(moment: int | None, wait: str, now: int) -> int:
    """A clock that has been put back by more than the wait must not keep a message waiting."""
    return 0 if moment is None or moment - now >= parse_iso(wait) else moment + parse_iso(wait)
