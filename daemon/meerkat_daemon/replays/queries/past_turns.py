"""Finds the past turns that a batch is asked to send again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from peewee import JOIN

from meerkat_daemon.db.tables import Condition, History, Schedules, Statuses, Undone
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.schedules.queries import search
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import history, undone


class PastTurn(NamedTuple):
    schedule_key: int
    due_at: int
    ordinal: int | None  # of its history row


def undone_between(tx: Transaction, selection: Selection, since: int, until: int) -> Iterator[PastTurn]:
    return _undone(tx, selection, Undone.due_at.between(since, until))


def latest_undone(tx: Transaction, selection: Selection, since: int) -> Iterator[PastTurn]:
    """Each schedule's latest turn, if that has been left undone since then."""
    is_the_last_result = (Undone.ended_at == Statuses.last_at) & (Undone.ended_at >= since)
    found = sorted(_undone(tx, selection, is_the_last_result))
    return iter({turn.schedule_key: turn for turn in found}.values())  # of those that ended together, the last


def _undone(tx: Transaction, selection: Selection, condition: Condition) -> Iterator[PastTurn]:
    query = Undone.select(Undone.schedule_key, Undone.due_at, Undone.ordinal).join(Schedules, JOIN.CROSS)
    query = query.where(Schedules.key == Undone.schedule_key, undone.IS_FREE, condition)
    return (PastTurn(*row) for row in search.narrowed(tx, selection, query))


def of_the_rule_between(tx: Transaction, selection: Selection, since: int, until: int) -> Iterator[PastTurn]:
    """Each by its first row, whether or not its last try has been made."""
    query = History.select(History.schedule_key, History.ordinal, History.data)
    query = query.join(Schedules, on=Schedules.key == History.schedule_key).where(History.ended_at >= since)
    for key, ordinal, data in search.narrowed(tx, selection, query):
        row = history.decode(data, ordinal)
        if row.cause is None and row.due_at and since <= row.due_at <= until:
            yield PastTurn(key, row.due_at, ordinal)


def of_rows(tx: Transaction, rows: Sequence[tuple[int, int]]) -> Iterator[PastTurn]:
    """Each is a schedule's key and an ordinal. Those that do not exist are left out."""
    query = f"""
        SELECT schedule_key, ordinal, data FROM {tx.given(schedule=int, number=int)}
        JOIN history ON schedule_key = given.schedule AND ordinal = given.number
    """
    for key, ordinal, data in tx.sql(query, as_json(rows)):
        yield PastTurn(key, history.decode(data, ordinal).due_at, ordinal)
