"""One open transaction: the ways to run a query, and what it has changed so far."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
import peewee

from meerkat_daemon.store.changes import Changes
from meerkat_daemon.store.dialects.base import Columns, Dialect, Row
from meerkatctl.core.configuration import Configuration

_encode = msgspec.json.Encoder().encode


def as_json(value: object) -> str:
    return _encode(value).decode()


@dataclass
class Memory:
    """What a store keeps from one transaction to the next."""

    configuration: Configuration = field(default_factory=Configuration)


class Transaction:
    def __init__(self, database: peewee.Database, dialect: Dialect, memory: Memory) -> None:
        self.database = database
        self.dialect = dialect
        self.memory = memory
        self.changes = Changes()
        self.tally: Counter[str] = Counter()
        self.faults: dict[int, Exception] = {}  # why schedules could not be read or changed, by key

    def run(self, query: peewee.Query) -> int:
        """Returns how many rows it changed."""
        changed: int = self.database.execute(query).rowcount
        return changed

    def rows(self, query: peewee.Query) -> list[Row]:
        rows: list[Row] = self.database.execute(query).fetchall()
        return rows

    def value(self, query: peewee.Query) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query)
        return rows[0][0] if rows else None

    def stream(self, query: peewee.Query) -> Iterator[Row]:
        return self.dialect.stream(self.database, query)

    def sql(self, statement: str, *parameters: object) -> list[Row]:
        """For claims and closes, where building a query would cost more than running it. Parameters are `?`."""
        cursor = self.database.execute_sql(statement.replace("?", self.dialect.param), parameters)
        rows: list[Row] = cursor.fetchall() if cursor.description else []
        return rows

    def advisory_lock(self, name: str) -> None:
        """Waits for any other transaction that has taken this name. On SQLite every writer has waited already."""
        if self.dialect.advisory_lock:
            self.sql(self.dialect.advisory_lock, name)

    def insert(
        self, table: type[peewee.Model], rows: Sequence[Row], *, skip: int = 0, returning: str = ""
    ) -> list[Row]:
        """Inserts rows that hold the table's columns in order, after the first `skip`, in one statement."""
        if not rows:
            return []
        columns = columns_of(table)[skip:]
        names = ", ".join(name for name, _ in columns)
        source = _source(self.dialect, columns)
        return self.sql(f"INSERT INTO {name_of(table)} ({names}) {source} {returning}", as_json(rows))

    def update(self, table: type[peewee.Model], rows: Sequence[Row]) -> None:
        """Replaces whole rows, found by their first column, in one statement."""
        if rows:
            self.sql(_update(self.dialect, table), as_json(rows))

    def delete(self, table: type[peewee.Model], schedule_keys: Sequence[int]) -> None:
        """Deletes the rows whose first column is one of these keys."""
        if schedule_keys:
            where = f"{columns_of(table)[0][0]} {self.dialect.in_keys}"
            self.sql(f"DELETE FROM {name_of(table)} WHERE {where}", self.dialect.keys(schedule_keys))


def name_of(table: type[peewee.Model]) -> str:
    name: str = table._meta.table_name
    return name


@cache
def columns_of(table: type[peewee.Model]) -> Columns:
    fields = table._meta.sorted_fields
    return tuple((field.name, int if isinstance(field, peewee.IntegerField) else str) for field in fields)


@cache
def _source(dialect: Dialect, columns: Columns) -> str:
    return dialect.rows_from_json(columns)


@cache
def _update(dialect: Dialect, table: type[peewee.Model]) -> str:
    (key, _), *others = columns = columns_of(table)
    name, assignments = name_of(table), ", ".join(f"{column} = given.{column}" for column, _ in others)
    return (
        f"UPDATE {name} SET {assignments} FROM ({_source(dialect, columns)}) AS given WHERE {name}.{key} = given.{key}"
    )
