"""Work done on the database itself rather than through the API."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from meerkat_daemon.db.dialects.base import Purpose
from meerkat_daemon.db.dialects.sqlite import Sqlite
from meerkat_daemon.db.errors import DatabaseDamaged
from meerkat_daemon.db.migrations.runner import check_is_current, migrate
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.db.transfer import copy_everything
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.parts import in_parts
from meerkat_daemon.runtime import databases, rekeying
from meerkat_daemon.runtime.first_start import mint_locally
from meerkat_daemon.runtime.settings import POSTGRES_SCHEMES, Settings
from meerkat_daemon.schedules.queries import lookup
from meerkat_daemon.vault.vault import KeySource, open_vault, write_new_key
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.errors import Conflict, Invalid
from meerkatctl.core.values.moments import to_datetime
from meerkatctl.system.files import write_private


def recover_root_token(settings: Settings) -> Token:
    with databases.connected(databases.existing(settings)) as connection:
        connection.run(check_is_current, in_any_format=True)
        return connection.run(lambda tx: mint_locally(tx, "recovered root", "root", Clock().now()))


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
            writer.run(migrate, in_any_format=True)
        with databases.connected(source, Purpose.READ) as reader:

            def copy(old: Transaction) -> None:
                with databases.connected(target) as postgres:
                    postgres.run(lambda new: copy_everything(old, new, progress), in_any_format=True)

            reader.run(copy)
        databases.move_mark(settings).touch()


class Rekeyed(NamedTuple):
    secrets: int
    old_key_file: Path | None


def rekey(settings: Settings) -> Rekeyed:
    """To the first key of `vault_key`, or to a new one in place of the key file's. It can be repeated after a crash."""
    source, dialect = settings.vault_keys(), databases.existing(settings)
    if len(source.supplied) == 1:
        raise Invalid("vault_key holds one key; give the new one and then the old, with a comma between them")
    with dialect.owned() if isinstance(dialect, Sqlite) else nullcontext(), databases.connected(dialect) as connection:
        connection.run(check_is_current, in_any_format=True)
        connection.run(lambda tx: open_vault(tx, source))  # before any file is written
        if not (source.supplied or source.next_file.exists()):
            write_new_key(source.next_file)
        vault, now = connection.run(lambda tx: open_vault(tx, source)), Clock().now
        secrets = connection.run(lambda tx: rekeying.move_configuration(tx, vault, now()))
        for keys in in_parts(connection.run(lookup.all_with_open_runs)):
            connection.run(partial(rekeying.move_open_runs, vault=vault, keys=keys, now=now()))
        return Rekeyed(secrets, None if source.supplied else _replace_key_file(source))


def _replace_key_file(source: KeySource) -> Path:
    """The old key is kept beside it, because earlier backups open with nothing else."""
    kept = source.file.with_name(f"{source.file.name}.until-{to_datetime(Clock().now()):%Y%m%dT%H%M%S%f}")
    write_private(kept, source.texts()[-1] + "\n")
    source.next_file.replace(source.file)
    return kept


def _damaged(source: Sqlite, damage: DatabaseDamaged) -> Invalid:
    return Invalid(f"{source.place} is damaged ({damage.reason}), so no copy was kept; restore an earlier backup")


def _sqlite(settings: Settings, advice: str) -> Sqlite:
    dialect = databases.existing(settings)
    if not isinstance(dialect, Sqlite):
        raise Invalid(f"this works on SQLite, and db names {dialect.place}; {advice}")
    return dialect
