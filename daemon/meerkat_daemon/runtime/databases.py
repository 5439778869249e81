"""Opens the database that the settings name."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

from meerkat_daemon.db.connection import Connection
from meerkat_daemon.db.dialects.base import Dialect, Purpose
from meerkat_daemon.db.dialects.sqlite import Sqlite
from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.db.transaction import Memory
from meerkat_daemon.errors import CannotStart
from meerkat_daemon.runtime.settings import Settings

T = TypeVar("T")

DOUBTFUL_WAIT = 10.0  # seconds: a refused connection may be a restart, or a wrong URL
_RETRY_WAIT = 0.25

log = logging.getLogger("meerkat")


def postgres(url: str, settings: Settings) -> Dialect:
    from meerkat_daemon.db.dialects.postgres import Postgres

    return Postgres(url, stall_timeout=max(settings.node_lease, 1000), schema=settings.db_schema)


def existing(settings: Settings) -> Dialect:
    if settings.db:
        return postgres(settings.db, settings)
    if not settings.sqlite_file.exists():
        raise CannotStart(f"there is no database in {settings.data_dir}; name the daemon's folder with --data-dir")
    _check_not_left_behind(settings)
    return Sqlite(settings.sqlite_file)


@contextmanager
def for_a_daemon(settings: Settings) -> Iterator[Dialect]:
    """Makes the data folder, and owns the SQLite file for as long as the daemon runs."""
    if settings.db:
        yield postgres(settings.db, settings)
        return
    sqlite = Sqlite(settings.sqlite_file)
    with ExitStack() as stack:
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(sqlite.owned())
        except OSError as error:
            raise CannotStart(
                f"cannot write in {settings.data_dir}: {error.strerror}; name another folder with --data-dir"
            ) from None
        _check_not_left_behind(settings)
        yield sqlite


def move_mark(settings: Settings) -> Path:
    """A file that says that the SQLite database beside it has been copied to Postgres."""
    return settings.sqlite_file.with_name(f"{settings.sqlite_file.name}.moved")


def _check_not_left_behind(settings: Settings) -> None:
    if (mark := move_mark(settings)).exists():
        raise CannotStart(
            f"{settings.sqlite_file} was moved to Postgres, so it is out of date and would repeat calls; use --db and "
            f"pg_dump or, to go back to this file on purpose, stop the Postgres nodes and delete {mark}"
        )


async def patiently(dialect: Dialect, work: Callable[[], Awaitable[T]], stop: asyncio.Event) -> T:
    """A step of a daemon's start. A fault that will pass is waited out, and one that may pass is given a while."""
    deadline, has_said = time.monotonic() + DOUBTFUL_WAIT, False
    while True:
        try:
            return await work()
        except StoreError as error:
            is_overdue = error.outlook == "unknown" and time.monotonic() >= deadline
            if error.outlook == "lasting" or is_overdue or stop.is_set():
                raise _unusable(dialect, error) from None
            if error.outlook == "passing":
                deadline = time.monotonic() + DOUBTFUL_WAIT
                if not has_said:
                    log.warning("waiting for %s: %s", dialect.place, error.reason)
                has_said = True
        await asyncio.sleep(_RETRY_WAIT)


@contextmanager
def connected(dialect: Dialect, purpose: Purpose = Purpose.WRITE) -> Iterator[Connection]:
    """For a command, which stops rather than wait for a database that is away."""
    try:
        with closing(Connection(dialect, purpose, Memory())) as connection:
            connection.check_path()
            yield connection
    except StoreError as error:
        raise _unusable(dialect, error) from None


def _unusable(dialect: Dialect, error: StoreError) -> CannotStart:
    return CannotStart(f"cannot use {dialect.place}: {error.reason}; {error.advice}")
