"""Writes new schedules.

A schedule exists once it has its `status` row. So a large apply can stage its other rows in small transactions, and
keep the one that must be all or nothing short.
"""

from collections.abc import Sequence
from typing import Any

from meerkat_daemon.events import SchedulesChanged
from meerkat_daemon.store import columns
from meerkat_daemon.store.rows import Ahead
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.schedules.state import Schedule

_IS_STAGED = "NOT EXISTS (SELECT 1 FROM status WHERE schedule_key = schedule.key)"


class NewSchedules:
    """Making the rows is slow, so it can be done before any transaction."""

    def __init__(self, schedules: Sequence[Schedule], now: int) -> None:
        self.keys: list[int] = []  # once they are staged
        self._rows = [columns.schedule_row(each) for each in schedules]
        self._metadata = [columns.metadata_rows(0, each) for each in schedules]
        self._standings = Ahead(columns.standing_row(0, each, now) for each in schedules)
        self._events = SchedulesChanged([*map(columns.reference, schedules)]), columns.work_owed(self._standings, [])
        self.ahead: list[Ahead[Any]] = [self._standings]  # once they are staged, and so have their keys

    def stage(self, tx: Transaction) -> None:
        by_id: dict[str, int] = dict(tx.insert_with(self._rows, "RETURNING id, key").rows)
        self.keys = [by_id[row.id] for row in self._rows]
        for key, standing, pairs in zip(self.keys, self._standings, self._metadata, strict=True):
            standing.schedule_key = key
            for pair in pairs:
                pair.schedule_key = key
        tx.insert([pair for pairs in self._metadata for pair in pairs])

    def insert(self, tx: Transaction) -> None:
        if not self.keys:
            self.stage(tx)
        tx.insert(self._standings)
        tx.tally.update([standing.state for standing in self._standings])
        tx.events += self._events


def insert(tx: Transaction, schedules: Sequence[Schedule], now: int) -> None:
    if schedules:
        NewSchedules(schedules, now).insert(tx)


def staged(tx: Transaction) -> list[int]:
    """Reads every schedule's key. It is asked only at a start, for what a crash may have left."""
    return [key for (key,) in tx.sql(f"SELECT key FROM schedule WHERE {_IS_STAGED}")]


def discard_staged(tx: Transaction, keys: Sequence[int]) -> None:
    query = f"DELETE FROM schedule WHERE key {tx.dialect.in_keys} AND {_IS_STAGED} RETURNING key"
    tx.delete("metadata", [key for (key,) in tx.sql(query, tx.dialect.keys(keys))])
