"""Where a service remembers the turns that it has done."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Protocol

DONE = "done"


class Store(Protocol):
    """Remembers turns for every process of the service. Each method must be atomic, and safe on any thread."""

    def claim(self, turn: str, holder: str, seconds: float) -> str:
        """Gives `holder` the turn for so long, unless it is done or another's claim is still good.

        Returns who has it now: `holder`, that other, or `DONE`, which is the text `"done"`.
        """

    def finish(self, turn: str) -> None:
        """Remembers that the turn is done."""

    def release(self, turn: str, holder: str) -> None:
        """Forgets this holder's claim, so that a retry does the work."""


class SqliteStore:
    """A `Store` for the processes of one machine, in the table `meerkat_turn`. It forgets a turn after `keep`."""

    def __init__(self, path: str | Path, keep: timedelta = timedelta(days=35)) -> None:
        if str(path) in ("", ":memory:"):
            raise ValueError("a store must outlive its connections; give it a file")
        self._path, self._keep = path, keep.total_seconds()

    def claim(self, turn: str, holder: str, seconds: float) -> str:
        """As `Store.claim`."""
        with self._transaction() as database:
            now = time.time()
            database.execute("DELETE FROM meerkat_turn WHERE until <= ? OR (id, holder) = (?, ?)", [now, turn, holder])
            database.execute("INSERT OR IGNORE INTO meerkat_turn VALUES (?, ?, ?)", [turn, holder, now + seconds])
            return str(database.execute("SELECT holder FROM meerkat_turn WHERE id = ?", [turn]).fetchone()[0])

    def finish(self, turn: str) -> None:
        """As `Store.finish`."""
        with self._transaction() as database:
            database.execute("REPLACE INTO meerkat_turn VALUES (?, ?, ?)", [turn, DONE, time.time() + self._keep])

    def release(self, turn: str, holder: str) -> None:
        """As `Store.release`."""
        with self._transaction() as database:
            database.execute("DELETE FROM meerkat_turn WHERE (id, holder) = (?, ?)", [turn, holder])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            database.execute("CREATE TABLE IF NOT EXISTS meerkat_turn (id TEXT PRIMARY KEY, holder TEXT, until REAL)")
            database.execute("CREATE INDEX IF NOT EXISTS meerkat_turn_until ON meerkat_turn (until)")
            yield database
