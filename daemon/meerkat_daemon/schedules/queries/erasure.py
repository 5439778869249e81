"""Removes a purged schedule's history, outputs, versions and body. A long history goes in the background, in batches.

Meanwhile its rows are found by no query, because their schedule is gone and its key is never used again.
"""

from collections.abc import Sequence

from meerkat_daemon.db.tables import ErasureRow
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.events import ErasureQueued, ScheduleRef, SchedulesDeleted, SessionRunEnded
from meerkat_daemon.replays.queries import batch_turns
from meerkat_daemon.schedules.queries.lookup import Entry
from meerkatctl.core.targets.destinations import is_route

BATCH = 2000  # history rows
_BODIES, _VERSIONS = 20, 100  # each may hold 256 KiB or more
_OUTPUTS = 200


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
    for table, columns, condition, limit in (
        ("body", "schedule_key", "true", _BODIES),
        ("schedule_version", "schedule_key, number", "true", _VERSIONS),
        ("run_output", "schedule_key, ordinal", "true", _OUTPUTS),
        ("history", "schedule_key, ordinal", "true", BATCH),
        # Done turns have no index by schedule. They hold only numbers, and are left to the sweep.
        ("turn", "due_at, schedule_key", "outcome != 'done'", BATCH),
    ):
        some = f"SELECT {columns} FROM {table} WHERE schedule_key {tx.dialect.in_keys} AND {condition} LIMIT {limit}"
        deleted.append((tx.send(f"DELETE FROM {table} WHERE ({columns}) IN ({some})", tx.dialect.keys(keys)), limit))
    return all(reply.changed < limit for reply, limit in deleted)


def erase(tx: Transaction, locked: Sequence[Entry]) -> None:
    """Deletes the schedules for good."""
    begin(tx, [each.key for each in locked])
    remove(tx, locked)


def remove(tx: Transaction, locked: Sequence[Entry]) -> None:
    """Takes the schedules out of every list. Their history and versions are left."""
    if not locked:
        return
    keys = [each.key for each in locked]
    if with_targets := [each.key for each in locked if not is_route(each.destination)]:
        in_hand = f"SELECT session, id FROM open_run WHERE session IS NOT NULL AND schedule_key {tx.dialect.in_keys}"
        tx.events += (SessionRunEnded(*row) for row in tx.sql(in_hand, tx.dialect.keys(with_targets)))
    batch_turns.cancel_those_of(tx, keys)
    for table in ("open_run", "metadata", "status"):
        tx.delete(table, keys)
    tx.delete("schedule", keys, column="key")
    tx.tally.subtract(each.tallied for each in locked)
    tx.events.append(SchedulesDeleted([ScheduleRef(it.id, it.destination, it.tenant_id, it.roles) for it in locked]))
