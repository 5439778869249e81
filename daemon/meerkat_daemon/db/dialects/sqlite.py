"""SQLite: one file, and one daemon that owns it."""

import codecs
import fcntl
import sqlite3
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from operator import methodcaller
from pathlib import Path

import msgspec
import peewee

from meerkat_daemon.db.dialects.base import IDENTITY, PART, Columns, Dialect, Purpose, Result, Statement, Values
from meerkat_daemon.db.errors import DatabaseAway, DatabaseDamaged, Outlook, RowRefused, StatementFault, StoreError
from meerkat_daemon.errors import CannotStart
from meerkatctl.core.values.text import one_line

_OLDEST = (3, 37)  # for STRICT tables
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_OUTLOOKS: dict[int, Outlook] = {
    **dict.fromkeys((sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL), "passing"),
    **dict.fromkeys((sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOMEM), "unknown"),
    **dict.fromkeys((sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN), "lasting"),
}
# Bytes that are not UTF-8 would fail the whole query. As NUL, which no JSON holds, they fail their own row.
codecs.register_error("as_nul", lambda error: ("\0", error.end))


class Sqlite(Dialect):
    kind = "sqlite"
    shared = False
    param = "?"
    errors = (peewee.DatabaseError, sqlite3.DatabaseError)
    checkpoint = "PRAGMA wal_checkpoint"
    bound_rows = PART
    in_keys = "IN (SELECT value FROM json_each(?))"
    from_keys = "FROM (SELECT value AS listed FROM json_each(?))"
    contains = "instr"
    joined = "group_concat"
    table_names = "SELECT name FROM sqlite_schema WHERE type = 'table'"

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
        """Makes a backup, and marks it as one."""
        with closing(sqlite3.connect(self.path)) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
            [(verdict,)] = copy.execute("PRAGMA integrity_check(1)")
            if verdict != "ok":
                raise DatabaseDamaged(one_line(verdict))
            with copy:
                copy.execute("INSERT OR REPLACE INTO config VALUES (?, ?, ?)", (*IDENTITY, '"backup"'))

    def database(self) -> peewee.Database:
        return peewee.SqliteDatabase(self.place, timeout=4)

    def prepare(self, database: peewee.Database, purpose: Purpose) -> None:
        database.connection().text_factory = methodcaller("decode", "utf-8", "as_nul")
        if purpose is Purpose.READ:
            pragmas = ["query_only = on"]
        else:
            # FULL, because an acknowledged write must survive a power cut. macOS needs fullfsync for that.
            pragmas = ["journal_mode = wal", "synchronous = full", "fullfsync = on", "cache_size = -32000"]
            pragmas += ["journal_size_limit = 67108864", "wal_autocheckpoint = 4000"]
            pragmas += ["temp_store = memory"]  # or a statement that writes many rows keeps its undo log in a file
        for pragma in pragmas:
            database.execute_sql(f"PRAGMA {pragma}")

    def begin(self, purpose: Purpose) -> str:
        return "BEGIN" if purpose is Purpose.READ else "BEGIN IMMEDIATE"

    def execute(self, database: peewee.Database, statements: Sequence[Statement]) -> list[Result]:
        cursors = (database.connection().execute(*statement) for statement in statements)
        return [Result(cursor.fetchall(), cursor.rowcount) for cursor in cursors]

    def rows_from_json(self, columns: Columns) -> str:
        picks = (f"json_extract(value, '$[{place}]') AS {name}" for place, (name, _) in enumerate(columns))
        # The offset keeps the subquery apart, so that a row is turned into text once and not for each column.
        return f"SELECT {', '.join(picks)} FROM (SELECT value FROM json_each(?) LIMIT -1 OFFSET 0)"

    def reserve_keys(self, sql: Callable[..., list[Values]], count: int) -> Iterable[int]:
        advance = "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'schedule' RETURNING seq"
        begin = "INSERT INTO sqlite_sequence VALUES ('schedule', ?) RETURNING seq"
        [(last,)] = sql(advance, count) or sql(begin, count)
        return range(last - count + 1, last + 1)

    def keys(self, keys: Sequence[int]) -> str:
        return msgspec.json.encode(list(keys)).decode()

    def stream(self, database: peewee.Database, query: peewee.Query) -> Generator[Values, None, None]:
        with closing(database.execute(query)) as cursor:
            yield from cursor

    def translate(self, error: Exception) -> StoreError:
        code, reason = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF, str(error)
        if code in _DAMAGE:
            return DatabaseDamaged(reason)
        if code in _OUTLOOKS:
            return DatabaseAway(reason, "check the file and its disk", _OUTLOOKS[code])
        return RowRefused(reason) if code == sqlite3.SQLITE_CONSTRAINT else StatementFault(reason)
