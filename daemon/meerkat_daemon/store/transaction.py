"""One open transaction: the ways to run a query, and what has happened in it so far."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
import peewee

from meerkat_daemon.events import Event
from meerkat_daemon.store.dialects.base import Columns, Dialect, Values
from meerkat_daemon.store.rows import Row
from meerkatctl.core.configuration import Configuration

_encode = msgspec.json.Encoder().encode


def as_json(value: object) -> str:
    return _encode(value).decode()


@dataclass
class Memory:
    """What a store keeps from one transaction to the next."""

    configuration: Configuration = field(default_factory=Configuration)


class Transaction:
    """Outside the store it is only handed to the store's functions, and given `events`."""

    def __init__(self, database: peewee.Database, dialect: Dialect, memory: Memory) -> None:
        self.database = database
        self.dialect = dialect
        self.memory = memory
        self.events: list[Event] = []
        self.tally: Counter[str] = Counter()
        self.faults: dict[int, Exception] = {}  # why schedules could not be read or changed, by key

    def run(self, query: peewee.Query) -> int:
        """Returns how many rows it changed."""
        changed: int = self.database.execute(query).rowcount
        return changed

    def rows(self, query: peewee.Query) -> list[Values]:
        rows: list[Values] = self.database.execute(query).fetchall()
        return rows

    def value(self, query: peewee.Query) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query)
        return rows[0][0] if rows else None

    def stream(self, query: peewee.Query) -> Iterator[Values]:
        return self.dialect.stream(self.database, query)

    def sql(self, statement: str, *parameters: object) -> list[Values]:
        """For claims and closes, where building a query would cost more than running it. Parameters are `?`."""
        cursor = self.database.execute_sql(statement.replace("?", self.dialect.param), parameters)
        rows: list[Values] = cursor.fetchall() if cursor.description else []
        return rows

    def advisory_lock(self, name: str) -> None:
        """Waits for any other transaction that has taken this name. On SQLite every writer has waited already."""
        if self.dialect.advisory_lock:
            self.sql(self.dialect.advisory_lock, name)

    def insert(self, rows: Sequence[Row], returning: str = "") -> list[Values]:
        """In one statement."""
        if not rows:
            return []
        shape = type(rows[0])
        return self.sql(f"{insert_statement(self.dialect, shape.table, _columns(shape))} {returning}", as_json(rows))

    def update(self, rows: Sequence[Row]) -> None:
        """In one statement."""
        if rows:
            self.sql(_update_statement(self.dialect, type(rows[0])), as_json(rows))

    def delete(self, table: str, schedule_keys: Sequence[int], column: str = "schedule_key") -> None:
        if schedule_keys:
            self.sql(f"DELETE FROM {table} WHERE {column} {self.dialect.in_keys}", self.dialect.keys(schedule_keys))


@cache
def insert_statement(dialect: Dialect, table: str, columns: Columns) -> str:
    """Its one parameter is a JSON array of rows."""
    return f"INSERT INTO {table} ({', '.join(name for name, _ in columns)}) {dialect.rows_from_json(columns)}"


@cache
def _update_statement(dialect: Dialect, shape: type[Row]) -> str:
    key, *others = shape.__struct_fields__
    assignments = ", ".join(f"{column} = given.{column}" for column in others)
    source = dialect.rows_from_json(_columns(shape))
    return f"UPDATE {shape.table} SET {assignments} FROM ({source}) AS given WHERE {shape.table}.{key} = given.{key}"


@cache
def _columns(shape: type[Row]) -> Columns:
    return tuple((each.name, int if each.type in (int, int | None) else str) for each in msgspec.structs.fields(shape))
