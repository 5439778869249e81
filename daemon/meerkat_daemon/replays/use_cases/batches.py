"""Making, reading and cancelling batches of replays."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from meerkat_daemon.access import queries as token_queries
from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.db.tables import BatchRow, BatchTurnRow
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations.operation import Actor, Operation, reads, scans, writes
from meerkat_daemon.parts import in_parts
from meerkat_daemon.replays.queries import batch_turns, batches
from meerkat_daemon.replays.queries.batches import FILLING
from meerkat_daemon.replays.use_cases import feeding
from meerkat_daemon.routes import queries as route_queries
from meerkat_daemon.schedules.queries import lookup, saving
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.turns.queries import record
from meerkat_daemon.turns.queries.past_turns import of_rows
from meerkat_daemon.turns.use_cases import past_turns
from meerkat_daemon.turns.use_cases.past_turns import PastTurn
from meerkatctl.core import lifecycle
from meerkatctl.core.batches import ReplayBatch, Replays
from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.explaining import why
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.identifiers import split_row_id
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values.text import counted, quoted

_LOOKED_AT = 100  # schedules, to say what a batch waits for


async def create(actor: Actor, wanted: Filter, replays: Replays) -> ReplayBatch:
    turns = await past_turns.find(actor, wanted, replays)
    if replays.dry_run:
        by_route = await past_turns.by_route(actor, [(turn.schedule_key, 1) for turn in turns])
        return _dry_run(actor, replays, len(turns), by_route)
    key = await _begin(actor, batch_id := new_id("rpl"), replays)
    try:
        places = Counter[int]()
        for part in in_parts(turns, past_turns.PART):
            await _fill(actor, key, wanted, replays, part, places)
        return await _start(actor, key, batch_id)
    except BaseException:
        with suppress(StoreError):  # then it is given up once it has stood still for a while
            await asyncio.shield(_give_up(actor, key))
        raise


@writes
def replay_row(op: Operation, schedule_id: str, history_row: str, *, again: bool) -> Schedule:
    """Makes a batch of one turn, which is handed over at once or else refused."""
    schedule = reach.schedule(op, schedule_id, lock=True)
    owner, ordinal = split_row_id(history_row) or (None, 0)
    found = of_rows(op.tx, [(schedule.key, ordinal)])
    if owner != schedule.id or not found:
        raise NotFound(f"this schedule has no history row {quoted(history_row)}; list its runs", "replayOf")
    latest = found[schedule.key, ordinal][-1]
    lifecycle.check_ready(schedule)
    op.audit("schedule.replay", (schedule.id, f"{schedule.spec.name}: {history_row}"))
    if lifecycle.has_in_hand(schedule, latest.due_at):
        if again:
            raise Conflict("this turn is still owed or open, so it cannot be done again yet; leave again out", "again")
        lifecycle.hasten(schedule, latest.due_at, ordinal, op.now)
        saving.save(op.tx, [schedule], op.now)
        return schedule
    key = batches.begin(op.tx, batch_id := new_id("rpl"), "rows", None, op.actor.token, op.now, again=again)
    turn = BatchTurnRow(schedule.key, key, 0, "sent", schedule.spec.destination, latest.due_at, ordinal, 0)
    batches.fill(op.tx, key, [turn], op.now)
    batches.change_state(op.tx, key, FILLING, "running")
    feeding.send(op, batch_id, [(schedule, turn)], record.look_up(op.tx, [feeding.key_of(turn)]), again=again)
    return schedule


@scans
def listed(op: Operation, paging: Paging) -> Page[ReplayBatch]:
    return batches.page(op.tx, _makers(op), paging)


@reads
def get(op: Operation, batch_id: str) -> ReplayBatch:
    return _with_its_waits(op, _stored(op, batch_id))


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
    if batch := batches.by_id(op.tx, _makers(op), batch_id):
        return batch
    raise NotFound(f"there is no batch {quoted(batch_id)}; list the replays to find its id")


def _with_its_waits(op: Operation, batch: BatchRow) -> ReplayBatch:
    view = batches.view(op.tx, batch)
    if view.waiting:
        keys = batch_turns.schedules_in(op.tx, batch.key, ["sent"], _LOOKED_AT)
        keys += batch_turns.schedules_in(op.tx, batch.key, ["next"], _LOOKED_AT) if batch.state == "running" else []
        states = route_queries.every(op.tx)
        view.waiting_for = why.batch_waits(reach.among(op, keys), batch.rate, op.configuration, states, op.now)
    return view


def _makers(op: Operation) -> list[str] | None:
    """A bounded token reaches the batches of the tokens that reach no more than it does."""
    return token_queries.ids_within(op.tx, op.reach, op.configuration.roles) if op.actor.token.is_bounded else None


def _dry_run(actor: Actor, replays: Replays, total: int, by_route: dict[str, int]) -> ReplayBatch:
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
        by_route=by_route,
    )


@writes
def _begin(op: Operation, batch_id: str, replays: Replays) -> int:
    return batches.begin(op.tx, batch_id, replays.which, replays.rate, op.actor.token, op.now, again=replays.again)


@writes
def _fill(
    op: Operation, key: int, wanted: Filter, replays: Replays, part: Sequence[PastTurn], places: Counter[int]
) -> None:
    """Stores some of a batch's turns. `places` counts those that each schedule has so far."""
    taken, turns = past_turns.take(op, wanted, replays.which, part), []
    destinations = {it.key: it.destination for it in lookup.by_keys(op.tx, [turn.schedule_key for turn, _ in taken])}
    for (schedule_key, due_at, _, _, row), entry in taken:
        place, destination = places[schedule_key], destinations[schedule_key]
        state = "behind" if place else "next"
        turns.append(BatchTurnRow(schedule_key, key, place, state, destination, due_at, row or None, entry.ordinal))
        places[schedule_key] += 1
    batches.fill(op.tx, key, turns, op.now)


@writes
def _start(op: Operation, key: int, batch_id: str) -> ReplayBatch:
    if not batches.change_state(op.tx, key, FILLING, "running"):
        raise Conflict("storing this batch took so long that it was given up; ask again")
    batch = _with_its_waits(op, _stored(op, batch_id))
    op.audit("replay.create", (batch_id, f"{counted(batch.total, 'turn')} ({batch.which})"))
    return batch


@writes
def _give_up(op: Operation, key: int) -> None:
    batches.change_state(op.tx, key, FILLING, "cancelled")
