"""Making, reading and cancelling batches of replays."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.db.tables import BatchRow, BatchTurnRow
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations.operation import Actor, Operation, finds, in_parts, reads, scans, writes
from meerkat_daemon.replays.queries import batches, past_turns
from meerkat_daemon.replays.queries.batches import FILLING
from meerkat_daemon.replays.queries.past_turns import PastTurn
from meerkat_daemon.replays.use_cases import feeding
from meerkat_daemon.schedules.queries import loading, lookup, search
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.turns.queries import undone
from meerkat_daemon.turns.queries.undone import TurnKey
from meerkatctl.core import lifecycle
from meerkatctl.core.batches import MAX_TURNS, OF_UNDONE_TURNS, ReplayBatch, Replays, calendar_turns, too_many
from meerkatctl.core.errors import Conflict, Invalid, NotFound
from meerkatctl.core.schedules.filters import Filter, Order
from meerkatctl.core.schedules.identifiers import row_id, split_row_id
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values.text import counted, quoted

_PART = 1000  # turns to a transaction


async def create(actor: Actor, wanted: Filter, replays: Replays) -> ReplayBatch:
    turns = await _find(actor, wanted, replays)
    if replays.dry_run:
        return _dry_run(actor, replays, len(turns))
    key = await _begin(actor, batch_id := new_id("rpl"), replays)
    try:
        places = Counter[int]()
        for part in in_parts(turns, _PART):
            await _fill(actor, key, wanted, replays, part, places)
        return await _start(actor, key, batch_id)
    except BaseException:
        with suppress(StoreError):  # then it is given up once it has stood still for a while
            await asyncio.shield(_give_up(actor, key))
        raise


@writes
def replay_row(op: Operation, schedule_id: str, history_row: str) -> Schedule:
    """Makes a batch of one turn, which is handed over at once or else refused."""
    schedule, (owner, ordinal) = reach.schedule(op, schedule_id, lock=True), split_row_id(history_row) or (None, 0)
    found = list(past_turns.of_rows(op.tx, [(schedule.key, ordinal)]))
    if owner != schedule.id or not found:
        raise NotFound(f"this schedule has no history row {quoted(history_row)}; list its runs", "replayOf")
    lifecycle.check_ready(schedule)
    key = batches.begin(op.tx, batch_id := new_id("rpl"), "rows", None, op.actor.token, op.now)
    turn = BatchTurnRow(schedule.key, key, 0, "sent", schedule.spec.destination, found[0].due_at, ordinal)
    batches.fill(op.tx, key, [turn], op.now)
    batches.change_state(op.tx, key, FILLING, "running")
    feeding.send(op, batch_id, [(schedule, turn)])
    op.audit("schedule.replay", (schedule.id, f"{schedule.spec.name}: {history_row}"))
    return schedule


@scans
def listed(op: Operation, paging: Paging) -> Page[ReplayBatch]:
    return batches.page(op.tx, _maker(op), paging)


@reads
def get(op: Operation, batch_id: str) -> ReplayBatch:
    return batches.view(op.tx, _stored(op, batch_id))


async def cancel(actor: Actor, batch_id: str) -> ReplayBatch:
    await feeding.withdraw(actor, await _cancel(actor, batch_id))
    return await get(actor, batch_id)


@writes
def _cancel(op: Operation, batch_id: str) -> int:
    batch = _stored(op, batch_id)
    if batches.view(op.tx, batch).waiting and batches.change_state(op.tx, batch.key, "running", "cancelled"):
        op.audit("replay.cancel", (batch_id, ""))
    return batch.key


def _stored(op: Operation, batch_id: str) -> BatchRow:
    if batch := batches.by_id(op.tx, _maker(op), batch_id):
        return batch
    raise NotFound(f"there is no batch {quoted(batch_id)}; list the replays to find its id")


def _maker(op: Operation) -> str | None:
    """A bounded token reaches only the batches that it made."""
    return op.actor.token.id if op.actor.token.is_bounded else None


@finds
def _find(op: Operation, wanted: Filter, replays: Replays) -> list[PastTurn]:
    """By schedule, and oldest first."""
    if wanted.id is not None:
        spec = reach.schedule(op, wanted.id).spec
        if replays.which == "calendar" and not spec.cron:
            raise Invalid(f"which: {quoted(spec.name)} has no calendar; send its past turns with replay --all", "which")
    found = list(islice(_named(op, Selection(wanted, op.reach), replays), MAX_TURNS + 1))
    if len(found) > MAX_TURNS:
        raise too_many()
    turns = {TurnKey(turn.schedule_key, turn.due_at): turn for turn in found}
    if replays.which not in OF_UNDONE_TURNS:
        for key in _under_way(op, sorted(turns)):
            turns.pop(key, None)
    return [turns[key] for key in sorted(turns)]


def _named(op: Operation, selection: Selection, replays: Replays) -> Iterable[PastTurn]:
    match replays.which:
        case "undone":
            return past_turns.undone_between(op.tx, selection, replays.since, replays.until)
        case "latest":
            return past_turns.latest_undone(op.tx, selection, replays.since)
        case "all":
            return past_turns.of_the_rule_between(op.tx, selection, replays.since, replays.until)
        case "calendar":
            return _of_calendars(op, selection, replays)
        case "rows":
            return _of_rows(op, replays.rows)


def _of_calendars(op: Operation, selection: Selection, replays: Replays) -> Iterator[PastTurn]:
    for keys in in_parts(search.find(op.tx, selection, Order(), Paging()).items):
        for schedule in (each for each in loading.read(op.tx, keys) if each.spec.cron):
            for due_at in calendar_turns(schedule, replays.since, replays.until):
                yield PastTurn(schedule.key, due_at, None)


def _of_rows(op: Operation, named: Sequence[tuple[str, int]]) -> Iterator[PastTurn]:
    for part in in_parts(named, _PART):
        stored = lookup.by_keys(op.tx, list(lookup.keys_by_id(op.tx, [each for each, _ in part]).values()))
        keys = {entry.id: entry.key for entry in stored if op.reach.holds(entry)}
        found = past_turns.of_rows(op.tx, [(keys[each], ordinal) for each, ordinal in part if each in keys])
        turns = {(turn.schedule_key, turn.ordinal): turn for turn in found}
        for each, ordinal in part:
            if (turn := turns.get((keys.get(each, 0), ordinal))) is None:
                row = quoted(row_id(each, ordinal))
                raise NotFound(f"there is no history row {row}; list the runs to find its id", "rows")
            yield turn


def _under_way(op: Operation, turns: Sequence[TurnKey]) -> Iterator[TurnKey]:
    """Turns that are owed or have a try to come, and undone ones that are being replayed. None may go twice at once."""
    for part in in_parts(turns, _PART):
        yield from (key for key, is_free in undone.free_for(op.tx, part, None).items() if not is_free)
        for schedule in loading.read(op.tx, sorted({key for key, _ in part})):
            due = [turn.due_at for turn in schedule.open_turns] + [schedule.status.next_at or 0]
            yield from (TurnKey(schedule.key, due_at) for due_at in due)


def _dry_run(actor: Actor, replays: Replays, total: int) -> ReplayBatch:
    return ReplayBatch(
        id="",
        state="finished",
        total=total,
        done=0,
        failed=0,
        waiting=total,
        cancelled=0,
        which=replays.which,
        rate=replays.rate,
        created_at=actor.resources.now() // 1000,
        created_by=actor.token.name,
    )


@writes
def _begin(op: Operation, batch_id: str, replays: Replays) -> int:
    return batches.begin(op.tx, batch_id, replays.which, replays.rate, op.actor.token, op.now)


@writes
def _fill(
    op: Operation, key: int, wanted: Filter, replays: Replays, part: Sequence[PastTurn], places: Counter[int]
) -> None:
    """`places` counts the turns that each schedule has so far."""
    locked = reach.lock_matching(op, wanted, sorted({turn.schedule_key for turn in part}))
    destinations = {entry.key: entry.destination for entry in lookup.by_keys(op.tx, locked)}
    is_free = undone.free_for(op.tx, [TurnKey(turn.schedule_key, turn.due_at) for turn in part], key)
    turns = []
    for schedule_key, due_at, ordinal in part:
        if schedule_key in destinations and is_free.get(
            TurnKey(schedule_key, due_at), replays.which not in OF_UNDONE_TURNS
        ):
            place, destination = places[schedule_key], destinations[schedule_key]
            state = "behind" if place else "next"
            turns.append(BatchTurnRow(schedule_key, key, place, state, destination, due_at, ordinal))
            places[schedule_key] += 1
    undone.hand_to(op.tx, [TurnKey(turn.schedule_key, turn.due_at) for turn in turns], key)
    batches.fill(op.tx, key, turns, op.now)


@writes
def _start(op: Operation, key: int, batch_id: str) -> ReplayBatch:
    if not batches.change_state(op.tx, key, FILLING, "running"):
        raise Conflict("storing this batch took so long that it was given up; ask again")
    batch = batches.view(op.tx, _stored(op, batch_id))
    op.audit("replay.create", (batch_id, f"{counted(batch.total, 'turn')} ({batch.which})"))
    return batch


@writes
def _give_up(op: Operation, key: int) -> None:
    batches.change_state(op.tx, key, FILLING, "cancelled")
