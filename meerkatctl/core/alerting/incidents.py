"""An incident's life: it opens, is told, is told again if it has grown, and resolves."""

from typing import Literal, NamedTuple

from meerkatctl.core.alerting.alerts import Alert, Trouble
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.values.structs import Open, Wire

MAX_NAMED = 10


class Affected(Wire, kw_only=True):
    """A schedule in an incident."""

    id: str
    name: str
    detail: str


class Incident(Wire, kw_only=True):
    """What one alert has found on one destination. `count` is of schedules, and `schedules` names ten at most."""

    id: str
    alert: str
    kind: Open[Literal["undone", "silent", "route", "cluster", "test"]]
    state: Open[Literal["firing", "resolved"]]
    route: str | None = None
    since: int
    resolved_at: int | None = None
    count: int
    schedules: list[Affected]
    text: str


class Subject(NamedTuple):
    """An alert has one open incident at most for each of these. The cluster's destination is empty."""

    alert: str
    kind: Trouble
    destination: str


class Finding(NamedTuple):
    """What is wrong at this moment. An incident has grown when its `size` has."""

    schedules: int
    size: int
    facts: str = ""  # in words, where they are not about schedules


class Progress(NamedTuple):
    """How far an open incident has been told."""

    opened_at: int
    told_at: int | None = None
    told_size: int = 0


Move = Literal["forget", "resolve", "tell"]


def next_move(alert: Alert, progress: Progress, found: Finding | None, now: int) -> Move | None:
    if found is None:
        return "forget" if progress.told_at is None else "resolve"
    if progress.told_at is None:
        return "tell" if _has_passed(alert.gather, progress.opened_at, now) else None
    return "tell" if found.size > progress.told_size and _has_passed(alert.repeat, progress.told_at, now) else None


def _has_passed(wait: str, since: int, now: int) -> bool:
    """A clock that has been put back must not keep a message waiting."""
    return abs(now - since) >= parse_iso(wait)
