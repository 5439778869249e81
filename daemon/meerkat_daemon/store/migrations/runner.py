"""Brings a database's schema up to date. A migration never changes once released: add another.

A migration only adds, because nodes of the release before go on working beside the one that ran it.
"""

from collections.abc import Callable, Sequence

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.store import tables
from meerkat_daemon.store.migrations import (
    m001_tables,
    m002_formats,
    m003_erasure,
    m004_outages,
    m005_undo,
    m006_alerts,
    m007_slowness,
)
from meerkat_daemon.store.tables import name_of
from meerkat_daemon.store.transaction import Transaction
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
]


def migrate(tx: Transaction) -> None:
    tx.advisory_lock("schema")
    tx.dialect.prepare_migration(tx.database)
    applied = _applied(tx)
    if applied > len(MIGRATIONS):
        raise CannotStart(
            f"{tx.dialect.place} has schema {applied}, newer than this program's {len(MIGRATIONS)}; upgrade meerkatctl"
        )
    for number, steps in enumerate(MIGRATIONS[applied:], applied + 1):
        for step in steps:
            if callable(step):
                step(tx)
            else:
                _run_script(tx, step)
        tx.sql("INSERT INTO migration VALUES (?)", number)


def _applied(tx: Transaction) -> int:
    present = {name for (name,) in tx.sql(tx.dialect.table_names)}
    if {"migration", "standing", "open_run"} <= present:
        applied: int = tx.sql("SELECT coalesce(max(number), 0) FROM migration")[0][0]
        return applied
    if taken := sorted(present & {"migration", *map(name_of, tables.ALL)}):
        advice = "set db_schema to keep meerkatctl's apart" if tx.dialect.shared else "name another folder"
        raise CannotStart(f"{tx.dialect.place} has another application's table {listed(taken, 'and')}; {advice}")
    tx.sql("CREATE TABLE migration (number INTEGER PRIMARY KEY)")
    return 0


def _run_script(tx: Transaction, script: str) -> None:
    for statement in script.format(**tx.dialect.ddl).split(";"):
        tx.sql(statement)
