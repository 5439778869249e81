"""Remembers for a day which schedule an Idempotency-Key made."""

from collections.abc import Sequence

from meerkat_daemon.db.tables import IdempotencyRow
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkatctl.core.values.durations import DAY

MEMORY = DAY

Key = tuple[str, str]  # a token's id, and the header's value


_TAKING_OVER = """
    (token_id, name) DO UPDATE
    SET fingerprint = excluded.fingerprint, schedule_id = excluded.schedule_id, created_at = excluded.created_at
"""


def reserve(
    tx: Transaction, wanted: Sequence[IdempotencyRow], asked: Sequence[Key], now: int
) -> dict[Key, IdempotencyRow]:
    """Takes the keys of `wanted` that are not held, and returns the holders of `asked`. A race has one winner."""
    holders = {(row.token_id, row.name): row for row in reversed(wanted)}
    if holders:
        in_order = [holders[key] for key in sorted(holders)]  # the same on every node, so that none deadlocks
        clause = (
            f"{_TAKING_OVER} WHERE idempotency.created_at <= excluded.created_at - {MEMORY} RETURNING token_id, name"
        )
        holders = {key: holders[key] for reply in tx.insert(in_order, clause) for key in reply.rows}
    if others := [key for key in asked if key not in holders]:
        given = tx.dialect.rows_from_json((("token_id", str), ("name", str)))
        query = (
            f"SELECT {', '.join(IdempotencyRow.__struct_fields__)} FROM idempotency WHERE (token_id, name) IN ({given})"
        )
        held = (IdempotencyRow(*values) for values in tx.sql(query, as_json(others)))
        holders |= {(row.token_id, row.name): row for row in held if row.created_at > now - MEMORY}
    return holders
