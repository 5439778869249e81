"""What becomes of a claim before its call leaves: it leaves later than it was claimed, or never."""

from meerkatctl.core.lifecycle import arming, turns
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import OpenRun, Schedule


def depart(schedule: Schedule, run_id: str, attempt: int, left_at: int) -> None:
    """Moves a run's start to when its call left."""
    run = schedule.find_run(run_id)
    if run and run.turn.attempt == attempt:
        run.started_at, run.is_ahead = max(run.started_at, left_at), run.is_ahead and not left_at


def unclaim(schedule: Schedule, run_id: str, owner: str, claimed_with: Spec, now: int) -> None:
    """Undoes the claim of a new run whose call never left."""
    if (run := schedule.find_run(run_id)) and run.owner == owner:
        put_back(schedule, run, claimed_with, now)


def put_back(schedule: Schedule, run: OpenRun, claimed_with: Spec, now: int) -> None:
    """Makes the run's turn owed again, as if it had not been claimed. An edit since then takes effect on it now."""
    schedule.runs.remove(run)
    status, turn, was_edited = schedule.status, run.turn, run.turn.disarmed
    turn.disarmed = False
    # The rule can go back to its turn only if it has not moved on since.
    has_moved = status.last_due > turn.due_at or (claimed_with.timezone != schedule.spec.timezone and not was_edited)
    if turn.withdrawn:
        turns.abandon(schedule, turn, now)
    elif turn.cause or turn.attempt > 1 or has_moved:
        status.waiting.append(turn)
        if was_edited:
            arming.end_old_tries(schedule, claimed_with, [turn], now)
    else:
        status.next_at, status.place, status.last_due = turn.due_at, None, turn.due_at - 1
        if was_edited:
            arming.rearm(schedule, claimed_with, now)
