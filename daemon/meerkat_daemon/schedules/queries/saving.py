"""The one writer of schedules' rows, a batch to a statement."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from meerkat_daemon.db.errors import RowRefused
from meerkat_daemon.db.tables import BodyRow, MetadataRow, ScheduleRow, SpecRow, StatusRow, VersionRow
from meerkat_daemon.db.transaction import Tallied, Transaction, Write
from meerkat_daemon.events import RunsEnded, ScheduleRef, SchedulesChanged, SessionRunEnded
from meerkat_daemon.ids import new_stamp
from meerkat_daemon.replays.queries import batch_turns
from meerkat_daemon.schedules.queries import loading, lookup, trash, versions
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.queries.lookup import Entry
from meerkat_daemon.schedules.queries.rows import (
    history_row,
    metadata_rows,
    open_run_row,
    reference,
    schedule_row,
    status_row,
    work_owed,
)
from meerkat_daemon.turns.queries import record
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import Schedule

LARGEST_INLINE_BODY = 2048  # bytes. A larger one has its own row, which deleting and claiming need not touch


class _Fields(Struct, gc=False):
    """The rows of a schedule's written fields. None says that those rows stay as they are."""

    row: ScheduleRow | SpecRow
    metadata: list[MetadataRow] | None
    body: list[BodyRow] | None


class _Saved(Struct, gc=False):
    schedule: Stored
    status: StatusRow
    reference: ScheduleRef
    versions: Sequence[VersionRow]
    fields: _Fields | None
    was_tallied: Tallied | None
    tallied: Tallied


class Rows:
    """What saves some schedules, be they new, loaded or taken from the trash.

    Making and encoding the rows is slow and needs no database, so an apply does it before its transaction.
    """

    def __init__(self, schedules: Iterable[Stored], now: int, stamp: int, by_scheduler: bool = False) -> None:
        self._by_scheduler = by_scheduler
        self._saved: list[_Saved] = []
        self._draft: Write | None = None
        for each in schedules:
            status = status_row(each.key, each, now, stamp)
            changes = versions.rows_of(each) if each.changes else ()
            tallied = _tallied_before_and_after(each, status.state)
            self._saved.append(_Saved(each, status, reference(each), changes, _fields(each), *tallied))

    def draft(self, tx: Transaction) -> None:
        self._draft = tx.draft(self._send)

    def take_out_stale(self, tx: Transaction) -> list[int]:
        """Leaves out those that someone has written since they were loaded, and returns their keys. Lock them first."""
        loaded = {it.schedule.key: it.schedule.stamp for it in self._saved if it.schedule.stored_state}
        stale = {key for key, stamp in lookup.stamps(tx, list(loaded)).rows if stamp != loaded[key]}
        if stale:
            self._saved, self._draft = [each for each in self._saved if each.schedule.key not in stale], None
        return sorted(stale)

    def write(self, tx: Transaction) -> None:
        """Those that were loaded must be locked. One that was set aside is thereby tried again."""
        if self._saved:
            (self._draft or self._send)(tx)

    def _send(self, tx: Transaction) -> None:
        saved, schedules = self._saved, [each.schedule for each in self._saved]
        if with_fields := [(each.schedule, each.fields) for each in saved if each.fields]:
            _write_fields(tx, with_fields)
        tx.update([each.status for each in saved if each.schedule.stored_state])
        tx.insert([each.status for each in saved if not each.schedule.stored_state])
        runs = [open_run_row(each.key, each, run) for each in schedules for run in each.runs]
        tx.delete("open_run", [each.key for each in schedules if each.stored_runs])
        tx.insert(runs)
        _write_ends(tx, schedules)
        versions.add(tx, [row for each in saved for row in each.versions])

        statuses = [each.status for each in saved]
        tx.tally.update([each.tallied for each in saved])
        tx.tally.subtract(Counter([each.was_tallied for each in saved if each.was_tallied]))
        tx.events += SchedulesChanged([it.reference for it in saved], self._by_scheduler), work_owed(statuses, runs)
        for schedule in schedules:
            schedule.fault = None


def reserve_keys(tx: Transaction, schedules: Iterable[Schedule]) -> Iterable[int]:
    """One for each that is new. They may be used in a later transaction, once this one has committed."""
    new = sum(not isinstance(each, Stored) for each in schedules)
    return tx.dialect.reserve_keys(tx.sql, new) if new else ()


