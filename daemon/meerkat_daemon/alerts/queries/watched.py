"""Finds the schedules that are in some trouble, by the indexes that hold only those."""

from collections import Counter
from typing import Any

from peewee import JOIN, SQL, fn

from meerkat_daemon.db.tables import Condition, Query, Schedules, Statuses
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import loading
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.queries.selection import Selection

SILENT: Condition = Statuses.silent.is_null(False)
FAULTY: Condition = Statuses.fault.is_null(False)


def owed(destination: str, by: int) -> Condition:
    return (Statuses.destination == destination) & (Statuses.due_at <= by)


def on(destination: str, condition: Condition) -> Condition:
    return condition & (Statuses.destination == destination)


def by_destination(tx: Transaction, selection: Selection, condition: Condition) -> Counter[str]:
    if selection.wanted.searches:  # those run in Python
        rows = selection.among(tx, _select(selection, condition, Statuses.destination), None)
        return Counter(destination for (destination,) in rows)
    query = _select(selection, condition, Statuses.destination, fn.COUNT(SQL("*")))
    return Counter(dict(tx.rows(query.group_by(Statuses.destination))))


def some(tx: Transaction, selection: Selection, condition: Condition, limit: int) -> list[Stored]:
    rows = selection.among(tx, _select(selection, condition, Statuses.schedule_key), limit)
    return loading.read(tx, [key for (key,) in rows])


def expecting(tx: Transaction, limit: int) -> list[Stored]:
    """Schedules that have `expectWithin` and are not finished."""
    query = Schedules.select(Schedules.key).join(Statuses, JOIN.CROSS).where(Statuses.schedule_key == Schedules.key)
    query = query.where(Schedules.expects_success == SQL("1"), Statuses.state != "finished")
    return loading.read(tx, [key for (key,) in tx.rows(query.limit(limit))])


def _select(selection: Selection, condition: Condition, *columns: Any) -> Query:
    """The troubled are few, or else most schedules are troubled. So they lead, and the filters follow."""
    query = Statuses.select(*columns).where(condition)
    if selection.wanted.is_empty:
        return query
    query = query.join(Schedules, JOIN.CROSS).where(Schedules.key == Statuses.schedule_key)
    for each in selection.indexed_filters():
        query = query.where(each.following)
    return query
