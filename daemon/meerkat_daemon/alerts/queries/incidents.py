"""Incidents, open and resolved."""

from typing import NamedTuple

import msgspec
from peewee import fn

from meerkat_daemon.db.pages import Page, Paging, newest_first
from meerkat_daemon.db.tables import Incidents
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import IncidentsChanged
from meerkatctl.core.alerting.incidents import Incident, Progress, Subject


class OpenIncident(NamedTuple):
    progress: Progress
    size: int
    shown: Incident


class Snapshot(NamedTuple):
    """Two are equal only if no incident has opened, moved or ended in between."""

    open: dict[Subject, OpenIncident]
    last_key: int | None


def snapshot(tx: Transaction) -> Snapshot:
    columns = (
        Incidents.alert,
        Incidents.kind,
        Incidents.destination,
        Incidents.opened_at,
        Incidents.told_at,
        Incidents.told_size,
        Incidents.size,
    )
    found = {}
    for alert, kind, destination, opened_at, told_at, told_size, size, data in tx.rows(
        Incidents.select(*columns, Incidents.data).where(Incidents.resolved_at.is_null())
    ):
        found[Subject(alert, kind, destination)] = OpenIncident(
            Progress(opened_at, told_at, told_size), size, decode(data)
        )
    return Snapshot(found, tx.value(Incidents.select(fn.MAX(Incidents.key))))


def lock(tx: Transaction) -> None:
    tx.advisory_lock("incidents")


def put(tx: Transaction, subject: Subject, incident: OpenIncident, resolved_at: int | None = None) -> None:
    values = incident.progress._asdict() | {"size": incident.size, "data": as_json(incident.shown)}
    if not tx.run(Incidents.update(resolved_at=resolved_at, **values).where(*_is_open(subject))):
        tx.run(Incidents.insert(**subject._asdict(), **values))
    tx.events.append(IncidentsChanged())


def forget(tx: Transaction, subject: Subject) -> None:
    tx.run(Incidents.delete().where(*_is_open(subject)))
    tx.events.append(IncidentsChanged())


def page(tx: Transaction, paging: Paging, *, with_resolved: bool) -> Page[Incident]:
    query = Incidents.select(Incidents.key, Incidents.data)
    if not with_resolved:
        query = query.where(Incidents.resolved_at.is_null())
    return newest_first(tx, query, paging, lambda _, data: decode(data))


def decode(data: str) -> Incident:
    try:
        return msgspec.json.decode(data, type=Incident)
    except msgspec.DecodeError:
        text = "An incident's record is damaged. See: meerkatctl status"
        return Incident(id="", alert="", kind="cluster", state="firing", since=0, count=0, schedules=[], text=text)


def _is_open(subject: Subject) -> tuple[object, ...]:
    alert, kind, destination = subject
    return (
        Incidents.alert == alert,
        Incidents.kind == kind,
        Incidents.destination == destination,
        Incidents.resolved_at.is_null(),
    )
