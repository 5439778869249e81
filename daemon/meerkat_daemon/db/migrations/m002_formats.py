"""Which format a row has and a node reads, and what logical replication needs."""

from meerkat_daemon.db.transaction import Transaction

# A row's format is the least that a node must know to read it. 0.1.0 names neither column, and so writes format 1.
_FORMATS = """
    ALTER TABLE standing ADD COLUMN format {int} NOT NULL DEFAULT 1;
    ALTER TABLE node ADD COLUMN format {int} NOT NULL DEFAULT 1;
    ALTER TABLE node ADD COLUMN version {text};
    ALTER TABLE node ADD COLUMN trouble {text}
"""


def _lock_in_the_order_of_a_step(tx: Transaction) -> None:
    """In any other order it would meet a busy node's step halfway, give way, and never get through."""
    if tx.dialect.kind == "postgres":
        tx.sql("LOCK TABLE revision, standing, node, tally")


def _identify_rows_for_replication(tx: Transaction) -> None:
    """Once a database is published, Postgres refuses to update a table whose rows it cannot tell apart."""
    if tx.dialect.kind == "postgres":
        tx.sql("ALTER TABLE tally REPLICA IDENTITY FULL")
        tx.sql("ALTER TABLE revision REPLICA IDENTITY FULL")


STEPS = (_lock_in_the_order_of_a_step, _FORMATS, _identify_rows_for_replication)
