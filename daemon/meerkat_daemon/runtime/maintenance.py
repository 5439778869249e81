"""Work done on the database itself rather than through the API."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.runtime import databases
from meerkat_daemon.runtime.first_start import mint_locally
from meerkat_daemon.runtime.settings import POSTGRES_SCHEMES, Settings
from meerkat_daemon.store.dialects.base import Purpose
from meerkat_daemon.store.dialects.sqlite import Sqlite
from meerkat_daemon.store.errors import DatabaseDamaged
from meerkat_daemon.store.migrations.runner import migrate
from meerkat_daemon.store.transaction import Transaction
from meerkat_daemon.store.transfer import copy_everything
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.errors import Conflict, Invalid


def recover_root_token(settings: Settings) -> Token:
    def mint(tx: Transaction) -> Token:
        migrate(tx)
        return mint_locally(tx, "recovered root", "root", Clock().now())

    with databases.connected(databases.existing(settings)) as connection:
        return connection.run(mint)


def backup(settings: Settings, target: Path) -> None:
    """The target appears whole or not at all."""
    source = _sqlite(settings, "use pg_dump to back up Postgres")
    if target.exists():
        raise Conflict(f"{target} exists; name a new file")
    try:
        with TemporaryDirectory(dir=target.parent) as folder:
            copy = Path(folder, "copy")
            copy.touch(mode=0o600)
            source.copy_to(copy)
            copy.rename(target)
    except OSError as error:
        raise Invalid(f"cannot write {target}: {error.strerror}; name another file") from None
    except DatabaseDamaged as damage:
        raise _damaged(source, damage) from None
    except source.errors as error:
        if isinstance(fault := source.translate(error), DatabaseDamaged):
            raise _damaged(source, fault) from None
        raise Invalid(f"cannot copy {source.place}: {error}; check the file, and the space for its copy") from None


def move_to_postgres(settings: Settings, url: str, progress: Callable[[str, int], None]) -> None:
    """All or nothing. It owns the file meanwhile, so no daemon can make a call that the copy would miss."""
    if not url.startswith(POSTGRES_SCHEMES):
        raise Invalid("--to is not a postgresql:// URL; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE")
    source, target = _sqlite(settings, "use pg_dump to move it"), databases.postgres(url, settings)
    with source.owned():
        with databases.connected(source) as writer:
            writer.run(migrate)
        with databases.connected(source, Purpose.READ) as reader:

            def copy(old: Transaction) -> None:
                with databases.connected(target) as postgres:
                    postgres.run(lambda new: copy_everything(old, new, progress))

            reader.run(copy)


def _damaged(source: Sqlite, damage: DatabaseDamaged) -> Invalid:
    return Invalid(f"{source.place} is damaged ({damage.reason}), so no copy was kept; restore an earlier backup")


def _sqlite(settings: Settings, advice: str) -> Sqlite:
    dialect = databases.existing(settings)
    if not isinstance(dialect, Sqlite):
        raise Invalid(f"this works on SQLite, and db names {dialect.place}; {advice}")
    return dialect
