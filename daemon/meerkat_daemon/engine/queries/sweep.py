"""Removes what is past its retention, a small batch to a transaction."""

from peewee import Tuple

from meerkat_daemon.db import audit, config
from meerkat_daemon.db.tables import (
    Batches,
    BatchTurns,
    DeadNodes,
    History,
    Idempotency,
    Incidents,
    Messages,
    Query,
    Sessions,
    Statuses,
    Trash,
    Undone,
)
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import erasure, idempotency, lookup, trash
from meerkatctl.core.alerting.messages import TRIED_FOR
from meerkatctl.core.values.durations import DAY

BATCH = 500


def sweep_batch(tx: Transaction, now: int) -> bool:
    """Returns whether more may be left. Rows that another transaction holds are left for the next sweep."""
    retention = config.current(tx).retention
    cutoff = now - retention.retention_days * DAY
    finished = Statuses.select(Statuses.schedule_key).where(Statuses.finished_at < cutoff)
    keys = [key for (key,) in tx.rows(_free_batch(tx, finished))]
    erasure.erase(tx, lookup.by_keys(tx, keys))
    tx.run(Sessions.delete().where(Sessions.node.is_null(), Sessions.seen_at < cutoff))
    expired = _free_batch(tx, Trash.select(Trash.key).where(Trash.deleted_at <= now - retention.trash_days * DAY))
    trash.purge(tx, purged := [key for (key,) in tx.rows(expired)])
    swept = [len(keys), len(purged)]
    if retention.audit_days:
        swept.append(audit.sweep(tx, now - retention.audit_days * DAY, BATCH))
    closed = Batches.select(Batches.key).where(Batches.closed_at.is_null(False))
    for table, columns, is_old in (
        (History, (History.schedule_key, History.ordinal), History.ended_at < cutoff),
        (Undone, (Undone.schedule_key, Undone.due_at), Undone.ended_at < cutoff),
        (
            BatchTurns,
            (BatchTurns.schedule_key, BatchTurns.batch_key, BatchTurns.place),
            BatchTurns.batch_key.in_(closed),
        ),
        (Incidents, (Incidents.key,), Incidents.resolved_at < cutoff),
        (Idempotency, (Idempotency.token_id, Idempotency.name), Idempotency.created_at <= now - idempotency.MEMORY),
    ):
        old = _free_batch(tx, table.select(*columns).where(is_old))
        swept.append(tx.run(table.delete().where(Tuple(*columns).in_(old))))
    tx.run(DeadNodes.delete().where(DeadNodes.at < now - DAY))
    tx.run(Messages.delete().where(Messages.next_at.is_null(), Messages.created_at < now - 2 * TRIED_FOR))
    if BATCH not in swept:  # by now nothing refers to such a batch
        tx.run(Batches.delete().where(Batches.closed_at < cutoff))
    return BATCH in swept


def _free_batch(tx: Transaction, query: Query) -> Query:
    return query.limit(BATCH).for_update(skip_locked=True) if tx.dialect.shared else query.limit(BATCH)
