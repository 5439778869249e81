"""Removes a purged schedule's history, versions and body. A long history goes in the background, in small batches.

Meanwhile its rows are found by no query, because their schedule is gone and its key is never used again.
"""

from collections.abc import Sequence

from meerkat_daemon.events import ErasureQueued
from meerkat_daemon.store.tables import ErasureRow
from meerkat_daemon.store.transaction import Transaction

BATCH = 2000  # history rows
_BODIES, _VERSIONS = 20, 100  # each may hold 256 KiB or more


def begin(tx: Transaction, keys: Sequence[int]) -> None:
    if keys and not _delete_some(tx, keys):
        tx.insert([ErasureRow(key) for key in keys])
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
    for table, columns, limit in (
        ("body", "schedule_key", _BODIES),
        ("schedule_version", "schedule_key, number", _VERSIONS),
        ("history", "schedule_key, ordinal", BATCH),
        ("undone", "schedule_key, due_at", BATCH),
    ):
        some = f"SELECT {columns} FROM {table} WHERE schedule_key {tx.dialect.in_keys} LIMIT {limit}"
        deleted.append((tx.send(f"DELETE FROM {table} WHERE ({columns}) IN ({some})", tx.dialect.keys(keys)), limit))
    return all(reply.changed < limit for reply, limit in deleted)
