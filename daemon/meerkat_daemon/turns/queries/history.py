"""Reads ended runs."""

from typing import Any

import msgspec
from peewee import JOIN, SQL, NodeList, Tuple

from meerkat_daemon.db.pages import Page, Paging, page_of
from meerkat_daemon.db.tables import History, Query, Schedules, Undone
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import indexes
from meerkat_daemon.schedules.queries.indexes import IndexedFilter
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import undone
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.state import EndedRun
from meerkatctl.core.values.moments import end_of_second
from meerkatctl.core.wire import RunView

_FEW = 10_000
_decoder = msgspec.json.Decoder(EndedRun)


def by_ordinal(tx: Transaction, key: int, ordinal: int) -> EndedRun | None:
    data = tx.value(History.select(History.data).where(History.schedule_key == key, History.ordinal == ordinal))
    return None if data is None else decode(data, ordinal)


def by_run_id(tx: Transaction, key: int, run_id: str) -> EndedRun | None:
    """Newest first through the schedule's rows: a late report is nearly always for a recent one."""
    query = History.select(History.data, History.ordinal).where(History.schedule_key == key, History.run_id == run_id)
    rows = tx.rows(query.order_by(History.ordinal.desc()).limit(1))
    return decode(*rows[0]) if rows else None


def by_run_id_after(tx: Transaction, key: int, ordinal: int, run_id: str) -> EndedRun | None:
    """Oldest first, from where the schedule's history stood when the run was claimed: nearly always the next row."""
    query = History.select(History.data, History.ordinal).where(History.schedule_key == key, History.ordinal > ordinal)
    rows = tx.rows(query.where(History.run_id == run_id).order_by(History.ordinal).limit(1))
    return decode(*rows[0]) if rows else None


def page(tx: Transaction, selection: Selection, key: int | None, paging: Paging) -> Page[RunView]:
    """Newest first: of one schedule in the order written, whatever the clocks said, or else of all by their end."""
    wanted, indexed_filters = selection.wanted, indexes.narrowest_first(tx, selection.indexed_filters())
    table = Undone if wanted.undone else History
    position = (table.ended_at, table.schedule_key, table.ordinal)
    order: tuple[Any, ...] = position if key is None else position[2:]
    columns = (*position, Schedules.id, Schedules.name, History.data)
    query: Query
    if key is None and indexed_filters and (in_keys := _if_few_rows(tx, table, indexed_filters[0])):
        # Sorting a few rows is quicker than looking for them among all. An expression has no index, so the
        # schedules lead, and their keys are gone through once rather than for each row.
        query = Schedules.select(*columns).join(table, JOIN.CROSS)
        query = query.where(NodeList((Schedules.key, in_keys)), table.schedule_key == Schedules.key + 0)
        order = (table.ended_at + 0, *order[1:])
    else:
        query = table.select(*columns).join(Schedules, JOIN.CROSS).where(Schedules.key == table.schedule_key)
    if wanted.undone:
        is_its_last_row = (History.schedule_key == Undone.schedule_key) & (History.ordinal == Undone.ordinal)
        query = query.join(History, JOIN.CROSS).where(is_its_last_row, undone.IS_FREE)
    for each in indexed_filters:
        query = query.where(each.following)
    query = query.order_by(*(part.desc() for part in order))
    if key is not None:
        query = query.where(table.schedule_key == key)
    if paging.after:
        query = query.where(Tuple(*order) < Tuple(*paging.after[-len(order) :]))
    if wanted.states:
        query = query.where(History.state.in_(wanted.states))
    if wanted.since is not None:
        query = query.where(table.ended_at >= wanted.since)
    if wanted.until is not None:
        query = query.where(table.ended_at <= end_of_second(wanted.until))

    def view(_ended_at: int, _key: int, ordinal: int, schedule_id: str, name: str, data: str) -> RunView:
        return views.run_view(schedule_id, name, decode(data, ordinal))

    return page_of(selection.among(tx, query, paging.rows_to_read), paging, view, width=len(position))


def _if_few_rows(tx: Transaction, table: Any, schedules: IndexedFilter) -> SQL | None:
    """The keys of these schedules, as the end of a condition, unless they have many rows.

    Given a subquery in their place, Postgres reads all of a history that it has not analysed, as after a restore.
    """
    if indexes.count_up_to(tx, _FEW, schedules.keys)[0] == _FEW:
        return None
    in_keys = tx.in_keys([key for (key,) in tx.rows(schedules.keys)])
    tx.plan_by_index()
    rows = table.select(table.ordinal).where(NodeList((table.schedule_key, in_keys)))
    return in_keys if indexes.count_up_to(tx, _FEW, rows)[0] < _FEW else None


def decode(data: str, ordinal: int) -> EndedRun:
    try:
        return _decoder.decode(data)
    except msgspec.DecodeError:
        detail = "this history row is damaged and cannot be read"
        return EndedRun(ordinal=ordinal, state="lost", detail=detail, due_at=0, started_at=0, ended_at=0, late=0)
