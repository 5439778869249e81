"""A transaction's events as Postgres notifications. Nodes of 0.1.0 send and read the same keys, up to `unknown`."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import msgspec

from meerkat_daemon import events
from meerkat_daemon.events import Event, ScheduleRef, WorkOwed

T = TypeVar("T")

_MAX_NOTICE = 7900  # Postgres refuses 8,000 bytes
_ITEMS_A_NOTICE = 40  # of up to 160 bytes each


class _Notice(msgspec.Struct, omit_defaults=True):
    changed: list[ScheduleRef] = []
    deleted: list[ScheduleRef] = []
    abandoned: list[str] = []
    taken: list[str] = []
    stopped: list[tuple[str, str | None]] = []  # a session, and its run that has ended or None for itself
    sessions: bool = False
    config: bool = False
    nodes: bool = False
    unknown: bool = False
    by_scheduler: bool = False
    batches: bool = False
    incidents: bool = False
    owed: list[WorkOwed] | None = None  # 0.1.0 does not say


def encode(sender: str, happened: Sequence[Event]) -> list[str]:
    notice = _Notice(owed=[])
    for event in happened:
        _add(notice, event)
    if len(text := msgspec.json.encode((sender, notice))) <= _MAX_NOTICE:
        return [text.decode()]
    return [msgspec.json.encode((sender, each)).decode() for each in _in_short(notice)]


def _in_short(notice: _Notice) -> Iterator[_Notice]:
    """A scheduler's steps are many, so the others are told exactly what those leave owed, and need not look."""
    yield _Notice(config=notice.config, abandoned=notice.abandoned, unknown=True, by_scheduler=notice.by_scheduler)
    yield from (_Notice(taken=part) for part in _in_parts(notice.taken))
    yield from (_Notice(stopped=part) for part in _in_parts(notice.stopped))
    for owed in notice.owed or () if notice.by_scheduler else ():
        for pairs in _in_parts(list(owed.due_at.items())) or [[]]:
            yield _Notice(owed=[WorkOwed(dict(pairs), owed.resume_at, owed.lease_until)])


def _in_parts(items: list[T]) -> list[list[T]]:
    return [items[start : start + _ITEMS_A_NOTICE] for start in range(0, len(items), _ITEMS_A_NOTICE)]


def decode(text: str, own_sender: str) -> list[Event]:
    """Nothing for a node's own notice, since it has published those events itself."""
    try:
        sender, notice = msgspec.json.decode(text, type=tuple[str, _Notice])
    except msgspec.DecodeError:
        return [events.AnythingChanged()]
    return [] if sender == own_sender else list(_events_in(notice))


def _add(notice: _Notice, event: Event) -> None:
    match event:
        case events.SchedulesChanged(schedules, by_scheduler):
            notice.changed += schedules
            notice.by_scheduler = by_scheduler
        case events.WorkOwed():
            notice.owed = [*(notice.owed or ()), event]
        case events.SchedulesDeleted(schedules):
            notice.deleted += schedules
        case events.RunsCancelled(run_ids):
            notice.abandoned += run_ids
        case events.RunAcknowledged(run_id):
            notice.taken.append(run_id)
        case events.SessionRunEnded(session, run_id):
            notice.stopped.append((session, run_id))
        case events.SessionEnded(session):
            notice.stopped.append((session, None))
        case events.SessionsChanged():
            notice.sessions = True
        case events.ConfigurationChanged():
            notice.config = True
        case events.BatchesChanged():
            notice.batches = True
        case events.IncidentsChanged():
            notice.incidents = True
        case events.NodeLeft():
            notice.nodes = True
        case events.AnythingChanged():
            notice.unknown = True


def _events_in(notice: _Notice) -> Iterator[Event]:
    if notice.changed:
        yield events.SchedulesChanged(notice.changed, notice.by_scheduler)
    if notice.owed is not None:
        yield from notice.owed
    elif notice.changed:
        yield WorkOwed({each.destination: 0 for each in notice.changed}, resume_at=0, lease_until=0)
    if notice.deleted:
        yield events.SchedulesDeleted(notice.deleted)
    if notice.abandoned:
        yield events.RunsCancelled(notice.abandoned)
    yield from map(events.RunAcknowledged, notice.taken)
    for session, run_id in notice.stopped:
        yield events.SessionRunEnded(session, run_id) if run_id else events.SessionEnded(session)
    if notice.sessions:
        yield events.SessionsChanged()
    if notice.config:
        yield events.ConfigurationChanged()
    if notice.batches:
        yield events.BatchesChanged()
    if notice.incidents:
        yield events.IncidentsChanged()
    if notice.nodes:
        yield events.NodeLeft()
    if notice.unknown:
        yield events.AnythingChanged(notice.by_scheduler)
