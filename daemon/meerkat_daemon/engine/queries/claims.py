"""Locks and loads the schedules whose turns are owed, for all destinations at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from meerkat_daemon.db.dialects.base import Dialect
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.schedules.queries import loading
from meerkat_daemon.schedules.queries.loading import COLUMNS, Stored
from meerkat_daemon.schedules.queries.lookup import JOINED


class Share(NamedTuple):
    """Nothing of the destination's is due before `floor`. Starting there skips the index's dead entries."""

    destination: str
    floor: int
    calls: int


_SHARES = (("destination", str), ("floor", int), ("calls", int))
_OWED = "FROM status WHERE destination = share.destination AND due_at BETWEEN share.floor AND ?"


def lock(tx: Transaction, shares: Sequence[Share], now: int) -> Callable[[], list[Stored]]:
    """Gives each destination's longest-owed schedules that no other transaction holds, the earliest first."""
    if tx.dialect.shared:
        replies = [tx.send(_locking(tx.dialect), as_json(shares), now)] if shares else []
    else:  # SQLite takes no limit from a column, so each size of share has its statement
        by_size = defaultdict(list)
        for share in shares:
            by_size[share.calls].append(share)
        replies = [tx.send(_reading(tx.dialect), as_json(alike), now, size) for size, alike in by_size.items()]
    return lambda: loading.decode(tx, [row for reply in replies for row in reply.rows])


def first(tx: Transaction, destination: str) -> Stored | None:
    """Without a lock, so that every node sees the same one."""
    owed = "SELECT schedule_key FROM status WHERE destination = ? AND due_at IS NOT NULL ORDER BY due_at LIMIT 1"
    return next(iter(loading.read(tx, [key for (key,) in tx.sql(owed, destination)])), None)


def with_catch_up(tx: Transaction, share: Share, now: int) -> list[int]:
    """The keys of those among a share that can come to be too late."""
    owed = "SELECT schedule_key FROM status WHERE destination = ? AND due_at BETWEEN ? AND ?"
    query = f"""
        SELECT key FROM ({owed} ORDER BY due_at LIMIT ?) AS owed JOIN schedule ON key = schedule_key
        WHERE has_catch_up = 1
    """
    return [key for (key,) in tx.sql(query, share.destination, share.floor, now, share.calls)]


def _locking(dialect: Dialect) -> str:
    # Found again by ctid, to pass over a row that changed after the statement began: its spec would be stale.
    return f"""
        SELECT {COLUMNS} FROM ({dialect.rows_from_json(_SHARES)}) AS share
        CROSS JOIN LATERAL (SELECT ctid {_OWED} ORDER BY due_at LIMIT share.calls {dialect.lock_or_skip}) AS locked
        CROSS JOIN LATERAL (SELECT {COLUMNS}, due_at {JOINED} WHERE status.ctid = locked.ctid OFFSET 0) AS found
        ORDER BY due_at
    """


def _reading(dialect: Dialect) -> str:
    return f"""
        SELECT {COLUMNS} FROM ({dialect.rows_from_json(_SHARES)}) AS share
        CROSS JOIN status ON schedule_key IN (SELECT schedule_key {_OWED} ORDER BY due_at LIMIT ?)
        CROSS JOIN schedule ON key = schedule_key
        ORDER BY due_at
    """
