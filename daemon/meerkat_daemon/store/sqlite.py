"""SQLite: one file, and one daemon that owns it."""

import asyncio
import fcntl
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import peewee

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.store.changes import Changes
from meerkat_daemon.store.dialect import Columns, Purpose, Row

_OLDEST = (3, 37)  # for STRICT tables


class Sqlite:
    kind = "sqlite"
    shared = False
    param = "?"
    errors: tuple[type[Exception], ...] = (peewee.DatabaseError, sqlite3.DatabaseError)
    # A write transaction holds the whole file, so rows need no locks.
    lock = lock_or_skip = keep_row = ""
    named_lock: str | None = None
    in_keys = "IN (SELECT value FROM json_each(?))"
    contains = "instr"

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise CannotStart(f"this Python has SQLite {sqlite3.sqlite_version}; use one with 3.37 or later")
        self.path = path
        self.place = str(path)
        self.ddl = {
            "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
            "int": "INTEGER",
            "text": "TEXT",
            "table": "STRICT",
            "keyed_table": "STRICT, WITHOUT ROWID",
        }

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Holds the file against other daemons. The kernel lets go if the process dies."""
        path = self.path.resolve()
        with path.with_name(f"{path.name}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CannotStart(
                    f"another daemon owns {self.path}; stop it first, or use Postgres to run several nodes "
                    "(--db postgresql://...)"
                ) from None
            if not path.exists():
                path.touch(mode=0o600)
            yield

    def copy_to(self, target: Path) -> None:
        with closing(sqlite3.connect(self.path)) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)

    def database(self, purpose: Purpose) -> peewee.Database:
        return peewee.SqliteDatabase(self.place, timeout=4)

    def prepare(self, database: peewee.Database, purpose: Purpose) -> None:
        if purpose is Purpose.READ:
            pragmas = ["query_only = on"]
        else:
            # FULL, because an acknowledged write must survive a power cut. macOS needs fullfsync for that.
            pragmas = ["journal_mode = wal", "synchronous = full", "fullfsync = on", "cache_size = -32000"]
            pragmas += ["journal_size_limit = 67108864", "wal_autocheckpoint = 4000"]
        for pragma in pragmas:
            database.execute_sql(f"PRAGMA {pragma}")

    def begin(self, purpose: Purpose) -> str:
        return "BEGIN" if purpose is Purpose.READ else "BEGIN IMMEDIATE"

    def rows_from_json(self, columns: Columns) -> str:
        picks = (f"json_extract(value, '$[{place}]') AS {name}" for place, (name, _) in enumerate(columns))
        return f"SELECT {', '.join(picks)} FROM json_each(?)"

    def keys(self, keys: Sequence[int]) -> str:
        return msgspec.json.encode(list(keys)).decode()

    def stream(self, database: peewee.Database, query: peewee.Query) -> Iterator[Row]:
        with closing(database.execute(query)) as cursor:
            yield from cursor

    def explain(self, error: Exception) -> str:
        return str(error)

    def ring(self, database: peewee.Database, changes: Changes) -> None:
        """There are no other nodes."""

    async def listen(self, heard: Callable[[Changes], None]) -> None:
        await asyncio.Future()
