"""The scheduler keeps each schedule that it has claimed, so that recording the answer loads nothing.

A copy is used only if its row still has the stamp that it was saved with.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import lookup
from meerkat_daemon.schedules.queries.loading import Stored


class ClaimedSchedules:
    def __init__(self) -> None:
        self._by_key: dict[int, Stored] = {}

    def keep(self, saved: Sequence[Stored], stamp: int) -> None:
        for schedule in saved:
            kept = self._by_key[schedule.key] = replace(schedule, ended=[], recorded=[], changes=[], stamp=stamp)
            kept.stored_state, kept.stored_runs = schedule.state, len(schedule.runs)

    def lock_unless_held(self, tx: Transaction, keys: Sequence[int]) -> Callable[[], dict[int, Stored | None]]:
        """Gives the keys that were locked, each with its copy if that is good. A copy is handed out once."""
        if not (kept := {key: self._by_key.pop(key, None) for key in keys}):
            return dict
        reply = lookup.stamps(tx, keys, tx.dialect.lock_or_skip)
        return lambda: {key: it if (it := kept[key]) and it.stamp == stamp else None for key, stamp in reply.rows}
