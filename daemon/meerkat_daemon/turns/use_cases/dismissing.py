"""Saying of undone turns that they need nothing more."""

from collections import Counter
from collections.abc import Sequence

from meerkat_daemon.operations.operation import Actor, Operation, reads, writes
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import loading, saving
from meerkat_daemon.turns.queries import record
from meerkat_daemon.turns.use_cases import past_turns
from meerkat_daemon.turns.use_cases.past_turns import PastTurn
from meerkatctl.core import lifecycle
from meerkatctl.core.batches import Dismissal, Replays
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.record import UNSETTLED
from meerkatctl.core.values.text import counted


async def dismiss(actor: Actor, wanted: Filter, asked: Replays, note: str) -> Dismissal:
    total, turns = 0, await past_turns.find(actor, wanted, asked)
    for part in in_parts(turns, past_turns.PART):
        total += await (_count(actor, asked, part) if asked.dry_run else _dismiss(actor, wanted, asked, part, note))
    if not asked.dry_run or asked.rows:
        return Dismissal(total=total)
    by_route = await past_turns.by_route(actor, [(turn.schedule_key, turn.total) for turn in turns])
    return Dismissal(total=total, by_route=by_route)


@reads
def _count(op: Operation, asked: Replays, part: Sequence[PastTurn]) -> int:
    if asked.rows:  # a row may be of a turn that is done
        recorded = record.look_up(op.tx, [turn.key for turn in part])
        return sum(found.turns.count for found in recorded.values() if found.turns.outcome in UNSETTLED)
    return sum(turn.total for turn in part)


@writes
def _dismiss(op: Operation, wanted: Filter, asked: Replays, part: Sequence[PastTurn], note: str) -> int:
    taken = [each for each in past_turns.take(op, wanted, asked.which, part) if each[1].outcome in UNSETTLED]
    record.settle(op.tx, [turn.key for turn, _ in taken], "dismissed")
    totals = Counter[int]()
    for turn, entry in taken:
        totals[turn.schedule_key] += entry.count
    schedules, still_undone = loading.read(op.tx, list(totals)), record.still_undone(op.tx, list(totals))
    for schedule in (each for each in schedules if each.key not in still_undone):
        lifecycle.note_dismissal(schedule)
    saving.save(op.tx, schedules, op.now)
    why = f": {note}" if note else ""
    op.audit("run.dismiss", *((it.id, f"{it.spec.name}: {counted(totals[it.key], 'turn')}{why}") for it in schedules))
    return totals.total()
