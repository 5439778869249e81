"""The schedules that a step has locked. Each is loaded once, and saved at the end."""

from collections.abc import Iterable

from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import loading
from meerkat_daemon.schedules.queries.loading import Stored

MAX_PER_STEP = 1000  # keeps a transaction short, however much is owed


class LockedSchedules:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self.by_key: dict[int, Stored] = {}

    def known(self, locked: Iterable[Stored]) -> list[Stored]:
        """Each as this step has left it so far."""
        return [self.by_key.get(each.key, each) for each in locked if each.key not in self._tx.faults]

    def lock(self, keys: Iterable[int]) -> list[Stored]:
        """It never waits: what another transaction holds is passed over."""
        return self.known(loading.lock_unless_held(self._tx, list(keys)))

    def add(self, changed: Iterable[Stored]) -> None:
        self.by_key.update((each.key, each) for each in changed)
