"""The past turns that a request names: finding them, and then taking them under their schedules' locks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from meerkat_daemon.db.pages import Paging
from meerkat_daemon.operations.operation import Operation, finds
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import loading, lookup, search
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.turns.queries import past_turns, record
from meerkat_daemon.turns.queries.past_turns import Entry
from meerkat_daemon.turns.queries.record import TurnKey
from meerkatctl.core import lifecycle
from meerkatctl.core.batches import MAX_TURNS, OUTCOME_WANTED, Replays, Which, too_many
from meerkatctl.core.errors import Invalid, NotFound
from meerkatctl.core.schedules.filters import Filter, Order
from meerkatctl.core.schedules.identifiers import row_id
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.timing import rules
from meerkatctl.core.values.text import quoted

PART = 1000  # turns to a transaction


class PastTurn(NamedTuple):
    """One turn, or the last of several missed ones that it stands for."""

    schedule_key: int
    due_at: int
    first_due_at: int
    total: int
    row: int  # the history row's ordinal, or 0

    @property
    def key(self) -> TurnKey:
        return TurnKey(self.schedule_key, self.due_at)


@finds
def find(op: Operation, wanted: Filter, asked: Replays) -> list[PastTurn]:
    """By schedule, and oldest first. What is owed or open is left out, so that nothing goes twice at once."""
    if wanted.id is not None:
        spec = reach.schedule(op, wanted.id).spec
        if asked.which == "calendar" and not spec.has_calendar:
            raise Invalid(f"which: {quoted(spec.name)} has no calendar; send its past turns with replay --all", "which")
    named = _named(op, Selection(wanted, op.reach), asked)
    found = list(islice(_one_by_one(named) if asked.each else (_whole(*each) for each in named), MAX_TURNS + 1))
    if len(found) > MAX_TURNS:
        raise too_many()
    turns = sorted({turn.key: turn for turn in found}.values())
    if asked.which in OUTCOME_WANTED:
        return turns
    return [turn for part in in_parts(turns, PART) for turn in _not_under_way(op, part)]


@finds
def by_route(op: Operation, counts: Iterable[tuple[int, int]]) -> dict[str, int]:
    """Sums up counts that are each given with a schedule's key. The most come first."""
    by_key, found = Counter[int](), Counter[str]()
    for key, count in counts:
        by_key[key] += count
    for keys in in_parts(list(by_key), PART):
        for entry in lookup.by_keys(op.tx, keys):
            found[route_label(entry.destination)] += by_key[entry.key]
    return dict(found.most_common())


def take(op: Operation, wanted: Filter, which: Which, found: Sequence[PastTurn]) -> list[tuple[PastTurn, Turns]]:
    """Locks their schedules, and gives those that the request still names, each with its own entry of the record."""
    locked = set(reach.lock_matching(op, wanted, sorted({turn.schedule_key for turn in found})))
    turns = [turn for turn in found if turn.schedule_key in locked]
    record.isolate(op.tx, [(turn.schedule_key, turn.first_due_at, turn.due_at) for turn in turns])
    recorded, taken = record.look_up(op.tx, [turn.key for turn in turns]), []
    for turn in turns:
        entry, is_free = recorded.get(turn.key) or (Turns(turn.due_at, turn.due_at, "owed"), True)
        if is_free and entry.outcome == OUTCOME_WANTED.get(which, entry.outcome):
            taken.append((turn, entry))
    return taken


def _named(op: Operation, selection: Selection, asked: Replays) -> Iterable[Entry]:
    match asked.which:
        case "undone" | "unknown":
            return past_turns.with_outcome(op.tx, selection, asked.which, asked.since, asked.until)
        case "latest":
            return past_turns.latest_undone(op.tx, selection, asked.since)
        case "all":
            return past_turns.of_the_rule(op.tx, selection, asked.since, asked.until)
        case "calendar":
            return _of_calendars(op, selection, asked)
        case "rows":
            parts = ((key, entry.within(asked.since, asked.until)) for key, entry in _of_rows(op, asked.rows))
            return ((key, part) for key, part in parts if part)


def _whole(schedule_key: int, entry: Turns) -> PastTurn:
    return PastTurn(schedule_key, entry.due_at, entry.first_due_at, entry.count, entry.ordinal)


def _one_by_one(named: Iterable[Entry]) -> Iterator[PastTurn]:
    return (PastTurn(key, due_at, due_at, 1, entry.ordinal) for key, entry in named for due_at in entry.moments())


def _of_calendars(op: Operation, selection: Selection, asked: Replays) -> Iterator[Entry]:
    for keys in in_parts(search.find(op.tx, selection, Order(), Paging()).items):
        for schedule in (each for each in loading.read(op.tx, keys) if each.spec.has_calendar):
            for due_at in rules.series(schedule).between(asked.since, asked.until):
                yield schedule.key, Turns(due_at, due_at, "owed")


def _of_rows(op: Operation, named: Sequence[tuple[str, int]]) -> Iterator[Entry]:
    for part in in_parts(named, PART):
        stored = lookup.by_ids(op.tx, list({each for each, _ in part}))
        keys = {entry.id: entry.key for entry in stored if op.reach.holds(entry)}
        found = past_turns.of_rows(op.tx, [(keys[each], ordinal) for each, ordinal in part if each in keys])
        for each, ordinal in part:
            if (turns := found.get((keys.get(each, 0), ordinal))) is None:
                row = quoted(row_id(each, ordinal))
                raise NotFound(f"there is no history row {row}; list the runs to find its id", "rows")
            yield from ((keys[each], entry) for entry in turns)


def _not_under_way(op: Operation, turns: Sequence[PastTurn]) -> Iterator[PastTurn]:
    keys = [turn.key for turn in turns]
    taken = {key for key, found in record.look_up(op.tx, keys).items() if not found.is_free}
    taken |= record.in_batches(op.tx, keys)
    schedules = {each.key: each for each in loading.read(op.tx, sorted({turn.schedule_key for turn in turns}))}
    for turn in turns:
        schedule = schedules.get(turn.schedule_key)
        if turn.key not in taken and not (schedule and lifecycle.has_in_hand(schedule, turn.due_at)):
            yield turn
