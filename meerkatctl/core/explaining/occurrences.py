"""A schedule's open runs, and the turns that are to come."""

from collections.abc import Iterator
from heapq import merge
from itertools import islice

from meerkatctl.core import lifecycle
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.timing import rules
from meerkatctl.core.wire import Occurrence


def listed(schedule: Schedule, count: int, now: int) -> list[Occurrence]:
    """The open runs, then the next `count` turns."""
    open_runs = [
        Occurrence(
            due_at=run.turn.due_at // 1000, phase=run.phase, cause=run.turn.cause, of_run=run.turn.of_run, run_id=run.id
        )
        for run in sorted(schedule.runs, key=lambda run: run.started_at)
    ]
    waiting = [
        Occurrence(due_at=turn.leaves_at // 1000, phase="planned", cause=turn.cause, of_run=turn.of_run)
        for turn in sorted(schedule.status.waiting, key=lambda turn: turn.leaves_at)
    ]
    planned = merge(waiting, _rule_turns(schedule, now), key=lambda occurrence: occurrence.due_at)
    return open_runs + list(islice(planned, count))


def _rule_turns(schedule: Schedule, now: int) -> Iterator[Occurrence]:
    if schedule.spec.every:
        return _cadence_turns(schedule, now)
    if schedule.spec.has_calendar:
        return _calendar_turns(schedule, now)
    date = schedule.status.next_at
    return iter([] if date is None else [_planned(date)])


def _cadence_turns(schedule: Schedule, now: int) -> Iterator[Occurrence]:
    """All but an armed one are estimates, because a cadence counts from an end that has not come yet."""
    turn = schedule.status.next_at
    if turn is not None:
        yield _planned(turn)
    elif lifecycle.has_open_turn(schedule):
        turn = _held_until(schedule, now)
    while turn is not None and (turn := rules.cadence_turn_after(schedule.spec, max(turn, now))) is not None:
        yield _planned(turn, estimated=True)


def _calendar_turns(schedule: Schedule, now: int) -> Iterator[Occurrence]:
    turn, held_until = schedule.status.next_at, _held_until(schedule, now)
    if turn is None:
        return
    if turn <= held_until and (held_until > now or _a_run_holds_the_rule(schedule)):
        turn = rules.calendar_turn_after(schedule, held_until)  # those before it will be skipped
    elif turn <= now:
        turn = rules.latest_calendar_turn(schedule, turn, now)  # missed turns collapse into the latest
    while turn is not None:
        yield _planned(turn)
        turn = rules.calendar_turn_after(schedule, turn)


def _held_until(schedule: Schedule, now: int) -> int:
    return max([now, *(turn.leaves_at for turn in lifecycle.tries_before_next_turn(schedule))])


def _a_run_holds_the_rule(schedule: Schedule) -> bool:
    return schedule.spec.overlap == "skip" and any(run.turn.requested != "replay" for run in schedule.runs)


def _planned(turn: int, *, estimated: bool = False) -> Occurrence:
    return Occurrence(due_at=turn // 1000, phase="planned", estimated=estimated)
