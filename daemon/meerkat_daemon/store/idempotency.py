"""Remembers for a day which schedule an Idempotency-Key made."""

from meerkat_daemon.store.tables import Idempotency
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.values.durations import DAY

MEMORY = DAY


def reserve(tx: Transaction, token_id: str, name: str, fingerprint: str, schedule_id: str, now: int) -> tuple[str, str]:
    """Takes the key unless it is held, and returns its holder's fingerprint and schedule. A race has one winner."""
    this_key = (Idempotency.token_id == token_id) & (Idempotency.name == name)
    tx.run(Idempotency.delete().where(this_key, Idempotency.created_at <= now - MEMORY))
    row = Idempotency.insert(
        token_id=token_id, name=name, fingerprint=fingerprint, schedule_id=schedule_id, created_at=now
    )
    tx.run(row.on_conflict_ignore())
    [(held_for, holder)] = tx.rows(Idempotency.select(Idempotency.fingerprint, Idempotency.schedule_id).where(this_key))
    return held_for, holder
