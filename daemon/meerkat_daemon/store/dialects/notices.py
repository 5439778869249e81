"""A transaction's events as one Postgres notification. Nodes of 0.1.0 send and read the same keys."""

from collections.abc import Iterator, Sequence

import msgspec

from meerkat_daemon import events
from meerkat_daemon.events import Event, ScheduleRef

_MAX_NOTICE = 7900  # Postgres refuses 8,000 bytes
_STOPS_KEPT = 30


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


def encode(sender: str, happened: Sequence[Event]) -> str:
    notice = _Notice()
    for event in happened:
        _add(notice, event)
    text = msgspec.json.encode((sender, notice))
    if len(text) > _MAX_NOTICE:
        summary = _Notice(stopped=notice.stopped[:_STOPS_KEPT], abandoned=notice.abandoned, unknown=True)
        text = msgspec.json.encode((sender, summary))
    return text.decode()


def decode(text: str, own_sender: str) -> list[Event]:
    """Nothing for a node's own notice, since it has published those events itself."""
    try:
        sender, notice = msgspec.json.decode(text, type=tuple[str, _Notice])
    except msgspec.DecodeError:
        return [events.AnythingChanged()]
    return [] if sender == own_sender else list(_events_in(notice))


def _add(notice: _Notice, event: Event) -> None:
    match event:
        case events.SchedulesChanged(schedules):
            notice.changed += schedules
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
        case events.NodeLeft():
            notice.nodes = True
        case events.AnythingChanged():
            notice.unknown = True


def _events_in(notice: _Notice) -> Iterator[Event]:
    if notice.changed:
        yield events.SchedulesChanged(notice.changed)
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
    if notice.nodes:
        yield events.NodeLeft()
    if notice.unknown:
        yield events.AnythingChanged()
