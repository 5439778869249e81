"""One open transaction: the ways to run a query, and what has happened in it so far."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any, NoReturn, TypeVar

import msgspec
import peewee
from msgspec.structs import astuple

from meerkat_daemon.db.dialects.base import PART, Columns, Dialect, Statement, Values
from meerkat_daemon.db.errors import Abandoned
from meerkat_daemon.db.pipeline import Pipeline, Reply
from meerkat_daemon.db.tables import ANY, Condition, Query, Row, TallyRow
from meerkat_daemon.events import Event
from meerkat_daemon.parts import in_parts
from meerkatctl.core.configuration import Configuration

T = TypeVar("T")
Tallied = tuple[str, str, str, str]  # the first fields of a `TallyRow`

COMMIT = Statement("COMMIT")
_MANY_ROWS, _ROWS_A_STATEMENT = 100, 5000

_encode = msgspec.json.Encoder().encode


def as_json(value: object) -> str:
    return _encode(value).decode()


@dataclass
class Memory:
    """What a store keeps from one transaction to the next."""

    configuration: Configuration = field(default_factory=Configuration)


class Transaction:
    """Only query modules run statements on it. A use case hands it to them, and adds to its `events`."""

    def __init__(self, database: peewee.Database, dialect: Dialect, memory: Memory, pipeline: Pipeline) -> None:
        self._database, self._pipeline = database, pipeline
        self.dialect = dialect
        self.memory = memory
        self.events: list[Event] = []
        self.tally: Counter[Tallied] = Counter()
        self.faults: dict[int, Exception] = {}  # why schedules could not be read or changed, by key
        self.streams = ExitStack()  # closed with the work, because only this thread may close them
        self.is_abandoned = False  # set from another thread, when nobody waits for this read any more
        self._is_committed = False

    @property
    def database(self) -> peewee.Database:
        """The peewee database, for direct use. Any statements that are waiting are sent first."""
        self._pipeline.flush()
        return self._database

    def commit(self) -> None:
        """Commits now, rather than when the work returns, so that unread replies share the commit's round trip."""
        if self._is_committed:
            return
        self.insert([TallyRow(*kind, change) for kind, change in self.tally.items() if change])
        if self.events and (notify := self.dialect.notify(self.events)):
            self._pipeline.send(notify)
        self._pipeline.send(COMMIT)
        self._pipeline.flush()
        self._is_committed = True

    def checkpoint(self) -> None:
        """Commits, and empties SQLite's write-ahead log. The commit that fills the log would have to do so."""
        if self.dialect.checkpoint:
            self.commit()
            self.sql(self.dialect.checkpoint)

    def draft(self, write: "Write") -> "Write":
        """Makes a write's statements now, for a later transaction. One that needs a reply is returned as it is."""
        draft = Transaction(self._database, self.dialect, self.memory, Pipeline(_send_nothing))
        try:
            write(draft)
        except _NeedsReply:
            return write
        return draft._add_to

    def write_in_parts(self, items: Sequence[T], write: Callable[[Sequence[T]], object]) -> None:
        """Postgres works on one part while the next is being made. What `write` leaves unread gets no reply."""
        if len(items) <= PART:
            write(items)
            return
        with self.dialect.without_waiting(self.database) as start:
            for part in in_parts(items, PART):
                write(part)
                start(self._pipeline.unsent)
                self._pipeline.discard()

    def run(self, query: peewee.Query) -> int:
        """Runs a query, and returns how many rows it changed."""
        return self._send_query(query).changed

    def rows(self, query: peewee.Query) -> list[Values]:
        return self._send_query(query).rows

    def value(self, query: peewee.Query) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query)
        return rows[0][0] if rows else None

    def count(self, model: Any, *conditions: Condition) -> int:
        return int(self.value(model.select(peewee.SQL("count(*)")).where(ANY, *conditions)))

    def stream(self, query: peewee.Query) -> Iterator[Values]:
        return self.while_wanted(self.streams.enter_context(closing(self.dialect.stream(self.database, query))))

    def while_wanted(self, items: Iterable[T]) -> Iterator[T]:
        """Yields the items, and raises `Abandoned` between two of them once nobody waits for this read."""
        for item in items:
            if self.is_abandoned:
                raise Abandoned
            yield item

    def sql(self, statement: str, *parameters: object) -> list[Values]:
        """Runs plain SQL, with `?` for parameters. Use it where building a query would cost more than running it."""
        return self.send(statement, *parameters).rows

    def of_keys(self, query: str, keys: Sequence[int]) -> list[Values]:
        """Runs a query whose one parameter is these keys. With no keys it has no rows, and is not sent."""
        return self.sql(query, self.dialect.keys(keys)) if keys else []

    def send(self, statement: str, *parameters: object) -> Reply:
        """As `sql`, but it does not wait for the database."""
        return self._pipeline.send(Statement(statement.replace("?", self.dialect.param), parameters))

    def discard_unsent(self) -> None:
        self._pipeline.discard()

    def advisory_lock(self, name: str) -> None:
        """Locks a name until the transaction ends. On SQLite it does nothing, since there is one writer."""
        if self.dialect.advisory_lock:
            self.sql(self.dialect.advisory_lock, name)

    def plan_by_index(self) -> None:
        """Makes the rest of the transaction use an index wherever one would do, whatever the statistics say."""
        if self.dialect.plan_by_index:
            self.send(self.dialect.plan_by_index)

    def insert(self, rows: Sequence[Row], on_conflict: str = "") -> list[Reply]:
        """Inserts rows of one type. `on_conflict` is what follows those words in SQL."""
        replies, clause = [], on_conflict and f"WHERE true ON CONFLICT {on_conflict}"  # SQLite needs a WHERE there
        for part in self.parts_of(rows):
            table, columns = part[0].table, ", ".join(part[0].__struct_fields__)
            select, values = self.select_of(part)
            replies.append(self.send(f"INSERT INTO {table} ({columns}) {select} {clause}", *values))
        return replies

    def update(self, rows: Sequence[Row]) -> None:
        """Updates rows of one type, each found by its first field."""
        for part in self.parts_of(rows):
            table, (key, *others) = part[0].table, part[0].__struct_fields__
            assignments = ", ".join(f"{column} = given.{column}" for column in others)
            select, values = self.select_of(part)
            joined = f"FROM ({select}) AS given WHERE {table}.{key} = given.{key}"
            self.send(f"UPDATE {table} SET {assignments} {joined}", *values)

    def parts_of(self, rows: Sequence[T]) -> list[Sequence[T]]:
        """Divides rows among statements."""
        return in_parts(rows, self.dialect.bound_rows or _ROWS_A_STATEMENT)

    def select_of(self, rows: Sequence[Row]) -> tuple[str, list[object]]:
        """A SELECT that gives these rows, and its parameters.

        Taking a value out of JSON costs a database more than storing it, so one that many rows share is sent once.
        SQLite takes a full part's values as parameters. A part of another size would be a new statement to compile.
        """
        columns, whole = _described(self.dialect.rows_from_json, type(rows[0]))
        if len(rows) < _MANY_ROWS:
            return whole, [as_json(rows)]
        picks, shared, varying = [], [], dict[tuple[str, type], list[object]]()
        cells = list(chain.from_iterable(map(astuple, rows)))
        for place, (name, kind) in enumerate(columns):
            values = cells[place :: len(columns)]
            if varying and values[0] == values[-1] and values.count(values[0]) == len(values):
                picks.append(f"CAST(? AS {'bigint' if kind is int else 'text'}) AS {name}")
                shared.append(values[0])
            else:  # the first column always is, so that there are rows to count
                picks.append(name)
                varying[name, kind] = values
        listed = list(zip(*varying.values(), strict=True))
        if len(rows) == self.dialect.bound_rows:
            source, parameters = _rows_from_values(tuple(varying), len(rows)), [*chain.from_iterable(listed)]
        else:
            source, parameters = self.dialect.rows_from_json(tuple(varying)), [as_json(listed)]
        return f"SELECT {', '.join(picks)} FROM ({source}) AS listed", shared + parameters

    def given(self, **columns: type) -> str:
        """A table named `given`, whose rows are one parameter: `as_json` of a list of tuples."""
        return f"({self.dialect.rows_from_json(tuple(columns.items()))}) AS given"

    def is_among(self, column: peewee.Node, keys: Sequence[int]) -> Condition:
        """Tests a column against these keys, which travel as one parameter."""
        among = peewee.SQL(self.dialect.in_keys.replace("?", self.dialect.param), [self.dialect.keys(keys)])
        return peewee.NodeList((column, among))

    def unless_held(self, query: Query) -> Query:
        """Makes a query lock its rows, and pass over those that another transaction holds."""
        return query.for_update(skip_locked=True) if self.dialect.shared else query

    def delete(self, table: str, schedule_keys: Sequence[int], column: str = "schedule_key") -> None:
        if schedule_keys:
            self.send(f"DELETE FROM {table} WHERE {column} {self.dialect.in_keys}", self.dialect.keys(schedule_keys))

    def _add_to(self, other: "Transaction") -> None:
        for statement in self._pipeline.unsent:
            other._pipeline.send(statement)
        other.events += self.events
        other.tally.update(self.tally)

    def _send_query(self, query: peewee.Query) -> Reply:
        return self._pipeline.send(Statement(*self._database.get_sql_context().sql(query).query()))


Write = Callable[[Transaction], None]


class _NeedsReply(Exception):
    pass


def _send_nothing(statements: Sequence[Statement]) -> NoReturn:
    raise _NeedsReply


@cache
def _described(rows_from_json: Callable[[Columns], str], shape: type[Row]) -> tuple[Columns, str]:
    """Its columns, and the SELECT that gives such rows from a JSON list of them."""
    return shape.columns(), rows_from_json(shape.columns())


def _rows_from_values(columns: Columns, count: int) -> str:
    names = ", ".join(f"column{number} AS {name}" for number, (name, _) in enumerate(columns, 1))
    row = f"({','.join('?' * len(columns))})"
    return f"SELECT {names} FROM (VALUES {','.join([row] * count)})"
