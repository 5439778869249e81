"""Writes many edits whose rows were made ahead, so that the transaction which must be all or nothing is short."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import asdict

from meerkat_daemon.events import SchedulesChanged
from meerkat_daemon.store import columns, loading, rows, saving, versions
from meerkat_daemon.store.rows import Ahead
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.transaction import Transaction, as_json, update_statement
from meerkat_daemon.store.written_fields import WrittenFields

Edit = Callable[[Stored, int], None]  # makes a schedule's edit at a moment


class EditedSchedules:
    def __init__(self, schedules: Sequence[Stored], edit: Edit, now: int) -> None:
        """The caller sees to it that their written fields stay as they were read. Runs may come and go."""
        self._edit, self._keys = edit, [each.key for each in schedules]
        self._standings, self._states = Ahead[rows.EditedStanding](), dict[int, tuple[str, str]]()
        for schedule in schedules:
            data_before = as_json(schedule.status)
            edit(schedule, now)
            if not (schedule.runs or schedule.ended or schedule.ended_turns):
                standing = asdict(columns.standing_row(schedule.key, schedule, now))
                self._standings.append(rows.EditedStanding(**standing, data_before=data_before))
                self._states[schedule.key] = schedule.stored_state, schedule.state
        self._written = WrittenFields(schedules)
        self._versions = Ahead(row for each in schedules for row in versions.rows_of(each))
        self._events = SchedulesChanged([*map(columns.reference, schedules)]), columns.work_owed(self._standings, [])
        self.ahead: list[Ahead[Any]] = [self._standings, self._versions, *self._written.ahead]

    def write(self, tx: Transaction, now: int) -> None:
        """They must be locked."""
        unmoved = self._write_standings(tx)
        moved_on = loading.read(tx, [key for key in self._keys if key not in unmoved])
        for schedule in moved_on:
            self._edit(schedule, now)
            schedule.stored_spec, schedule.changes = schedule.spec, []  # those are written below, with the others'
        saving.save(tx, moved_on, now)
        self._written.write(tx)
        versions.add(tx, self._versions)
        tx.events += self._events

    def _write_standings(self, tx: Transaction) -> set[int]:
        """Returns the keys of those that still stood as they were read."""
        if not self._standings:
            return set()
        source, parameters = tx.source(self._standings)
        is_unmoved = "status.data = data_before AND status.open_runs = 0 AND status.fault IS NULL"
        query = f"{update_statement(rows.Standing, source)} AND {is_unmoved} RETURNING status.schedule_key"
        unmoved = {key for (key,) in tx.sql(query, *parameters)}
        for (before, after), count in Counter(self._states[key] for key in unmoved).items():
            tx.tally[before] -= count
            tx.tally[after] += count
        return unmoved
