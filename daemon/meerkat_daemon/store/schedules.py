"""Loads and saves whole schedules, a batch to a statement. Claims and closes pass through here, so it is plain SQL."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

import msgspec

from meerkat_daemon.store import nodes, tables
from meerkat_daemon.store.changes import ScheduleRef
from meerkat_daemon.store.dialects.base import Row
from meerkat_daemon.store.errors import RowRefused
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core import formats, lifecycle
from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.checks import check_stored
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import OpenRun, Schedule, ScheduleStatus
from meerkatctl.core.targets.kinds import is_route
from meerkatctl.core.timing import rules

P = ParamSpec("P")
T = TypeVar("T")

_read_spec = msgspec.json.Decoder(Spec).decode
_read_status = msgspec.json.Decoder(ScheduleStatus).decode
_read_run = msgspec.json.Decoder(OpenRun).decode
_JOINED = "FROM standing JOIN schedule ON schedule.key = standing.schedule_key"
_KNOWN = f"format <= {formats.CURRENT}"  # a newer row is left to the nodes that can read it
_SELECT = (
    f"SELECT key, id, created_at, updated_at, created_by, spec, state, open_runs, written_at, fault, data {_JOINED}"
)


class Stored(Schedule, kw_only=True, gc=False):
    """A schedule, with what saving it needs to know of the rows that it came from."""

    key: int
    stored_spec: Spec | None
    stored_state: str
    stored_runs: int
    written_at: int


class Entry(NamedTuple):
    """What is known of a schedule even when its JSON cannot be read."""

    key: int
    state: str
    name: str
    ref: ScheduleRef
    is_newer: bool


def entries(tx: Transaction, keys: Sequence[int], *, lock: bool = False) -> list[Entry]:
    return _entries(tx, f"schedule_key {tx.dialect.in_keys}", tx.dialect.keys(keys), lock)


def entry(tx: Transaction, schedule_id: str, *, lock: bool = False) -> Entry | None:
    return next(iter(_entries(tx, "id = ?", schedule_id, lock)), None)


def load(tx: Transaction, keys: Sequence[int], lock: str = "") -> list[Stored]:
    """In key order, which is the order in which every transaction waits for locks."""
    if not keys:
        return []
    where = f"schedule_key {tx.dialect.in_keys} AND {_KNOWN} ORDER BY schedule_key"
    if lock and tx.dialect.shared:
        # Locked first and read after: a join that waited for the lock would see the spec from before the wait.
        keys = [
            key for (key,) in tx.sql(f"SELECT schedule_key FROM standing WHERE {where} {lock}", tx.dialect.keys(keys))
        ]
    return _decode(tx, tx.sql(f"{_SELECT} WHERE {where}", tx.dialect.keys(keys)))


def lock_due(tx: Transaction, destination: str, now: int, limit: int) -> list[int]:
    """The keys of the destination's longest-owed schedules that no other transaction holds."""
    owed = (
        f"SELECT schedule_key FROM standing WHERE destination = ? AND due_at <= ? AND {_KNOWN} ORDER BY due_at LIMIT ?"
    )
    return [key for (key,) in tx.sql(f"{owed} {tx.dialect.lock_or_skip}", destination, now, limit)]


def first_owed(tx: Transaction, destination: str) -> Stored | None:
    """Without a lock, so that every node sees the same one."""
    owed = "SELECT schedule_key FROM standing WHERE destination = ? AND due_at IS NOT NULL ORDER BY due_at LIMIT 1"
    return next(iter(load(tx, [key for (key,) in tx.sql(owed, destination)])), None)


def apply(
    tx: Transaction, schedule: Stored, rule: Callable[Concatenate[Schedule, P], T], *args: P.args, **kwargs: P.kwargs
) -> T | None:
    """Applies a rule to one schedule of a batch. If the schedule is damaged it is set aside, and the others go on."""
    try:
        return rule(schedule, *args, **kwargs)
    except (OSError, MemoryError):
        raise  # the machine's trouble, not the schedule's
    except Exception as error:
        tx.faults[schedule.key] = error
        return None


