"""Carries batches of replays forward. Any node may: a batch's lock keeps two from handing over the same turn."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from meerkat_daemon.db.tables import BatchRow, BatchTurnRow
from meerkat_daemon.operations.operation import Actor, Operation, reads, writes
from meerkat_daemon.parts import BATCH, in_parts
from meerkat_daemon.replays.queries import batch_turns, batches
from meerkat_daemon.replays.queries.batches import FILLING
from meerkat_daemon.routes import queries as route_queries
from meerkat_daemon.schedules.queries import loading, saving
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.sessions import queries as session_queries
from meerkat_daemon.turns.queries import owed, record
from meerkat_daemon.turns.queries.record import Found, TurnKey
from meerkatctl.core import lifecycle
from meerkatctl.core.batches import MAX_TURNS
from meerkatctl.core.routing import admission, rates
from meerkatctl.core.routing.admission import FRESH
from meerkatctl.core.routing.rates import Pace
from meerkatctl.core.schedules.record import BatchPlace, Turns
from meerkatctl.core.targets import destinations, placement
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.core.values.moments import LATEST

_ABANDONED_AFTER = MINUTE  # a batch that is filling gains turns many times a second, unless its node has died

_Result = Literal["progress", "held", "nothing"]  # held: by another transaction


class Round(NamedTuple):
    has_batches: bool
    has_progressed: bool
    met_a_lock: bool
    ask_again_at: int


@dataclass
class _Survey:
    unclosed: list[BatchRow]
    ready: dict[int, list[BatchTurnRow]] = field(default_factory=dict)  # by batch
    to_close: list[int] = field(default_factory=list)
    ask_again_at: int = LATEST

    def wait_until(self, moment: int) -> None:
        self.ask_again_at = min(self.ask_again_at, moment)


async def feed(actor: Actor) -> Round:
    survey = await _survey(actor)
    results = [await _hand_over(actor, key, turns) for key, turns in survey.ready.items()]
    results += [await _close(actor, key) for key in survey.to_close]
    return Round(bool(survey.unclosed), "progress" in results, "held" in results, survey.ask_again_at)


async def withdraw(actor: Actor, batch_key: int) -> None:
    """Takes a cancelled batch's turns back from the schedules that have them in hand."""
    for keys in in_parts(await _having_turns(actor, batch_key)):
        await _withdraw_from(actor, batch_key, keys)


@reads
def _survey(op: Operation) -> _Survey:
    survey, promised = _Survey(batches.unclosed(op.tx)), Counter[str]()
    for batch in survey.unclosed:
        if _is_over(op, batch):
            survey.to_close.append(batch.key)
        elif batch.state == FILLING:
            survey.wait_until(batch.paced_at + _ABANDONED_AFTER)
        elif batch.state == "running" and op.resources.node.fires and (turns := _ready(op, batch, survey, promised)):
            survey.ready[batch.key] = turns
    return survey


def _is_over(op: Operation, batch: BatchRow) -> bool:
    if batch.state == FILLING:
        return op.now >= batch.paced_at + _ABANDONED_AFTER
    awaited = batch_turns.UNENDED if batch.state == "running" else ["sent"]
    return not batch_turns.schedules_in(op.tx, batch.key, awaited, limit=1)


def _ready(op: Operation, batch: BatchRow, survey: _Survey, promised: Counter[str]) -> list[BatchTurnRow]:
    """`promised` counts what earlier batches will hand to each destination in this round."""
    limit, turns = BATCH, list[BatchTurnRow]()
    if batch.rate:
        rate = rates.parse(batch.rate)
        if (moment := rate.next_at(Pace(batch.paced_at, batch.paced_calls), op.now)) > op.now:
            survey.wait_until(moment)
            return []
        limit = min(limit, rate.group)
    for destination, room in _rooms(op, batch_turns.destinations_waiting(op.tx, batch.key), survey):
        if (wanted := min(room - promised[destination], limit - len(turns))) > 0:
            found = batch_turns.candidates(op.tx, batch.key, destination, wanted)
            promised[destination] += len(found)
            turns += found
    return turns


