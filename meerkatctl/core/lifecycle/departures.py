"""What becomes of a claim before its call leaves: it leaves later than it was claimed, or never."""

from meerkatctl.core.lifecycle import turns
from meerkatctl.core.lifecycle.actions import rearm
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import Schedule


def depart(schedule: Schedule, run_id: str, attempt: int, left_at: int) -> None:
    """A run starts when its call leaves."""
    run = schedule.find_run(run_id)
    if run and run.turn.attempt == attempt:
        run.started_at = max(run.started_at, left_at)


def unclaim(schedule: Schedule, run_id: str, owner: str, claimed_with: Spec, now: int) -> None:
    """Undoes the claim of a new run whose call never left. The schedule stands as if there had been none."""
    run, status = schedule.find_run(run_id), schedule.status
    if run is None or run.owner != owner:
        return
    schedule.runs.remove(run)
    turn, was_edited = run.turn, run.turn.disarmed
    turn.disarmed = False
    if turn.withdrawn:
        turns.abandon(schedule, turn, now)
    elif turn.cause:
        status.waiting.append(turn)
    else:
        status.next_at = turn.due_at
    if was_edited:
        rearm(schedule, claimed_with, now)
