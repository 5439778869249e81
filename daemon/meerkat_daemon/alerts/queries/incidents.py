"""Incidents, open and resolved."""

import msgspec
from msgspec import Struct

from meerkat_daemon.db import marks
from meerkat_daemon.db.pages import Page, Paging, newest_first
from meerkat_daemon.db.tables import Condition, Incidents
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import IncidentsChanged
from meerkatctl.core.alerting.incidents import Incident, Progress, Subject

_VERSION = "incidents"


class StoredIncident(Struct):
    subject: Subject
    messages: int  # so far, which is the number of the next
    progress: Progress
    shown: Incident


def version(tx: Transaction) -> int:
    """It changes with every write of an incident or its members."""
    return marks.get(tx, _VERSION) or 0


def lock(tx: Transaction, seen: int | None = None) -> bool:
    """Makes writers take turns, and counts this write. False if there has been another since the version `seen`."""
    tx.advisory_lock("incidents")
    if seen not in (None, current := version(tx)):
        return False
    marks.put(tx, _VERSION, current + 1)
    return True


def all_open(tx: Transaction) -> dict[Subject, StoredIncident]:
    return {each.subject: each for each in _where(tx, Incidents.resolved_at.is_null())}


def open_subjects(tx: Transaction) -> set[Subject]:
    query = Incidents.select(Incidents.alert, Incidents.kind, Incidents.destination)
    return {Subject(*row) for row in tx.rows(query.where(Incidents.resolved_at.is_null()))}


def by_id(tx: Transaction, incident_id: str, visible: Condition) -> StoredIncident | None:
    return next(iter(_where(tx, (Incidents.id == incident_id) & visible)), None)


def destinations(tx: Transaction) -> list[str]:
    return [each for (each,) in tx.rows(Incidents.select(Incidents.destination).distinct())]


def on_or_of(destinations: list[str], alerts: list[str]) -> Condition:
    return Incidents.destination.in_(destinations) | Incidents.alert.in_(alerts)


def put(tx: Transaction, incident: StoredIncident, resolved_at: int | None = None) -> None:
    shown, progress = incident.shown, as_json(incident.progress)
    values = {"id": shown.id, "messages": incident.messages, "progress": progress, "data": as_json(shown)}
    if not tx.run(Incidents.update(resolved_at=resolved_at, **values).where(_is_open(incident.subject))):
        tx.run(Incidents.insert(**incident.subject._asdict(), **values))
    _announce(tx)


def forget(tx: Transaction, subject: Subject) -> None:
    tx.run(Incidents.delete().where(_is_open(subject)))
    _announce(tx)


def page(tx: Transaction, paging: Paging, visible: Condition, *, with_resolved: bool) -> Page[Incident]:
    query = Incidents.select(Incidents.key, Incidents.data).where(visible)
    if not with_resolved:
        query = query.where(Incidents.resolved_at.is_null())
    return newest_first(tx, query, paging, lambda _, data: decode(data))


def decode(data: str) -> Incident:
    try:
        return msgspec.json.decode(data, type=Incident)
    except msgspec.DecodeError:
        text = "An incident's record is damaged. See: meerkatctl status"
        return Incident(id="", alert="", kind="cluster", state="firing", since=0, count=0, schedules=[], text=text)


def _where(tx: Transaction, condition: Condition) -> list[StoredIncident]:
    columns = Incidents.alert, Incidents.kind, Incidents.destination, Incidents.id, Incidents.messages
    found = []
    for alert, kind, destination, own_id, messages, progress, data in tx.rows(
        Incidents.select(*columns, Incidents.progress, Incidents.data).where(condition)
    ):
        shown = msgspec.structs.replace(decode(data), id=own_id)
        found.append(StoredIncident(Subject(alert, kind, destination), messages, _read_progress(progress), shown))
    return found


def _read_progress(stored: str) -> Progress:
    """A damaged one is taken as told long ago, so that it is told again or resolved."""
    try:
        return msgspec.json.decode(stored, type=Progress)
    except msgspec.DecodeError:
        return Progress(opened_at=0, told_at=0)


def _is_open(subject: Subject) -> Condition:
    alert, kind, destination = subject
    is_its_own = (Incidents.alert == alert) & (Incidents.kind == kind) & (Incidents.destination == destination)
    return is_its_own & Incidents.resolved_at.is_null()


def _announce(tx: Transaction) -> None:
    if IncidentsChanged() not in tx.events:
        tx.events.append(IncidentsChanged())
