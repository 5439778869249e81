"""Writes back schedules that were loaded, a batch to a statement."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from meerkat_daemon.events import RunsEnded, SchedulesChanged, SessionRunEnded
from meerkat_daemon.store import batch_turns, copies, loading, undone, versions
from meerkat_daemon.store.columns import (
    history_row,
    open_run_row,
    reference,
    standing_row,
    work_owed,
)
from meerkat_daemon.store.entries import Entry
from meerkat_daemon.store.errors import RowRefused
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.transaction import Transaction
from meerkat_daemon.store.written_fields import WrittenFields
from meerkatctl.core.schedules.state import Schedule


def save(tx: Transaction, schedules: Iterable[Stored], now: int, *, by_scheduler: bool = False) -> None:
    """Writes schedules that were locked, with the history rows that they gained.

    One that was set aside is thereby tried again.
    """
    if not (sound := [schedule for schedule in schedules if schedule.key not in tx.faults]):
        return
    standings = [standing_row(each.key, each, now) for each in sound]
    ended = [(each, row) for each in sound for row in each.ended]
    runs = [open_run_row(each.key, run) for each in sound for run in each.runs]
    copies.forget(tx, (each.key for each in sound))
    tx.update(standings)
    tx.delete("open_run", [each.key for each in sound if each.stored_runs])
    tx.insert(runs)
    tx.insert([history_row(each.key, row) for each, row in ended])
    if with_ends := [each for each in sound if each.ended_turns]:
        undone.note_ends(tx, with_ends)
        batch_turns.note_ends(tx, with_ends)
    versions.add(tx, [row for each in sound if each.changes for row in versions.rows_of(each)])
    if edited := [each for each in sound if each.spec is not each.stored_spec]:
        WrittenFields(edited).write(tx)
    tx.tally.update([row.state for row in standings])
    tx.tally.subtract(Counter([each.stored_state for each in sound]))
    for schedule in sound:
        schedule.fault = None
    tx.events += SchedulesChanged([reference(each) for each in sound], by_scheduler), work_owed(standings, runs)
    if ended:
        tx.events.append(RunsEnded(list(ended)))
        tx.events += (SessionRunEnded(row.session, row.run_id) for _, row in ended if row.session and row.run_id)


def save_one_by_one(tx: Transaction, schedules: Iterable[Stored], now: int) -> None:
    """Finds the schedule for which the scheduler's batch could not be saved, and notes its fault."""
    for schedule in schedules:
        tx.sql("SAVEPOINT one")
        before = tx.tally.copy(), tx.events.copy()
        try:
            save(tx, [schedule], now, by_scheduler=True)
            tx.sql("RELEASE one")
        except Exception as error:
            if isinstance(error, tx.dialect.errors) and not isinstance(tx.dialect.translate(error), RowRefused):
                raise
            tx.discard_unsent()  # a rule may have failed between two statements
            tx.sql("ROLLBACK TO one")
            tx.tally, tx.events = before
            tx.faults[schedule.key] = error


def rebuild(tx: Transaction, broken: Entry, fresh: Schedule, now: int, *, keep_pause: bool) -> None:
    """Puts a new schedule in the place of one that cannot be read. Its history stays."""
    [(fresh.status.rows,)] = tx.sql("SELECT coalesce(max(ordinal), 0) FROM history WHERE schedule_key = ?", broken.key)
    if keep_pause:
        [(data,)] = tx.sql("SELECT data FROM status WHERE schedule_key = ?", broken.key)
        with suppress(msgspec.DecodeError):
            fresh.status.pause = loading.read_status(data).pause
    fields = msgspec.structs.asdict(fresh)
    stored = Stored(
        **fields, key=broken.key, stored_spec=None, stored_state=broken.state, stored_runs=1, written_at=now
    )
    tx.faults.pop(broken.key, None)
    batch_turns.cancel_those_of(tx, [broken.key])
    tx.delete("schedule_version", [broken.key])  # they are changes to fields that are lost
    save(tx, [stored], now)
