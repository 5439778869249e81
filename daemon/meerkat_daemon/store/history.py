"""Reads ended runs."""

from typing import NamedTuple

import msgspec
from peewee import Tuple

from meerkat_daemon.store.selection import Selection
from meerkat_daemon.store.tables import History, Schedule
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.filters import Position
from meerkatctl.core.schedules.state import EndedRun
from meerkatctl.core.wire import RunView

_decoder = msgspec.json.Decoder(EndedRun)


class Page(NamedTuple):
    runs: list[RunView]
    more_after: Position | None


def by_ordinal(tx: Transaction, key: int, ordinal: int) -> EndedRun | None:
    data = tx.value(History.select(History.data).where(History.schedule_key == key, History.ordinal == ordinal))
    return None if data is None else _read(data, ordinal)


def by_run_id(tx: Transaction, key: int, run_id: str) -> EndedRun | None:
    """Newest first through the schedule's rows: a late report is nearly always for a recent one."""
    query = History.select(History.data, History.ordinal).where(History.schedule_key == key, History.run_id == run_id)
    rows = tx.rows(query.order_by(History.ordinal.desc()).limit(1))
    return _read(*rows[0]) if rows else None


def page(tx: Transaction, selection: Selection, key: int | None, after: Position | None, limit: int) -> Page:
    """Newest first: of one schedule in the order written, whatever the clocks said, or else of all by their end."""
    position = (History.ended_at, History.schedule_key, History.ordinal)
    order = position if key is None else position[2:]
    query = History.select(*position, Schedule.id, Schedule.name, History.data)
    query = query.join(Schedule, on=Schedule.key == History.schedule_key).order_by(*(part.desc() for part in order))
    wanted = selection.wanted
    if key is not None:
        query = query.where(History.schedule_key == key)
    if after:
        query = query.where(Tuple(*order) < Tuple(*after[-len(order) :]))
    if wanted.states:
        query = query.where(History.state.in_(wanted.states))
    if wanted.since is not None:
        query = query.where(History.ended_at >= wanted.since)
    if wanted.until is not None:
        query = query.where(History.ended_at < wanted.until + 1000)  # answers show whole seconds
    rows = list(selection.rows(tx, query, limit + 1))
    runs = [
        views.run_view(schedule_id, name, _read(data, ordinal))
        for _, _, ordinal, schedule_id, name, data in rows[:limit]
    ]
    return Page(runs, rows[limit - 1][: len(position)] if len(rows) > limit else None)


def _read(data: str, ordinal: int) -> EndedRun:
    try:
        return _decoder.decode(data)
    except msgspec.DecodeError:
        detail = "this history row is damaged and cannot be read"
        return EndedRun(ordinal=ordinal, state="lost", detail=detail, due_at=0, started_at=0, ended_at=0, late=0)
