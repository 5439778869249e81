"""Opens the database that the settings name."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.settings import Settings
from meerkat_daemon.store.dialect import Dialect, Purpose
from meerkat_daemon.store.sqlite import Sqlite
from meerkat_daemon.store.store import Connection, DatabaseAway
from meerkat_daemon.store.transaction import Memory


def postgres(url: str, settings: Settings) -> Dialect:
    from meerkat_daemon.store.postgres import Postgres

    return Postgres(url, patience=max(settings.node_lease, 1000))


def existing(settings: Settings) -> Dialect:
    if settings.db:
        return postgres(settings.db, settings)
    if not settings.sqlite_file.exists():
        raise CannotStart(f"there is no database in {settings.data_dir}; name the daemon's folder with --data-dir")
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
        yield sqlite


@contextmanager
def explained(dialect: Dialect) -> Iterator[None]:
    """Before the daemon runs, a database that is away is a reason to stop rather than to wait."""
    try:
        yield
    except DatabaseAway as error:
        advice = "check the URL, and that the server runs" if dialect.shared else "check the file and its disk"
        raise CannotStart(f"cannot use {dialect.place}: {error.reason}; {advice}") from None


@contextmanager
def connected(dialect: Dialect, purpose: Purpose = Purpose.WRITE) -> Iterator[Connection]:
    with explained(dialect), closing(Connection(dialect, purpose, Memory())) as connection:
        yield connection
