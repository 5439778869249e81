"""Removes a purged schedule's history, outputs, versions and body. A long history goes in the background, in batches.

Meanwhile its rows are found by no query, because their schedule is gone and its key is never used again.
"""

from collections.abc import Sequence

from meerkat_daemon.db.tables import NOT_DONE_SQL, ErasureRow
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.events import ErasureQueued, ScheduleRef, SchedulesDeleted, SessionRunEnded
from meerkat_daemon.replays.queries import batch_turns
from meerkat_daemon.schedules.queries.lookup import OF_LISTED, split_roles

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
        ("turn", "due_at, schedule_key", NOT_DONE_SQL, BATCH),
    ):
        some = f"SELECT {columns} FROM {table} WHERE schedule_key {tx.dialect.in_keys} AND {condition} LIMIT {limit}"
        deleted.append((tx.send(f"DELETE FROM {table} WHERE ({columns}) IN ({some})", tx.dialect.keys(keys)), limit))
    return all(reply.changed < limit for reply, limit in deleted)


def erase(tx: Transaction, locked: Sequence[int]) -> None:
    """Deletes the schedules for good."""
    begin(tx, locked)
    remove(tx, locked)


def remove(tx: Transaction, locked: Sequence[int]) -> None:
    """Takes the schedules out of every list. Their history and versions are left."""
    if not locked:
        return
    kind, deleted = "tenant_id, schedule.destination, roles, state", list[ScheduleRef]()
    by_kind = f"SELECT {kind}, {tx.dialect.joined}(id, ' ') {tx.dialect.from_keys} {OF_LISTED} GROUP BY {kind}"
    in_hand = f"SELECT session, id {tx.dialect.from_keys} JOIN open_run ON schedule_key = listed WHERE session != ''"
    kinds, runs = (tx.send(query, tx.dialect.keys(locked)) for query in (by_kind, in_hand))
    for tenant_id, destination, joined_roles, state, joined_ids in kinds.rows:
        ids, roles = joined_ids.split(" "), split_roles(joined_roles)
        tx.tally[tenant_id or "", destination, joined_roles, state] -= len(ids)
        deleted += [ScheduleRef(each, destination, tenant_id, roles) for each in ids]
    batch_turns.cancel_those_of(tx, locked)
    for table in ("open_run", "metadata", "status"):
        tx.delete(table, locked)
    tx.delete("schedule", locked, column="key")
    tx.events += [*(SessionRunEnded(*row) for row in runs.rows), SchedulesDeleted(deleted)]