def insert(tx: Transaction, schedules: Sequence[Schedule], now: int) -> None:
    nodes.check_all_can_read(tx, (schedule.spec for schedule in schedules))
    rows = [_schedule_row(schedule) for schedule in schedules]
    keys: dict[str, int] = dict(tx.insert(tables.Schedule, rows, skip=1, returning="RETURNING id, key"))
    tx.insert(tables.Metadata, [(keys[each.id], *pair) for each in schedules for pair in each.spec.metadata.items()])
    tx.insert(tables.Standing, [_standing_row(keys[each.id], each, each.state, now) for each in schedules])
    tx.tally.update(schedule.state for schedule in schedules)
    tx.changes.changed += map(_ref, schedules)


def save(tx: Transaction, schedules: Iterable[Stored], now: int) -> None:
    """Writes schedules that were loaded with a lock, with the history rows that they gained.

    One that was set aside is thereby tried again.
    """
    standings, had_runs, runs, history, ended, edited = [], [], [], [], [], []
    moves: Counter[str] = Counter()
    for schedule in schedules:
        key, state = schedule.key, schedule.state
        if key in tx.faults:
            continue
        schedule.fault = None
        standings.append(_standing_row(key, schedule, state, now))
        if schedule.stored_runs:
            had_runs.append(key)
        for run in schedule.runs:
            runs.append((key, run.id, run.turn.attempt, run.owner, run.lease_until, run.session, as_json(run)))
        for row in schedule.ended:
            history.append((key, row.ordinal, row.run_id, row.state, row.ended_at, as_json(row)))
            ended.append((schedule, row))
        if schedule.spec is not schedule.stored_spec:
            edited.append(schedule)
        if state != schedule.stored_state:
            moves[schedule.stored_state] -= 1
            moves[state] += 1
        tx.changes.changed.append(_ref(schedule))
    nodes.check_all_can_read(tx, (schedule.spec for schedule in edited))
    tx.update(tables.Standing, standings)
    tx.delete(tables.OpenRun, had_runs)
    tx.insert(tables.OpenRun, runs)
    tx.insert(tables.History, history)
    tx.update(tables.Schedule, [(schedule.key, *_schedule_row(schedule)) for schedule in edited])
    tx.delete(tables.Metadata, [schedule.key for schedule in edited])
    tx.insert(tables.Metadata, [(each.key, *pair) for each in edited for pair in each.spec.metadata.items()])
    tx.tally.update(moves)
    tx.changes.ended += ended
    tx.changes.stopped += ((row.session, row.run_id) for _, row in ended if row.session)


def save_one_by_one(tx: Transaction, schedules: Iterable[Stored], now: int) -> None:
    """Finds the schedule for which a batch could not be saved, and sets it aside."""
    for schedule in schedules:
        tx.sql("SAVEPOINT one")
        try:
            save(tx, [schedule], now)
        except Exception as error:
            if isinstance(error, tx.dialect.errors) and not isinstance(tx.dialect.translate(error), RowRefused):
                raise
            tx.sql("ROLLBACK TO one")
            tx.faults[schedule.key] = error
        tx.sql("RELEASE one")


def restore(tx: Transaction, keys: Sequence[int], now: int) -> int:
    """Puts back those of the schedules set aside that can be read, and says how many they were."""
    readable = [schedule for schedule in load(tx, keys, tx.dialect.lock) if schedule.fault]
    save(tx, readable, now)
    return len(readable)


def rebuild(tx: Transaction, broken: Entry, fresh: Schedule, keep_pause: bool, now: int) -> None:
    """Puts a new schedule in the place of one that cannot be read. Its history stays."""
    [(fresh.status.rows,)] = tx.sql("SELECT coalesce(max(ordinal), 0) FROM history WHERE schedule_key = ?", broken.key)
    if keep_pause:
        [(data,)] = tx.sql("SELECT data FROM standing WHERE schedule_key = ?", broken.key)
        with suppress(msgspec.DecodeError):
            fresh.status.pause = _read_status(data).pause
    fields = msgspec.structs.asdict(fresh)
    stored = Stored(
        **fields, key=broken.key, stored_spec=None, stored_state=broken.state, stored_runs=1, written_at=now
    )
    tx.faults.pop(broken.key, None)
    save(tx, [stored], now)


