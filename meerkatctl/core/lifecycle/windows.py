"""Under `cumulative`, each call has a window: from the last turn that was done, up to its own due moment.

A turn is not sent once a later one has been, whose window holds it. So a turn's window is the same at every try, and
those of the turns that are done neither overlap nor leave a gap.
"""

from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.schedules.state import OpenRun, Schedule, Try
from meerkatctl.core.timing import rules
from meerkatctl.core.values.moments import shows_clock_put_back

OVERTAKEN = "a later turn's window holds it"


def next_since(schedule: Schedule) -> int:
    """Where the window of the next turn begins."""
    return max(_first_since(schedule), schedule.status.done_until or 0)


def since_of_a_replay(schedule: Schedule, past: Turns) -> int | None:
    """A window of its own, for a turn that is done or that came before the first window. Others take the next one."""
    if not schedule.spec.cumulative or (past.outcome != "done" and past.due_at >= _first_since(schedule)):
        return None
    return rules.turn_before(schedule, past.due_at) if past.since is None else past.since


def is_overtaken(schedule: Schedule, turn: Try) -> bool:
    status = schedule.status
    if not schedule.spec.cumulative or turn.since is not None:
        return False
    return turn.due_at < status.tried_until or (status.done_until is not None and turn.due_at <= status.done_until)


def open_window(schedule: Schedule, run: OpenRun, now: int) -> None:
    """Gives its window to a run of a cumulative schedule."""
    status, turn = schedule.status, run.turn
    status.windows_from = _first_since(schedule)  # so that an edit of the start no longer moves it
    if turn.since is not None:
        run.since = turn.since
        return
    status.windows_from = min(status.windows_from, turn.due_at)  # a run-now may come before the start
    run.since = min(next_since(schedule), turn.due_at)
    if not shows_clock_put_back(turn.due_at, now):
        status.tried_until = max(status.tried_until, turn.due_at)


def note_success(schedule: Schedule, run: OpenRun, entry: Turns, now: int) -> None:
    """Every schedule notes how far it is done, so that `cumulative` can be turned on at any time."""
    status, due_at = schedule.status, run.turn.due_at
    if shows_clock_put_back(due_at, now):
        return
    if run.turn.since is None:  # the next window does not depend on a turn that has its own
        status.done_until = max(status.done_until or 0, due_at)
        entry.covers_from = None if run.since is None else status.windows_from


def forget_unless_cumulative(schedule: Schedule) -> None:
    """When `cumulative` is turned on again, its windows begin afresh."""
    if not schedule.spec.cumulative:
        schedule.status.windows_from, schedule.status.tried_until = None, 0


def follow_clock_back(schedule: Schedule, lead: int, now: int) -> None:
    """What was done by a clock that ran ahead is done no further than the true time."""
    status = schedule.status
    status.tried_until = min(status.tried_until, now)
    if status.done_until is not None and status.done_until > now:
        status.done_until -= lead
    if status.windows_from is not None and status.windows_from > now:
        status.windows_from -= lead


def _first_since(schedule: Schedule) -> int:
    status = schedule.status
    known = (status.windows_from, status.done_until, schedule.spec.start_at, schedule.created_at)
    return next(moment for moment in known if moment is not None)
