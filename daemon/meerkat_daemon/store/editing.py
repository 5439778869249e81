"""Writes many edits whose rows were made ahead, so that the transaction which must be all or nothing is short."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from meerkat_daemon.events import ScheduleRef, SchedulesChanged
from meerkat_daemon.store import columns, nodes, rows, saving, versions
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core import formats


class _Edit(NamedTuple):
    status_before: str
    state_before: str
    standing: rows.Standing
    written: saving.WrittenRows
    versions: list[rows.Version]
    reference: ScheduleRef


class EditedSchedules:
    def __init__(self, schedules: Sequence[Stored], edit: Callable[[Stored], None], now: int) -> None:
        """The caller sees to it that their written fields stay as they were read. Runs may come and go."""
        self._keys = [each.key for each in schedules]
        self._edits: dict[int, _Edit] = {}
        for schedule in schedules:
            status_before = as_json(schedule.status)
            edit(schedule)
            if not (schedule.runs or schedule.fault or schedule.ended or schedule.ended_turns):
                self._edits[schedule.key] = _Edit(
                    status_before,
                    schedule.stored_state,
                    columns.standing_row(schedule.key, schedule, now),
                    saving.written_rows(schedule),
                    versions.rows_of(schedule),
                    columns.reference(schedule),
                )
        self._newer = [each.spec for each in schedules if formats.needed_for(each.spec) > formats.FIRST]

    def write(self, tx: Transaction) -> list[int]:
        """They must be locked. Returns the keys of those that have moved on, which must be edited afresh."""
        nodes.check_all_can_read(tx, self._newer)
        idle = f"SELECT schedule_key, data FROM standing WHERE schedule_key {tx.dialect.in_keys} AND open_runs = 0"
        statuses: dict[int, str] = dict(tx.sql(f"{idle} AND fault IS NULL", tx.dialect.keys(self._keys)))
        edits = {key: edit for key, edit in self._edits.items() if statuses.get(key) == edit.status_before}
        standings = [edit.standing for edit in edits.values()]
        tx.update(standings)
        saving.save_written(tx, [edit.written for edit in edits.values()])
        versions.add(tx, [row for edit in edits.values() for row in edit.versions])
        tx.tally.update([standing.state for standing in standings])
        tx.tally.subtract([edit.state_before for edit in edits.values()])
        tx.events += SchedulesChanged([edit.reference for edit in edits.values()]), columns.work_owed(standings, [])
        return [key for key in self._keys if key not in edits]
