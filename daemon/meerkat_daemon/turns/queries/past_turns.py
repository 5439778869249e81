"""Finds in the record the past turns that a replay or a dismissal names."""

from collections.abc import Iterator, Sequence

from peewee import JOIN

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import Condition, Record, Schedules, Statuses
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.schedules.queries import search
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import history, record
from meerkatctl.core.schedules.record import Turns, Unsettled
from meerkatctl.core.schedules.state import EndedRun

Entry = tuple[int, Turns]  # with its schedule's key


def with_outcome(tx: Transaction, selection: Selection, outcome: Unsettled, since: int, until: int) -> Iterator[Entry]:
    condition = record.has_outcome(outcome) & (Record.due_at + 0 >= since)  # so that the outcome's index leads
    return _within(_where(tx, selection, condition & (Record.first_due_at <= until)), since, until)


def of_the_rule(
    tx: Transaction, selection: Selection, since: int, until: int, *, with_owed: bool = False
) -> Iterator[Entry]:
    """Those that have ended, in whatever way. `with_owed` adds those that are being retried."""
    # No index leads from a schedule to its turns, so with a join Postgres might go through the window for each.
    keys = [key for (key,) in search.narrowed(tx, selection, Schedules.select(Schedules.key))]
    query = Record.select(*record.COLUMNS).where(Record.due_at >= since, Record.first_due_at <= until)
    query = query.where(Record.own_id.is_null(), tx.is_among(Record.schedule_key + 0, keys))
    rows = tx.stream(query if with_owed else query.where(Record.outcome != "owed"))
    return _within(_entries(rows), since, until)


def latest_undone(tx: Transaction, selection: Selection, since: int) -> Iterator[Entry]:
    """Each schedule's latest turn, if that has been left undone since then."""
    is_the_last_result = (Record.ended_at == Statuses.last_at) & (Record.ended_at >= since)
    found = _where(tx, selection, record.has_outcome("undone") & is_the_last_result)
    return iter(dict(sorted(found, key=lambda each: each[1].due_at)).items())  # of those that ended together, the last


def of_rows(tx: Transaction, rows: Sequence[tuple[int, int]]) -> dict[tuple[int, int], list[Turns]]:
    """The turns of each row, by its schedule's key and its ordinal. A row that is not known is left out.

    A row that stands for several gives those that have not been sent since, or else its first.
    """
    query = f"""
        SELECT given.schedule, given.number, data FROM {tx.given(schedule=int, number=int)}
        LEFT JOIN history ON schedule_key = given.schedule AND ordinal = given.number
    """
    found = {}
    for key, ordinal, data in tx.sql(query, as_json(rows)):
        row = history.decode(data, ordinal) if data else None  # an undone turn can outlive its row
        own = [Turns(row.due_at, row.due_at, "owed", ordinal)] if row else []
        if turns := (own if row and (row.turns or 1) == 1 else _last_in(tx, key, ordinal, row) or own):
            found[key, ordinal] = turns
    return found


def _last_in(tx: Transaction, key: int, ordinal: int, row: EndedRun | None) -> list[Turns]:
    """The entries that are not done, and whose last row is this one."""
    query = Record.select(*record.COLUMNS).where(Record.schedule_key == key, record.NOT_DONE, Record.ordinal == ordinal)
    if row:
        query = query.where(Record.due_at.between(row.due_at, row.ended_at))
    return [record.decode(values)[1] for values in tx.rows(query.order_by(Record.due_at))]


def _within(found: Iterator[Entry], since: int, until: int) -> Iterator[Entry]:
    return ((key, part) for key, entry in found if (part := entry.within(since, until)))


def _where(tx: Transaction, selection: Selection, condition: Condition) -> Iterator[Entry]:
    query = Record.select(*record.COLUMNS).join(Schedules, JOIN.CROSS)
    query = query.where(Schedules.key == Record.schedule_key, condition)
    return _entries(search.narrowed(tx, selection, query))


def _entries(rows: Iterator[Values]) -> Iterator[Entry]:
    return ((key.schedule_key, entry) for key, entry in map(record.decode, rows))
