"""The scheduler keeps each schedule that it has claimed, so that recording the answer loads nothing.

A copy is used only if nobody has written the schedule since. This process's own writes forget the copy, and on SQLite
there are no others. On Postgres, a row's `xmin` names the transaction that wrote it last.
"""

from collections.abc import Callable, Iterable, Sequence

from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.transaction import Transaction

_OWN_XID = "SELECT CAST(mod(txid_current(), 4294967296) AS text)"


def keep(tx: Transaction, saved: Sequence[Stored]) -> None:
    """Once the transaction has committed."""
    reply = tx.send(_OWN_XID) if saved and tx.dialect.shared else None

    def remember() -> None:
        version = reply.rows[0][0] if reply else None
        for schedule in saved:
            schedule.stored_state, schedule.stored_runs = schedule.state, len(schedule.runs)
            schedule.ended, schedule.ended_turns, schedule.changes = [], [], []
            tx.memory.copies[schedule.key] = schedule, version

    tx.after_commit.append(remember)


def forget(tx: Transaction, keys: Iterable[int]) -> None:
    for key in keys if tx.memory.copies else ():
        tx.memory.copies.pop(key, None)


def lock_unless_held(tx: Transaction, keys: Sequence[int]) -> Callable[[], dict[int, Stored | None]]:
    """Gives the keys that were locked, each with its copy if that is good. A copy is handed out once."""
    kept = {key: tx.memory.copies.pop(key, (None, None)) for key in keys}
    if not (keys and tx.dialect.shared):
        return lambda: {key: copy for key, (copy, _) in kept.items()}
    query = f"SELECT schedule_key, CAST(xmin AS text) FROM status WHERE schedule_key {tx.dialect.in_keys}"
    reply = tx.send(f"{query} {tx.dialect.lock_or_skip}", tx.dialect.keys(keys))
    return lambda: {key: kept[key][0] if kept[key][1] == version else None for key, version in reply.rows}
