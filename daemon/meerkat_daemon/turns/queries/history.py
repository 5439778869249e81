"""Reads ended runs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from peewee import JOIN, Tuple

from meerkat_daemon.db.pages import Page, Paging, page_of
from meerkat_daemon.db.tables import ANY, Condition, History, Query, Record, Schedules
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import indexes
from meerkat_daemon.schedules.queries.indexes import IndexedFilter
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import record
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.schedules.state import EndedRun
from meerkatctl.core.values.moments import LATEST, end_of_second
from meerkatctl.core.wire import RunView

T = TypeVar("T")

_FEW = 3000
_decoder = msgspec.json.Decoder(EndedRun)


class _Rows(NamedTuple):
    """The rows to list. They are named in two ways, each of which lets a planner use only the index that fits."""

    table: Any
    number: Any  # orders those of one schedule
    by_schedule: Condition
    by_end: Condition


_HISTORY = _Rows(History, History.ordinal, ANY, ANY)
_UNDONE = _Rows(Record, Record.due_at, record.in_schedule_index("undone"), record.in_outcome_index("undone"))


def by_ordinal(tx: Transaction, key: int, ordinal: int) -> EndedRun | None:
    return _first(tx, key, History.ordinal == ordinal)


def by_run_id(tx: Transaction, key: int, run_id: str) -> EndedRun | None:
    """Newest first through the schedule's rows: a late report is nearly always for a recent one."""
    return _first(tx, key, History.run_id == run_id, History.ordinal.desc())


def by_run_id_after(tx: Transaction, key: int, ordinal: int, run_id: str) -> EndedRun | None:
    """Oldest first, from where the schedule's history stood when the run was claimed: nearly always the next row."""
    return _first(tx, key, (History.ordinal > ordinal) & (History.run_id == run_id))


def _first(tx: Transaction, key: int, condition: Condition, order: Any = History.ordinal) -> EndedRun | None:
    query = History.select(History.data, History.ordinal).where(History.schedule_key == key, condition)
    rows = tx.rows(query.order_by(order).limit(1))
    return decode(*rows[0]) if rows else None


def page(tx: Transaction, selection: Selection, key: int | None, paging: Paging) -> Page[RunView]:
    """Newest first: of one schedule in the order written, whatever the clocks said, or else of all by their end."""
    wanted = selection.wanted
    query = _in_order(tx, selection, _HISTORY, key, paging).select_extend(History.data)
    if wanted.since is not None:
        query = query.where(History.ended_at >= wanted.since)
    if wanted.until is not None:
        query = query.where(History.ended_at <= end_of_second(wanted.until))

    def view(_ended_at: int, _key: int, ordinal: int, *values: Any) -> RunView:
        *schedule, data = values
        return _view(schedule, decode(data, ordinal))

    return _page(tx, selection, query, paging, view)


def page_of_undone(tx: Transaction, selection: Selection, key: int | None, paging: Paging) -> Page[RunView]:
    """The last row of each turn that is undone. A row of several turns shows those that still are, in the window."""
    wanted = selection.wanted
    since, until = wanted.since or 0, LATEST if wanted.until is None else end_of_second(wanted.until)
    query = _in_order(tx, selection, _UNDONE, key, paging)
    is_its_last_row = (History.schedule_key == Record.schedule_key) & (History.ordinal == Record.ordinal)
    query = query.join_from(Record, History, JOIN.LEFT_OUTER, on=is_its_last_row)
    query = query.where(record.IS_FREE, Record.due_at + 0 >= since, Record.first_due_at <= until)

    def view(_ended_at: int, _key: int, _due_at: int, *values: Any) -> RunView | None:
        if (entry := record.decode(values[5:])[1].within(since, until)) is None:
            return None
        row = decode(values[4], entry.ordinal) if values[4] else _swept(entry)
        if row.turns:
            row.due_at, row.turns = entry.first_due_at, entry.count
        return _view(values[:4], row)

    found = _page(tx, selection, query.select_extend(History.data, *record.COLUMNS), paging, view)
    return Page([row for row in found.items if row], found.more_after)


def _in_order(tx: Transaction, selection: Selection, rows: _Rows, key: int | None, paging: Paging) -> Query:
    """Selects the position and the schedule of each of the rows."""
    table, filters = rows.table, indexes.narrowest_first(tx, selection.indexed_filters())
    order: tuple[Any, ...] = (table.ended_at, table.schedule_key, rows.number)
    columns = (*order, Schedules.id, Schedules.name, Schedules.destination, Schedules.tenant_id)
    rows_first = table.select(*columns).join(Schedules, JOIN.CROSS).where(Schedules.key == table.schedule_key)
    if key is not None:
        query, order = rows_first.where(rows.by_schedule, table.schedule_key == key), (rows.number,)
    elif filters and (keys := _if_few_rows(tx, table, rows.by_schedule, filters[0])) is not None:
        # Sorting a few rows is quicker than looking for them among all. An expression has no index, so the
        # schedules lead, and their keys are gone through once rather than for each row.
        query = Schedules.select(*columns).join(table, JOIN.CROSS)
        query = query.where(tx.is_among(Schedules.key, keys), table.schedule_key == Schedules.key + 0, rows.by_schedule)
        order = (table.ended_at + 0, *order[1:])
    else:
        query = rows_first.where(rows.by_end)
    query = query.where(*(each.following for each in filters)).order_by(*(part.desc() for part in order))
    return query.where(Tuple(*order) < Tuple(*paging.after[-len(order) :])) if paging.after else query


def _page(tx: Transaction, selection: Selection, query: Query, paging: Paging, view: Callable[..., T]) -> Page[T]:
    if selection.wanted.states:
        query = query.where(History.state.in_(selection.wanted.states))
    return page_of(selection.among(tx, query, paging.rows_to_read), paging, view, width=3)


def _view(schedule: Sequence[Any], row: EndedRun) -> RunView:
    schedule_id, name, destination, tenant_id = schedule
    return views.run_view(schedule_id, name, destination, tenant_id, row)


def _swept(entry: Turns) -> EndedRun:
    detail, at = "its last run is older than the retention", entry.ended_at
    return EndedRun(
        ordinal=entry.ordinal, state="failed", detail=detail, due_at=entry.due_at, started_at=at, ended_at=at, late=0
    )


def _if_few_rows(tx: Transaction, table: Any, indexed: Condition, schedules: IndexedFilter) -> list[int] | None:
    """The keys of these schedules, unless they have many rows.

    Given a subquery in their place, Postgres reads all of a history that it has not analysed, as after a restore.
    """
    if indexes.count_up_to(tx, _FEW, schedules.keys)[0] == _FEW:
        return None
    keys = [key for (key,) in tx.rows(schedules.keys)]
    tx.plan_by_index()
    rows = table.select(table.ordinal).where(tx.is_among(table.schedule_key, keys), indexed)
    return keys if indexes.count_up_to(tx, _FEW, rows)[0] < _FEW else None


def decode(data: str, ordinal: int) -> EndedRun:
    try:
        return _decoder.decode(data)
    except msgspec.DecodeError:
        detail = "this history row is damaged and cannot be read"
        return EndedRun(ordinal=ordinal, state="lost", detail=detail, due_at=0, started_at=0, ended_at=0, late=0)
