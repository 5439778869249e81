"""What the store asks of either database. The defaults suit one that has a single writer, and so needs no locks."""

import asyncio
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, Protocol

import peewee

from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.events import Event

Values = tuple[Any, ...]
Columns = tuple[tuple[str, type], ...]

IDENTITY = ("database", "identity")  # in the table config
PART = 250  # rows, of a large write that is made bit by bit


class Statement(NamedTuple):
    text: str
    parameters: Sequence[object] = ()


class Result(NamedTuple):
    rows: list[Values]
    changed: int


class Purpose(Enum):
    READ = auto()
    WRITE = auto()


class Dialect(Protocol):
    kind: str
    place: str  # for messages, so without a password
    shared: bool  # whether several processes write at once
    param: str
    errors: tuple[type[Exception], ...]  # the driver's, which `translate` reads
    ddl: dict[str, str]
    lock: str = ""
    lock_or_skip: str = ""
    lock_any: str = ""  # this and the next are for a table other than `status`
    lock_any_or_skip: str = ""
    keep_row: str = ""
    in_keys: str
    from_keys: str  # the same parameter, as a table with the column `listed`. SQLite joins quicker than it tests
    contains: str
    joined: str  # the aggregate that joins texts
    advisory_lock: str | None = None
    advisory_locks: str | None = None  # takes a JSON array of names, in an order that cannot deadlock
    plan_by_index: str | None = None  # for the rest of the transaction
    checkpoint: str | None = None
    bound_rows: int | None = None  # how many rows it takes as parameters, where that is quicker than JSON
    table_names: str  # a query
    identity: str | None = None  # a query for a text that a restored dump does not share with its original
    hold_name: str | None = None  # takes a name for as long as the connection lives
    is_name_free: str | None = None

    def check_path(self) -> None:
        """Refuses a way to the database over which the daemon cannot work."""
        return

    def database(self) -> peewee.Database: ...

    def prepare(self, database: peewee.Database, purpose: Purpose) -> None:
        """Sets up a new connection."""

    def prepare_migration(self, database: peewee.Database) -> None:
        """Sets up the transaction that changes the schema."""
        return

    def tune(self, database: peewee.Database, own_tables: Sequence[str]) -> None:
        """Gives a database that has only these tables the settings that suit them."""
        return

    def begin(self, purpose: Purpose) -> str: ...

    def execute(self, database: peewee.Database, statements: Sequence[Statement]) -> list[Result]:
        """In order, and in one round trip."""

    @contextmanager
    def without_waiting(self, database: peewee.Database) -> Iterator[Callable[[Sequence[Statement]], object]]:
        """Gives what runs statements whose results nobody needs. They may still be running until it is left."""
        yield partial(self.execute, database)

    def is_broken(self, database: peewee.Database) -> bool:
        """Whether the last error was the loss of the connection."""
        return False

    def rows_from_json(self, columns: Columns) -> str:
        """A SELECT of these columns from one parameter: a JSON array of arrays."""

    def reserve_keys(self, sql: Callable[..., list[Values]], count: int) -> Iterable[int]:
        """Takes keys for new schedules from the table's own counter."""

    def keys(self, keys: Sequence[int]) -> str:
        """The parameter of `in_keys` and `from_keys`."""

    def stream(self, database: peewee.Database, query: peewee.Query) -> Generator[Values, None, None]:
        """The rows of a query, without holding them all."""

    def translate(self, error: Exception) -> StoreError: ...

    def notify(self, events: Sequence[Event]) -> Statement | None:
        """What tells the other nodes of the events, when its transaction commits."""
        return None

    async def listen(self, publish: Callable[..., None]) -> None:
        """Publishes the other nodes' events until the connection fails."""
        await asyncio.Future()
