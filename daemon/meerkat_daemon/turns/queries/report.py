"""Reads the turns of a window, each with the label that its schedule is grouped by."""

from collections.abc import Iterator
from typing import Any

import msgspec
from peewee import JOIN, SQL, Case, fn

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import LIVE, BatchTurns, Query, Record, Source, Statuses, Trash
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import record
from meerkatctl.core.explaining.report import PERIODS, ROUTE_AND_HOUR, Alike
from meerkatctl.core.schedules.filters import META

_ENTRIES_AT_ONCE = 250_000
# What a schedule has in hand is counted from the schedule, which knows whether it is owed or open.
_OUTCOME = Case(
    None,
    [
        (Record.outcome == "done", Record.outcome),
        ((Record.in_hand == 1) | (Record.outcome == "owed"), SQL("NULL")),
        (record.IN_A_BATCH, "owed"),
    ],
    Record.outcome,
)


def recorded(tx: Transaction, selection: Selection, by: str, since: int, until: int) -> Iterator[Alike]:
    """The entries that stand at one moment. The database sums them up, which is far quicker than to fetch each."""
    has_run, joined = Record.late.is_null(False) & Record.duration.is_null(False), getattr(fn, tx.dialect.joined)
    counts = (fn.SUM(each).cast("bigint") for each in (Record.turns, Record.runs))
    lengths = (joined(Case(None, [(has_run, each.cast("text"))]), ",") for each in (Record.late, Record.duration))
    query = Record.select(_label(selection.source, by), _OUTCOME, fn.MIN(Record.due_at), *counts, *lengths)
    # A number is quicker to sort than a label. With the schedule's own key first, Postgres would let schedules lead.
    of_schedule = [Record.schedule_key, selection.source.schedule.key] if by == "schedule" else [SQL("1")]
    query = query.group_by(*of_schedule, SQL("2"), *([Record.due_at / PERIODS[by]] if by in PERIODS else []))
    tx.plan_by_index()  # or Postgres would read every schedule for each stretch
    for first, last in tx.while_wanted(_stretches(tx, since, until)):
        part = query.where(Record.due_at.between(first, last), Record.series.is_null())
        for label, outcome, due_at, turns, runs, late, took in _of(tx, selection, part, is_grouped=True):
            yield Alike(label, outcome, due_at, turns, runs, _numbers(late), _numbers(took))


def _stretches(tx: Transaction, since: int, until: int) -> Iterator[tuple[int, int]]:
    """Cuts a window into parts with few enough entries to sort and to hold."""
    moments = Record.select(Record.due_at).order_by(Record.due_at).limit(1).offset(_ENTRIES_AT_ONCE)
    while since <= until:
        last = tx.value(moments.where(Record.due_at.between(since, until))) or until
        yield since, last
        since = last + 1


def _numbers(joined: str | None) -> list[int]:
    return msgspec.json.decode(f"[{joined}]", type=list[int]) if joined else []


def recorded_together(tx: Transaction, selection: Selection, by: str, since: int, until: int) -> Iterator[Values]:
    """The label, the outcome and the row of each entry that stands for several moments."""
    query = Record.select(_label(selection.source, by), _OUTCOME, *record.COLUMNS)
    overlaps = (Record.due_at + 0 >= since) & (Record.first_due_at <= until)
    return _of(tx, selection, query.where(Record.series.is_null(False), overlaps))


def backfilled(tx: Transaction, selection: Selection, by: str, since: int, until: int) -> set[Values]:
    """The label, key and due moment of the turns that a batch owes, and that the record does not count."""
    is_counted = Record.select(SQL("1")).where(
        Record.due_at == BatchTurns.due_at,
        Record.schedule_key == BatchTurns.schedule_key,
        (Record.outcome != "owed") | (Record.in_hand == 1),
    )
    query = BatchTurns.select(_label(selection.source, by), BatchTurns.schedule_key, BatchTurns.due_at)
    query = query.where(BatchTurns.seen == 0, record.WAITS_IN_A_BATCH, BatchTurns.due_at.between(since, until))
    return set(_of(tx, selection, query.where(~fn.EXISTS(is_counted))))


def owing(tx: Transaction, selection: Selection, by: str, until: int) -> Iterator[Values]:
    """The key and the label of each schedule that may have a turn owed or open that was due by then."""
    schedule = selection.source.schedule
    if selection.source is LIVE:
        query = Statuses.select(schedule.key, _label(LIVE, by)).join(schedule, JOIN.CROSS)
        query = query.where(schedule.key == Statuses.schedule_key)
        query = query.where((Statuses.owed_since <= until) | (Statuses.due_at <= until) | (Statuses.open_runs > 0))
    else:
        query = Trash.select(Trash.key, _label(selection.source, by)).where(Trash.state != "finished")
    return _filtered(tx, selection, query)


def is_trash_empty(tx: Transaction) -> bool:
    return not tx.rows(Trash.select(Trash.key).limit(1))


def _of(tx: Transaction, selection: Selection, query: Query, *, is_grouped: bool = False) -> Iterator[Values]:
    """The rows of a query, on a table that has `schedule_key`, whose schedules the selection holds."""
    table, schedule = query.model, selection.source.schedule
    # An expression has no index, or Postgres might go through the whole window once for each schedule in the trash.
    query = query.join(schedule, JOIN.CROSS).where(schedule.key == table.schedule_key + 0)
    if selection.source is LIVE and list(selection.of_status()):
        query = query.join(Statuses, JOIN.CROSS).where(Statuses.schedule_key == schedule.key)
    return _filtered(tx, selection, query, is_grouped=is_grouped)


def _filtered(tx: Transaction, selection: Selection, query: Query, *, is_grouped: bool = False) -> Iterator[Values]:
    query = query.where(*selection.of_status(), *(each.following for each in selection.indexed_filters()))
    return selection.among(tx, query, None, is_grouped=is_grouped)


def _label(source: Source, by: str) -> Any:
    schedule, pair = source.schedule, source.metadata.alias()
    if by.startswith(META):
        value = pair.select(pair.value).where(pair.schedule_key == schedule.key, pair.name == by.removeprefix(META))
        return fn.COALESCE(value, "")
    labels = {
        "schedule": schedule.id.concat(" ").concat(schedule.name),
        "route": schedule.destination,
        ROUTE_AND_HOUR: schedule.destination,
        "tenant": fn.COALESCE(schedule.tenant_id, ""),
    }
    return labels.get(by, SQL("''"))