def delete(tx: Transaction, locked: Sequence[Entry]) -> None:
    keys = [each.key for each in locked]
    if with_targets := [each.key for each in locked if not is_route(each.ref.destination)]:
        in_hand = f"SELECT session, id FROM open_run WHERE session IS NOT NULL AND schedule_key {tx.dialect.in_keys}"
        tx.changes.stopped += tx.sql(in_hand, tx.dialect.keys(with_targets))
    for table in (tables.History, tables.OpenRun, tables.Metadata, tables.Standing, tables.Schedule):
        tx.delete(table, keys)
    tx.tally.subtract(each.state for each in locked)
    tx.changes.deleted += (each.ref for each in locked)


def split_roles(column: str) -> tuple[str, ...]:
    return tuple(column.split(",")) if column else ()


def _entries(tx: Transaction, where: str, parameter: str, lock: bool) -> list[Entry]:
    source = f"{_JOINED} WHERE {where} ORDER BY schedule_key"
    if lock and tx.dialect.shared:
        tx.sql(f"SELECT 1 {source} {tx.dialect.lock}", parameter)
    rows = tx.sql(f"SELECT key, state, name, id, schedule.destination, tenant_id, roles, format {source}", parameter)
    return [
        Entry(
            key,
            state,
            name,
            ScheduleRef(schedule_id, destination, tenant_id, split_roles(roles)),
            needed > formats.CURRENT,
        )
        for key, state, name, schedule_id, destination, tenant_id, roles, needed in rows
    ]


def _decode(tx: Transaction, rows: list[Row]) -> list[Stored]:
    loaded: dict[int, Stored] = {}
    for (
        key,
        schedule_id,
        created_at,
        updated_at,
        created_by,
        spec_json,
        state,
        open_runs,
        written_at,
        fault,
        data,
    ) in rows:
        try:
            spec = check_stored(_read_spec(spec_json))
            loaded[key] = Stored(
                id=schedule_id,
                spec=spec,
                created_at=created_at,
                updated_at=updated_at,
                created_by=created_by,
                status=_read_status(data),
                fault=fault,
                key=key,
                stored_spec=spec,
                stored_state=state,
                stored_runs=open_runs,
                written_at=written_at,
            )
        except (msgspec.DecodeError, Invalid) as error:
            tx.faults[key] = error
    if running := [key for key, schedule in loaded.items() if schedule.stored_runs]:
        query = f"SELECT schedule_key, data FROM open_run WHERE schedule_key {tx.dialect.in_keys}"
        for key, data in tx.sql(query, tx.dialect.keys(running)):
            try:
                loaded[key].runs.append(_read_run(data))
            except msgspec.DecodeError as error:
                tx.faults[key] = error
    return [schedule for key, schedule in loaded.items() if key not in tx.faults]


def _schedule_row(schedule: Schedule) -> Row:
    spec = schedule.spec
    return (
        schedule.id,
        spec.name,
        spec.name.casefold(),
        spec.destination,
        spec.tenant_id,
        ",".join(spec.roles),
        schedule.created_at,
        schedule.updated_at,
        schedule.created_by,
        as_json(spec),
    )


def _standing_row(key: int, schedule: Schedule, state: str, now: int) -> Row:
    status = schedule.status
    return (
        key,
        schedule.spec.destination,
        state,
        int(status.failing_since is not None),
        len(schedule.runs),
        lifecycle.claimable_at(schedule),
        lifecycle.next_try(schedule)[0],
        status.last_at,
        status.pause and status.pause.until,
        rules.retained_from(schedule) if state == "finished" else None,
        now,
        None,
        as_json(status),
        formats.needed_for(schedule.spec),
    )


def _ref(schedule: Schedule) -> ScheduleRef:
    spec = schedule.spec
    return ScheduleRef(schedule.id, spec.destination, spec.tenant_id, spec.roles)
