"""The turns that a schedule owes or has open, as the report and the backlog count them."""

from collections.abc import Iterator

from meerkatctl.core.alerting.incidents import BACKLOG_AFTER
from meerkatctl.core.lifecycle import turns
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.timing import rules


def in_hand(schedule: Schedule, now: int) -> Iterator[Turns]:
    """The turns that have fallen due by then, and are owed or open."""
    for run in schedule.runs:
        yield Turns(run.turn.due_at, run.turn.due_at, "owed" if run.awaits_resend else "open")
    for turn in schedule.status.waiting:
        yield Turns(turn.due_at, turn.due_at, "owed")
    if owed := turns.owed_by_the_rule(schedule, now):
        yield owed


def first_two_owed(schedule: Schedule) -> tuple[int | None, int | None]:
    """From when it owes one turn, and from when more, if nothing leaves meanwhile."""
    status, following = schedule.status, None
    if status.next_at and schedule.spec.has_calendar:
        following = rules.calendar_turn_after(schedule, status.next_at)
    tries = status.waiting
    for run in schedule.runs:
        if run.awaits_resend:
            tries = [*tries, run.turn]
    if not tries:
        return status.next_at, following
    first, *others = sorted([*(turn.due_at for turn in tries), *filter(None, (status.next_at, following))])
    return first, next(iter(others), None)


def retried_since(schedule: Schedule) -> int | None:
    """The first failure of the turns that it is still retrying or deferring."""
    if schedule.status.pause:
        return None
    moments = [turn.first_failed_at for turn in schedule.status.waiting if turn.first_failed_at]
    for run in schedule.runs:
        failed_at = run.turn.first_failed_at
        # Work that was accepted in good time is not waiting, however long it takes.
        if failed_at and (run.phase == "calling" or run.started_at >= failed_at + BACKLOG_AFTER):
            moments.append(failed_at)
    return min(moments) if moments else None
