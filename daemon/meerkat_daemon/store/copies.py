"""The scheduler keeps each schedule that it has claimed, so that recording the answer loads nothing.

A copy is used only if its row still has the stamp that it was saved with.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from meerkat_daemon.store import entries
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.transaction import Transaction


def keep(tx: Transaction, saved: Sequence[Stored], stamp: int) -> None:
    for schedule in saved:
        kept = replace(schedule, ended=[], ended_turns=[], changes=[], stamp=stamp)
        kept.stored_state, kept.stored_runs = schedule.state, len(schedule.runs)
        tx.memory.copies[schedule.key] = kept


def lock_unless_held(tx: Transaction, keys: Sequence[int]) -> Callable[[], dict[int, Stored | None]]:
    """Gives the keys that were locked, each with its copy if that is good. A copy is handed out once."""
    kept = {key: tx.memory.copies.pop(key, None) for key in keys}
    if not kept:
        return dict
    reply = entries.stamps(tx, keys, tx.dialect.lock_or_skip)
    return lambda: {key: copy if (copy := kept[key]) and copy.stamp == stamp else None for key, stamp in reply.rows}
