"""Finds the schedules that are in some trouble, by the indexes that hold only those."""

from collections import Counter
from itertools import islice
from typing import Any

from peewee import JOIN, SQL, Expression, ModelSelect, fn

from meerkat_daemon.store import loading
from meerkat_daemon.store.selection import Selection
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.tables import Schedule, Standing
from meerkat_daemon.store.transaction import Transaction

Condition = Expression

SILENT: Condition = Standing.silent.is_null(False)
FAULTY: Condition = Standing.fault.is_null(False)


def undone(in_a_row: int) -> Condition:
    return Standing.undone.is_null(False) & (Standing.undone >= in_a_row)


def owed(destination: str, by: int) -> Condition:
    return (Standing.destination == destination) & (Standing.due_at <= by)


def on(destination: str, condition: Condition) -> Condition:
    return condition & (Standing.destination == destination)


def by_destination(tx: Transaction, selection: Selection, condition: Condition) -> Counter[str]:
    if selection.wanted.searches:  # those run in Python
        rows = selection.among(tx, _select(selection, condition, Standing.destination), None)
        return Counter(destination for (destination,) in rows)
    query = _select(selection, condition, Standing.destination, fn.COUNT(SQL("*")))
    return Counter(dict(tx.rows(query.group_by(Standing.destination))))


def some(tx: Transaction, selection: Selection, condition: Condition, limit: int) -> list[Stored]:
    rows = selection.among(tx, _select(selection, condition, Standing.schedule_key), limit)
    return loading.read(tx, [key for (key,) in rows])


def expecting(tx: Transaction, limit: int) -> list[Stored]:
    """Schedules that have `expectWithin` and are not finished. Each is silent, or has a timer for when it will be."""
    has_the_field = getattr(fn, tx.dialect.contains)(Standing.data, '"expected_from":') > 0
    queries = (
        Standing.select(Standing.schedule_key).where(each).limit(limit)
        for each in (SILENT, Standing.resume_at.is_null(False) & has_the_field)
    )
    keys = dict.fromkeys(key for query in queries for (key,) in tx.rows(query))
    return loading.read(tx, list(islice(keys, limit)))


def _select(selection: Selection, condition: Condition, *columns: Any) -> "ModelSelect[Any]":
    """The troubled are few, or else most schedules are troubled. So they lead, and the filters follow."""
    query = Standing.select(*columns).where(condition)
    if selection.wanted.is_empty:
        return query
    query = query.join(Schedule, JOIN.CROSS).where(Schedule.key == Standing.schedule_key)
    for narrowing in selection.narrowings():
        query = query.where(narrowing.following)
    return query
