"""The rows that an edit of written fields changes."""

from collections.abc import Sequence
from typing import Any

from meerkat_daemon.store import batch_turns, columns, rows
from meerkat_daemon.store.rows import Ahead
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core.schedules.fields import Spec


class WrittenFields:
    """They do not depend on where a schedule stands."""

    def __init__(self, edited: Sequence[Stored]) -> None:
        self._specs, self._reindexed = Ahead[rows.Spec](), Ahead[rows.Schedule]()
        self._reindexed_keys, self._refiled_keys, self._metadata = list[int](), list[int](), Ahead[rows.Metadata]()
        for schedule in edited:
            old = schedule.stored_spec
            if old and _indexed(old) == _indexed(schedule.spec):
                self._specs.append(rows.Spec(schedule.key, schedule.updated_at, as_json(schedule.spec)))
            else:
                self._reindexed.append(columns.schedule_row(schedule))
                self._reindexed_keys.append(schedule.key)
            if not old or old.metadata != schedule.spec.metadata:
                self._metadata += columns.metadata_rows(schedule.key, schedule)
                self._refiled_keys.append(schedule.key)
        self.ahead: list[Ahead[Any]] = [self._specs, self._reindexed, self._metadata]

    def write(self, tx: Transaction) -> None:
        tx.update(self._specs)
        tx.update(self._reindexed)
        batch_turns.follow_destinations(tx, self._reindexed_keys)
        tx.delete("metadata", self._refiled_keys)
        tx.insert(self._metadata)


def _indexed(spec: Spec) -> object:
    return spec.name, spec.destination, spec.tenant_id, spec.roles
