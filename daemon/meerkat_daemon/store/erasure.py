"""Removes a purged schedule's history and versions. A long history goes in the background, in small batches.

Meanwhile its rows are found by no query, because their schedule is gone and its key is never used again.
"""

from collections.abc import Sequence

from meerkat_daemon.events import ErasureQueued
from meerkat_daemon.store import rows
from meerkat_daemon.store.transaction import Transaction

BATCH = 2000  # history rows


def begin(tx: Transaction, keys: Sequence[int]) -> None:
    if keys and not _delete_some(tx, keys):
        tx.insert([rows.Erasure(key) for key in keys])
        tx.events.append(ErasureQueued())


def go_on(tx: Transaction) -> bool:
    """Returns whether more may be left."""
    tx.advisory_lock("erasure")
    keys = [key for (key,) in tx.sql("SELECT schedule_key FROM erasure ORDER BY schedule_key LIMIT ?", BATCH)]
    if keys and _delete_some(tx, keys):
        tx.delete("erasure", keys)
    return bool(keys)


def _delete_some(tx: Transaction, keys: Sequence[int]) -> bool:
    """Returns whether that was all of it."""
    deleted = []
    for table, column in (("schedule_version", "number"), ("history", "ordinal"), ("undone", "due_at")):
        some = f"SELECT schedule_key, {column} FROM {table} WHERE schedule_key {tx.dialect.in_keys} LIMIT {BATCH}"
        deleted.append(
            tx.send(f"DELETE FROM {table} WHERE (schedule_key, {column}) IN ({some})", tx.dialect.keys(keys))
        )
    return all(reply.changed < BATCH for reply in deleted)
