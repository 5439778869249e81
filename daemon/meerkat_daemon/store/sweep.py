"""Removes what is past its retention, a small batch to a transaction."""

from typing import Any

from peewee import ModelSelect, Tuple

from meerkat_daemon.store import audit, config, entries, idempotency, trash
from meerkat_daemon.store.tables import (
    AlertMessage,
    DeadNode,
    History,
    Idempotency,
    Incident,
    ReplayBatch,
    ReplayTurn,
    SessionTable,
    Standing,
    Trash,
    Undone,
)
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.alerting.messages import TRIED_FOR
from meerkatctl.core.values.durations import DAY

BATCH = 500


def sweep_batch(tx: Transaction, now: int) -> bool:
    """Returns whether more may be left. Rows that another transaction holds are left for the next sweep."""
    retention = config.current(tx).retention
    cutoff = now - retention.retention_days * DAY
    finished = Standing.select(Standing.schedule_key).where(Standing.finished_at < cutoff)
    keys = [key for (key,) in tx.rows(_free_batch(tx, finished))]
    entries.erase(tx, entries.by_keys(tx, keys))
    tx.run(SessionTable.delete().where(SessionTable.node.is_null(), SessionTable.seen_at < cutoff))
    expired = _free_batch(tx, Trash.select(Trash.key).where(Trash.deleted_at <= now - retention.trash_days * DAY))
    trash.purge(tx, purged := [key for (key,) in tx.rows(expired)])
    swept = [len(keys), len(purged)]
    if retention.audit_days:
        swept.append(audit.sweep(tx, now - retention.audit_days * DAY, BATCH))
    closed = ReplayBatch.select(ReplayBatch.key).where(ReplayBatch.closed_at.is_null(False))
    for table, columns, is_old in (
        (History, (History.schedule_key, History.ordinal), History.ended_at < cutoff),
        (Undone, (Undone.schedule_key, Undone.due_at), Undone.ended_at < cutoff),
        (
            ReplayTurn,
            (ReplayTurn.schedule_key, ReplayTurn.batch_key, ReplayTurn.place),
            ReplayTurn.batch_key.in_(closed),
        ),
        (Incident, (Incident.key,), Incident.resolved_at < cutoff),
        (Idempotency, (Idempotency.token_id, Idempotency.name), Idempotency.created_at <= now - idempotency.MEMORY),
    ):
        old = _free_batch(tx, table.select(*columns).where(is_old))
        swept.append(tx.run(table.delete().where(Tuple(*columns).in_(old))))
    tx.run(DeadNode.delete().where(DeadNode.at < now - DAY))
    tx.run(AlertMessage.delete().where(AlertMessage.next_at.is_null(), AlertMessage.created_at < now - 2 * TRIED_FOR))
    if BATCH not in swept:  # by now nothing refers to such a batch
        tx.run(ReplayBatch.delete().where(ReplayBatch.closed_at < cutoff))
    return BATCH in swept


def _free_batch(tx: Transaction, query: "ModelSelect[Any]") -> "ModelSelect[Any]":
    return query.limit(BATCH).for_update(skip_locked=True) if tx.dialect.shared else query.limit(BATCH)
