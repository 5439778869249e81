"""Brings a database to this version's format, which is the number of migrations. A released one never changes.

One format writes at a time, so a migration may rename, rewrite and drop. Every transaction first reads the empty table
that is named for its node's format. Dropping that table waits for those transactions, and makes all later ones fail.
"""

import logging
import time
from collections.abc import Callable, Sequence

import msgspec

from meerkat_daemon.db import tables
from meerkat_daemon.db.migrations import (
    m001_tables,
    m002_formats,
    m003_erasure,
    m004_outages,
    m005_undo,
    m006_alerts,
    m007_slowness,
    m008_takeover,
    m009_record,
    m010_hanging,
    m011_incidents,
    m012_messages,
    m013_retry_after,
    m014_teams,
    m015_windows,
)
from meerkat_daemon.db.tables import Nodes, name_of
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.errors import CannotStart
from meerkatctl.core.access.signing import SigningKey
from meerkatctl.core.values.text import listed

Step = str | Callable[[Transaction], None]  # a script, or a function

MIGRATIONS: list[Sequence[Step]] = [
    m001_tables.STEPS,
    m002_formats.STEPS,
    m003_erasure.STEPS,
    m004_outages.STEPS,
    m005_undo.STEPS,
    m006_alerts.STEPS,
    m007_slowness.STEPS,
    m008_takeover.STEPS,
    m009_record.STEPS,
    m010_hanging.STEPS,
    m011_incidents.STEPS,
    m012_messages.STEPS,
    m013_retry_after.STEPS,
    m014_teams.STEPS,
    m015_windows.STEPS,
]
FENCE = f"format_{len(MIGRATIONS)}"

log = logging.getLogger("meerkat")


class VaultProof(msgspec.Struct):
    """What shows whether a vault key fits, in any format."""

    salt: bytes
    signing_key: str = ""  # until format 8
    signing_keys: list[SigningKey] = []

    @property
    def sealed(self) -> str:
        return self.signing_keys[0].sealed if self.signing_keys else self.signing_key


def stored_vault(tx: Transaction) -> str | None:
    """The vault's record, before any migration."""
    found = tx.sql("SELECT data FROM config WHERE kind = 'vault' AND name = 'key'") if stored_format(tx) else []
    return found[0][0] if found else None


def migrate(tx: Transaction) -> None:
    """Takes over from the nodes of an older format. Their rows go, so their open calls are resent at once."""
    tx.advisory_lock("schema")
    tx.dialect.prepare_migration(tx.database)
    if (stored := stored_format(tx)) == len(MIGRATIONS):
        return
    tx.sql("CREATE TABLE IF NOT EXISTS migration (number INTEGER PRIMARY KEY)")
    tx.sql(f"DROP TABLE IF EXISTS format_{stored}")
    steps, began = [step for steps in MIGRATIONS[stored:] for step in steps], time.monotonic()
    for done, step in enumerate(steps, 1):
        if callable(step):
            step(tx)
        else:
            _run_script(tx, step)
        if stored and (took := time.monotonic() - began) > 1:
            log.info("migrating the database: step %d of %d is done, after %.0f s", done, len(steps), took)
    for number in range(stored + 1, len(MIGRATIONS) + 1):
        tx.sql("INSERT INTO migration VALUES (?)", number)
    tx.sql(f"CREATE TABLE format_{len(MIGRATIONS)} (unused INTEGER)")
    tx.run(Nodes.delete())
    tx.dialect.tune(tx.database, ["migration", FENCE, *map(name_of, tables.ALL)])
    if stored:
        log.info("migrated the database from format %d to %d; replace any older node", stored, len(MIGRATIONS))


def check_is_current(tx: Transaction) -> None:
    """Refuses an older format. A command must not migrate it, since that stops nodes and starts none."""
    if stored_format(tx) < len(MIGRATIONS):
        raise CannotStart(f"{tx.dialect.place} is not in this version's format yet; start meerkatctl serve on it first")


def stored_format(tx: Transaction) -> int:
    """It is 0 for an empty database. One that is newer than this program, or is another application's, is refused."""
    present = {name for (name,) in tx.sql(tx.dialect.table_names)}
    if "migration" in present and any(name.startswith("format_") or name == "open_run" for name in present):
        stored: int = tx.sql("SELECT coalesce(max(number), 0) FROM migration")[0][0]
        if stored > len(MIGRATIONS):
            newer = f"has format {stored}, newer than this program's {len(MIGRATIONS)}"
            raise CannotStart(f"{tx.dialect.place} {newer}; upgrade meerkatctl")
        return stored
    names = {
        "migration",
        "standing",
        "node",
        "token",
        "revision",
        "undone",
        *map(name_of, tables.ALL),
    }  # also those on the way
    if taken := sorted(present & names):
        advice = "set db_schema to keep meerkatctl's apart" if tx.dialect.shared else "name another folder"
        raise CannotStart(f"{tx.dialect.place} has another application's table {listed(taken, 'and')}; {advice}")
    return 0


def _run_script(tx: Transaction, script: str) -> None:
    for statement in script.format(**tx.dialect.ddl).split(";"):
        tx.sql(statement)
