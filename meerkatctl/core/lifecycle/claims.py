"""Deciding what leaves next."""

from meerkatctl.core.calendar import Passed
from meerkatctl.core.durations import SECOND, roughly, spell
from meerkatctl.core.lifecycle import turns
from meerkatctl.core.model import Claimant, OpenRun, Schedule, Turn

MOST_OPEN_TURNS = 10


def claimable_at(schedule: Schedule) -> int | None:
    """When `claim` next has something to do."""
    standing = schedule.standing
    if standing.pause:
        return None
    for run in schedule.runs:
        if run.awaits_resend:
            return 0
    if schedule.runs and schedule.spec.overlap == "skip":
        return None
    if not standing.waiting:
        return standing.next_at
    soonest = min(turn.leaves_at for turn in standing.waiting)
    return soonest if standing.next_at is None or _rule_is_held(schedule) else min(soonest, standing.next_at)


def claim(schedule: Schedule, claimant: Claimant, now: int) -> OpenRun | None:
    """Opens the next run that is owed, recording whatever is too late on the way."""
    while (moment := claimable_at(schedule)) is not None and moment <= now:
        if run := _claim_one(schedule, moment, claimant, now):
            return run
    return None


def _claim_one(schedule: Schedule, moment: int, claimant: Claimant, now: int) -> OpenRun | None:
    for run in schedule.runs:
        if run.awaits_resend:
            return _resend(schedule, run, claimant, now)
    turn = _take_turn(schedule, moment, now)
    if turn is None:
        return None
    if turns.too_late(schedule, turn, now):
        lateness, bound = roughly(now - turn.catch_up_from), spell(schedule.spec.catch_up * SECOND)
        turns.drop(schedule, turn, f"{lateness} late, past the {bound} that catchUp allows", now)
        return None
    run = OpenRun(claimant.new_run_id(), turn, claimant.node, now, claimant.id)
    schedule.runs.append(run)
    return run


def _take_turn(schedule: Schedule, moment: int, now: int) -> Turn | None:
    waiting = schedule.standing.waiting
    for turn in waiting:
        if turn.leaves_at == moment:
            waiting.remove(turn)
            return turn
    turn = turns.take_owed_turn(schedule, now)
    if len(schedule.runs) + len(waiting) < MOST_OPEN_TURNS or schedule.spec.overlap == "skip":
        return turn
    reason = f"passed while {MOST_OPEN_TURNS} earlier ones were still open"
    turns.pass_over(schedule, turn.due_at, Passed(1, turn.due_at), "skipped", reason, now)
    return None


def _rule_is_held(schedule: Schedule) -> bool:
    return schedule.spec.overlap == "skip" and any(map(turns.is_follow_up, schedule.standing.waiting))


def _resend(schedule: Schedule, run: OpenRun, claimant: Claimant, now: int) -> OpenRun | None:
    stopped = f"node {run.node} stopped before the answer came"
    if run.turn.attempt >= turns.MOST_ATTEMPTS:
        turns.close_run(schedule, run, "lost", f"{stopped}, on the last of {turns.MOST_ATTEMPTS} attempts", now)
        turns.end_turn(schedule, run.turn, now)
        return None
    if turns.too_late(schedule, run.turn, now):
        turns.close_run(schedule, run, "lost", f"{stopped}, and a resend would be later than catchUp allows", now)
        turns.end_unsent_turn(schedule, run.turn, now)
        return None
    run.turn.attempt += 1
    run.owner, run.node, run.started_at = claimant.id, claimant.node, now
    return run
