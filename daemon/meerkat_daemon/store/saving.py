"""Writes whole schedules, a batch to a statement. The SQL knows no rule: it indexes what the core worked out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from meerkat_daemon.events import RunsEnded, ScheduleRef, SchedulesChanged, SessionRunEnded
from meerkat_daemon.store import loading, nodes, rows
from meerkat_daemon.store.entries import Entry
from meerkat_daemon.store.errors import RowRefused
from meerkat_daemon.store.loading import Stored
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core import formats, lifecycle
from meerkatctl.core.schedules.state import EndedRun, OpenRun, Schedule


def insert(tx: Transaction, schedules: Sequence[Schedule], now: int) -> None:
    nodes.check_all_can_read(tx, (schedule.spec for schedule in schedules))
    keys: dict[str, int] = dict(tx.insert([_schedule_row(each) for each in schedules], returning="RETURNING id, key"))
    tx.insert([row for each in schedules for row in _metadata_rows(keys[each.id], each)])
    tx.insert([_standing_row(keys[each.id], each, now) for each in schedules])
    tx.tally.update(schedule.state for schedule in schedules)
    tx.events.append(SchedulesChanged([_ref(each) for each in schedules]))


def save(tx: Transaction, schedules: Iterable[Stored], now: int, *, by_scheduler: bool = False) -> None:
    """Writes schedules that were locked, with the history rows that they gained.

    One that was set aside is thereby tried again.
    """
    if not (sound := [schedule for schedule in schedules if schedule.key not in tx.faults]):
        return
    standings = [_standing_row(each.key, each, now) for each in sound]
    ended = [(each, row) for each in sound for row in each.ended]
    tx.update(standings)
    tx.delete("open_run", [each.key for each in sound if each.stored_runs])
    tx.insert([_open_run_row(each.key, run) for each in sound for run in each.runs])
    tx.insert([_history_row(each.key, row) for each, row in ended])
    _save_specs(tx, [each for each in sound if each.spec is not each.stored_spec])
    moves = Counter(row.state for row in standings)
    moves.subtract(each.stored_state for each in sound)
    tx.tally.update(moves)
    for schedule in sound:
        schedule.fault = None
    tx.events.append(SchedulesChanged([_ref(each) for each in sound], by_scheduler))
    if ended:
        tx.events.append(RunsEnded(list(ended)))
        tx.events += (SessionRunEnded(row.session, row.run_id) for _, row in ended if row.session and row.run_id)


def save_one_by_one(tx: Transaction, schedules: Iterable[Stored], now: int) -> None:
    """Finds the schedule for which the scheduler's batch could not be saved, and notes its fault."""
    for schedule in schedules:
        tx.sql("SAVEPOINT one")
        try:
            save(tx, [schedule], now, by_scheduler=True)
        except Exception as error:
            if isinstance(error, tx.dialect.errors) and not isinstance(tx.dialect.translate(error), RowRefused):
                raise
            tx.sql("ROLLBACK TO one")
            tx.faults[schedule.key] = error
        tx.sql("RELEASE one")


def rebuild(tx: Transaction, broken: Entry, fresh: Schedule, now: int, *, keep_pause: bool) -> None:
    """Puts a new schedule in the place of one that cannot be read. Its history stays."""
    [(fresh.status.rows,)] = tx.sql("SELECT coalesce(max(ordinal), 0) FROM history WHERE schedule_key = ?", broken.key)
    if keep_pause:
        [(data,)] = tx.sql("SELECT data FROM standing WHERE schedule_key = ?", broken.key)
        with suppress(msgspec.DecodeError):
            fresh.status.pause = loading.read_status(data).pause
    fields = msgspec.structs.asdict(fresh)
    stored = Stored(
        **fields, key=broken.key, stored_spec=None, stored_state=broken.state, stored_runs=1, written_at=now
    )
    tx.faults.pop(broken.key, None)
    save(tx, [stored], now)


def _save_specs(tx: Transaction, edited: Sequence[Stored]) -> None:
    nodes.check_all_can_read(tx, (schedule.spec for schedule in edited))
    tx.update([_schedule_row(each) for each in edited])
    tx.delete("metadata", [each.key for each in edited])
    tx.insert([row for each in edited for row in _metadata_rows(each.key, each)])


def _schedule_row(schedule: Schedule) -> rows.Schedule:
    spec = schedule.spec
    return rows.Schedule(
        id=schedule.id,
        name=spec.name,
        folded_name=spec.name.casefold(),
        destination=spec.destination,
        tenant_id=spec.tenant_id,
        roles=",".join(spec.roles),
        created_at=schedule.created_at,
        updated_at=schedule.updated_at,
        created_by=schedule.created_by,
        spec=as_json(spec),
    )


def _metadata_rows(key: int, schedule: Schedule) -> list[rows.Metadata]:
    return [rows.Metadata(schedule_key=key, name=name, value=value) for name, value in schedule.spec.metadata.items()]


def _standing_row(key: int, schedule: Schedule, now: int) -> rows.Standing:
    status, state = schedule.status, schedule.state
    return rows.Standing(
        schedule_key=key,
        destination=schedule.spec.destination,
        state=state,
        failing=int(status.failing_since is not None),
        open_runs=len(schedule.runs),
        due_at=lifecycle.claimable_at(schedule),
        next_at=lifecycle.next_try(schedule)[0],
        last_at=status.last_at,
        resume_at=status.pause.until if status.pause else None,
        finished_at=schedule.retained_from if state == "finished" else None,
        written_at=now,
        fault=None,
        data=as_json(status),
        format=formats.needed_for(schedule.spec),
    )


def _open_run_row(key: int, run: OpenRun) -> rows.OpenRun:
    return rows.OpenRun(
        schedule_key=key,
        id=run.id,
        attempt=run.turn.attempt,
        owner=run.owner,
        lease_until=run.lease_until,
        session=run.session,
        data=as_json(run),
    )


def _history_row(key: int, row: EndedRun) -> rows.History:
    return rows.History(
        schedule_key=key,
        ordinal=row.ordinal,
        run_id=row.run_id,
        state=row.state,
        ended_at=row.ended_at,
        data=as_json(row),
    )


def _ref(schedule: Schedule) -> ScheduleRef:
    spec = schedule.spec
    return ScheduleRef(schedule.id, spec.destination, spec.tenant_id, spec.roles)
