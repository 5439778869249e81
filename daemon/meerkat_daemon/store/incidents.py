"""Incidents, open and resolved."""

from typing import NamedTuple

import msgspec
from peewee import fn

from meerkat_daemon.events import IncidentsChanged
from meerkat_daemon.store.tables import Incident as Table
from meerkat_daemon.store.transaction import Transaction, as_json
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
    columns = Table.alert, Table.kind, Table.destination, Table.opened_at, Table.told_at, Table.told_size, Table.size
    found = {}
    for alert, kind, destination, opened_at, told_at, told_size, size, data in tx.rows(
        Table.select(*columns, Table.data).where(Table.resolved_at.is_null())
    ):
        found[Subject(alert, kind, destination)] = OpenIncident(
            Progress(opened_at, told_at, told_size), size, decode(data)
        )
    return Snapshot(found, tx.value(Table.select(fn.MAX(Table.key))))


def lock(tx: Transaction) -> None:
    tx.advisory_lock("incidents")


def put(tx: Transaction, subject: Subject, incident: OpenIncident, resolved_at: int | None = None) -> None:
    values = incident.progress._asdict() | {"size": incident.size, "data": as_json(incident.shown)}
    if not tx.run(Table.update(resolved_at=resolved_at, **values).where(*_is_open(subject))):
        tx.run(Table.insert(**subject._asdict(), **values))
    tx.events.append(IncidentsChanged())


def forget(tx: Transaction, subject: Subject) -> None:
    tx.run(Table.delete().where(*_is_open(subject)))
    tx.events.append(IncidentsChanged())


def page(tx: Transaction, before: int | None, limit: int, *, with_resolved: bool) -> tuple[list[Incident], int | None]:
    """Newest first, and the key to go on from if there are more."""
    query = Table.select(Table.key, Table.data).order_by(Table.key.desc()).limit(limit + 1)
    if not with_resolved:
        query = query.where(Table.resolved_at.is_null())
    rows = tx.rows(query if before is None else query.where(Table.key < before))
    return [decode(data) for _, data in rows[:limit]], rows[limit - 1][0] if len(rows) > limit else None


def decode(data: str) -> Incident:
    try:
        return msgspec.json.decode(data, type=Incident)
    except msgspec.DecodeError:
        text = "An incident's record is damaged. See: meerkatctl status"
        return Incident(id="", alert="", kind="cluster", state="firing", since=0, count=0, schedules=[], text=text)


def _is_open(subject: Subject) -> tuple[object, ...]:
    alert, kind, destination = subject
    return Table.alert == alert, Table.kind == kind, Table.destination == destination, Table.resolved_at.is_null()