def with_keys(schedules: Iterable[Schedule], new_keys: Iterable[int]) -> list[Stored]:
    keys = iter(new_keys)
    return [each if isinstance(each, Stored) else Stored(**asdict(each), key=next(keys)) for each in schedules]


def save(tx: Transaction, schedules: Collection[Schedule], now: int, *, by_scheduler: bool = False) -> int:
    """Writes schedules with the history rows that they gained, and returns the stamp that they now have."""
    keyed = [each for each in with_keys(schedules, reserve_keys(tx, schedules)) if each.key not in tx.faults]
    stamp = new_stamp()
    tx.write_in_parts(keyed, lambda part: Rows(part, now, stamp, by_scheduler).write(tx))
    return stamp


def _fields(schedule: Stored) -> _Fields | None:
    old, spec, is_live = schedule.stored_spec, schedule.spec, schedule.stored_state is not None
    if is_live and spec is old and schedule.owner is schedule.stored_owner:
        return None
    body, size = None, schedule.body_size
    if old is None or spec.body != old.body:
        size = len(spec.body) if spec.body and len(spec.body) > LARGEST_INLINE_BODY else 0
        body = [BodyRow(schedule.key, bytes(spec.body or b"").decode())] if size else []
    is_refiled = not (is_live and old and old.metadata == spec.metadata)
    metadata = metadata_rows(schedule.key, schedule) if is_refiled else None
    row = schedule_row(schedule.key, schedule, size)
    if is_live and old and _indexed(old) == _indexed(spec):
        return _Fields(SpecRow(schedule.key, row.updated_at, row.spec, row.owner, size), metadata, body)
    return _Fields(row, metadata, body)


def _tallied_before_and_after(schedule: Stored, state: str) -> tuple[Tallied | None, Tallied]:
    old, kind = schedule.stored_spec, _kind(schedule.spec)
    if not (old and schedule.stored_state):
        return None, (*kind, state)
    return (*(kind if old is schedule.spec else _kind(old)), schedule.stored_state), (*kind, state)


def _kind(spec: Spec) -> tuple[str, str, str]:
    return spec.tenant_id or "", spec.destination, ",".join(spec.roles)


def _indexed(spec: Spec) -> object:
    """What the columns beside the spec are made from. Most edits leave it alone, and so touch no index."""
    return spec.name, spec.destination, spec.tenant_id, spec.roles, spec.catch_up, spec.expect_within, spec.headers


def _write_fields(tx: Transaction, saved: Sequence[tuple[Stored, _Fields]]) -> None:
    live = [fields for each, fields in saved if each.stored_state]
    tx.update([fields.row for fields in live if isinstance(fields.row, SpecRow)])
    tx.update(reindexed := [fields.row for fields in live if isinstance(fields.row, ScheduleRow)])
    batch_turns.follow_destinations(tx, [row.key for row in reindexed])
    tx.delete("metadata", [fields.row.key for fields in live if fields.metadata is not None])
    restored = [fields for each, fields in saved if each.is_from_the_trash]
    tx.delete("body", [fields.row.key for fields in live + restored if fields.body is not None])
    trash.take_out(tx, [fields.row.key for fields in restored])
    tx.insert([fields.row for each, fields in saved if not each.stored_state])
    tx.insert([row for _, fields in saved for row in fields.metadata or ()])
    tx.insert([row for _, fields in saved for row in fields.body or ()])


def _write_ends(tx: Transaction, schedules: Sequence[Stored]) -> None:
    if ended := [(each, row) for each in schedules for row in each.ended]:
        tx.insert([history_row(each.key, row) for each, row in ended])
        tx.events.append(RunsEnded(list(ended)))
        tx.events += (SessionRunEnded(row.session, row.run_id) for _, row in ended if row.session and row.run_id)
    if with_ends := [each for each in schedules if each.recorded]:
        record.write(tx, with_ends)
        batch_turns.note_ends(tx, with_ends)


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
    stored = Stored(**asdict(fresh), key=broken.key, stored_state=broken.state, stored_runs=1)
    tx.faults.pop(broken.key, None)
    tx.tally[broken.tallied] -= 1
    batch_turns.cancel_those_of(tx, [broken.key])
    record.give_up(tx, broken.key)
    tx.delete("schedule_version", [broken.key])  # they are changes to fields that are lost
    save(tx, [stored], now)