def _rooms(op: Operation, waiting: Sequence[str], survey: _Survey) -> Iterator[tuple[str, int]]:
    """A turn is handed over only if it can leave at once and nothing else is owed, so a route's own go first."""
    earliest = owed.look_again(op.tx, dict.fromkeys(waiting, 0), with_timers=False)().due_at
    table, now = op.configuration, op.now
    load = op.resources.load()  # after reading, so that a turn which is no longer owed is counted in it
    states = route_queries.every(op.tx) if table.stateful_routes.intersection(waiting) else {}
    roster = None if all(map(destinations.is_route, waiting)) else session_queries.roster(op.tx)
    for destination in (each for each in waiting if earliest.get(each, LATEST) > now):
        place = None
        if roster and not destinations.is_route(destination):
            place = placement.place(destinations.parse(destination), roster, table, op.resources.node.observer(now))
        admitted = admission.admit(destination, table, load, now, states.get(destination, FRESH), place)
        survey.wait_until(admitted.ask_again_at or LATEST)
        yield destination, admission.room_for_replays(destination, table, load, admitted)


@writes
def _hand_over(op: Operation, key: int, turns: Sequence[BatchTurnRow]) -> _Result:
    batch, now = batches.lock_unless_held(op.tx, key), op.now
    if batch is None:
        return "held"
    if batch.state != "running":
        return "nothing"
    if batch.rate and rates.parse(batch.rate).next_at(Pace(batch.paced_at, batch.paced_calls), now) > now:
        return "nothing"  # another node has just done it
    locked = loading.lock_unless_held(op.tx, [turn.schedule_key for turn in turns])
    ready = {each.key: each for each in locked if lifecycle.may_replay(each, now)}
    if not (marked := batch_turns.mark_sent(op.tx, [turn for turn in turns if turn.schedule_key in ready])):
        return "held" if len(locked) < len(turns) else "nothing"
    recorded, taken, needless = record.look_up(op.tx, [*map(key_of, marked)]), [], []
    for turn in marked:
        schedule, found = ready[turn.schedule_key], recorded.get(key_of(turn))
        if (found and found.turns.ordinal != turn.seen) or lifecycle.has_in_hand(schedule, turn.due_at):
            needless.append((turn.schedule_key, key, turn.place, "cancelled"))  # it has been sent in another way since
        else:
            taken.append((schedule, turn))
    batch_turns.end(op.tx, needless)
    send(op, batch.id, taken, recorded, again=bool(batch.again))
    if batch.rate:
        batches.note_pace(op.tx, key, Pace(now, len(taken)))
    return "progress"


def send(
    op: Operation,
    batch_id: str,
    turns: Sequence[tuple[Stored, BatchTurnRow]],
    recorded: Mapping[TurnKey, Found],
    *,
    again: bool,
) -> None:
    """Gives each turn to its schedule, which must be locked. The scheduler then claims it like any other.

    Where a turn stands for several missed ones, the earlier ones are thereby skipped.
    """
    earlier = []
    for schedule, turn in turns:
        past = found.turns if (found := recorded.get(key_of(turn))) else Turns(turn.due_at, turn.due_at, "owed")
        new_id = batch_id if again or past.outcome == "done" else None
        lifecycle.replay(schedule, past, BatchPlace(turn.batch_key, turn.place), turn.ordinal, new_id, op.now)
        if past.series and (others := past.within(0, turn.due_at - 1)):
            earlier.append((schedule.key, others.first_due_at, others.due_at))
    record.isolate(op.tx, earlier)
    record.settle(op.tx, [TurnKey(key, last) for key, _, last in earlier], "skipped")
    saving.save(op.tx, [schedule for schedule, _ in turns], op.now, by_scheduler=True)


def key_of(turn: BatchTurnRow) -> TurnKey:
    return TurnKey(turn.schedule_key, turn.due_at)


@writes
def _close(op: Operation, key: int) -> _Result:
    batch = batches.lock_unless_held(op.tx, key)
    if batch is None:
        return "held"
    if not _is_over(op, batch):
        return "nothing"
    if batch.state == FILLING:
        batch.state = "cancelled"
    batches.close(op.tx, batch, op.now)
    return "progress"


@reads
def _having_turns(op: Operation, batch_key: int) -> list[int]:
    return batch_turns.schedules_in(op.tx, batch_key, ["sent"], MAX_TURNS)


@writes
def _withdraw_from(op: Operation, batch_key: int, keys: Sequence[int]) -> None:
    locked = loading.lock(op.tx, keys)
    for schedule in locked:
        lifecycle.withdraw_batch(schedule, batch_key, op.now)
    saving.save(op.tx, locked, op.now)
