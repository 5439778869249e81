"""Copies a whole SQLite database into an empty Postgres."""

from collections.abc import Callable
from itertools import islice

from meerkat_daemon.db import tables
from meerkat_daemon.db.migrations.runner import migrate
from meerkat_daemon.db.tables import Nodes, columns_of, name_of
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkatctl.core.errors import Conflict

_COPIED = [table for table in tables.ALL if table is not Nodes]


def copy_everything(source: Transaction, target: Transaction, progress: Callable[[str, int], None]) -> None:
    """Copies every table but the nodes', so calls that were in flight are resent at the first start."""
    migrate(target)
    target.run(tables.Revision.delete())
    for table in tables.ALL:
        if target.rows(table.select().limit(1)):
            raise Conflict(f"{target.dialect.place} already holds meerkatctl's data; name an empty database")
    for table in _COPIED:
        rows, columns = source.stream(table.select()), columns_of(table)
        insert = f"INSERT INTO {name_of(table)} ({', '.join(dict(columns))}) {target.dialect.rows_from_json(columns)}"
        while batch := list(islice(rows, 200)):
            target.sql(insert, as_json(batch))
            progress(name_of(table), len(batch))
    # Not the greatest key in each table: a purged schedule's is in none, and its done turns wait for the sweep.
    for name, last_key in source.sql("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
        target.sql("SELECT setval(pg_get_serial_sequence(?, 'key'), ?)", name, last_key)
    target.sql("ANALYZE " + ", ".join(map(name_of, _COPIED)))
