"""Deciding what leaves next."""

from meerkatctl.core.lifecycle import arming, hanging, retries, turns, windows
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.schedules.state import Cause, Claimant, OpenRun, Schedule, Try
from meerkatctl.core.timing import rules
from meerkatctl.core.values.durations import MINUTE, SECOND, roughly, spell
from meerkatctl.core.values.text import counted

MAX_RESENDS = 2
_GRACE_AFTER_THE_END = MINUTE  # a turn that is due at the very end is claimed a little after it


def claimable_at(schedule: Schedule) -> int | None:
    """When `claim` next has something to do."""
    status = schedule.status
    if status.pause:
        return None
    for run in schedule.runs:
        if run.awaits_resend:
            return 0
    return next_try(schedule)[0]


def next_try(schedule: Schedule) -> tuple[int | None, Cause | None]:
    """When the next new run is armed to leave, pause aside, and why if it is not the rule's own turn."""
    status = schedule.status
    if schedule.runs and schedule.spec.overlap == "skip":
        return None, None
    if status.waiting:
        turn = min(status.waiting, key=lambda turn: turn.leaves_at)
        if status.next_at is None or turn.leaves_at <= status.next_at or tries_before_next_turn(schedule):
            return turn.leaves_at, turn.cause
    return status.next_at, None


def tries_before_next_turn(schedule: Schedule) -> list[Try]:
    """The waiting tries that the rule's own turn may not overtake. A replay's never hold it."""
    waiting = schedule.status.waiting if schedule.spec.overlap == "skip" else []
    return [turn for turn in waiting if turns.is_follow_up(turn) and turn.requested != "replay"]


def claim(schedule: Schedule, claimant: Claimant, policy: Policy, now: int) -> OpenRun | None:
    """Opens the next run that is owed, recording whatever is too late on the way."""
    while (moment := claimable_at(schedule)) is not None and moment <= now:
        if run := _claim_one(schedule, moment, claimant, policy, now):
            if schedule.spec.cumulative and run.since is None:
                windows.open_window(schedule, run, now)
            return run
    return None


def may_claim_ahead(schedule: Schedule, policy: Policy, resent_by: int) -> bool:
    """Whether its next try would fare no worse in the queue of a node that dies. Another resends it by `resent_by`.

    Nobody could tell then whether it had left, which rules out a turn that goes at most once.
    """
    status, catch_up = schedule.status, schedule.spec.catch_up
    if retries.retry_policy(schedule, policy).attempts == 1:
        return False
    if schedule.runs and any(run.awaits_resend for run in schedule.runs):
        return False  # a resend could not be unclaimed
    if hanging.limits_the_call(schedule):
        return False  # its time in the queue would count
    if not catch_up:
        return True
    counted_from = [turn.catch_up_from for turn in status.waiting] or [status.next_at or 0]
    return min(counted_from) + catch_up * SECOND >= resent_by


def wait_for_target(schedule: Schedule, now: int) -> int | None:
    """Nothing can leave yet. Lets go of what has passed `catchUp`, and returns when the next thing will."""
    while (moment := claimable_at(schedule)) is not None and moment <= now and schedule.spec.catch_up:
        run = next((run for run in schedule.runs if run.awaits_resend), None)
        waiting = next((turn for turn in schedule.status.waiting if turn.leaves_at == moment), None)
        turn = run.turn if run else waiting or turns.rule_turn(moment)
        if not turns.too_late(schedule, turn, now):
            return (turns.deadline(schedule, turn) or now) + 1
        detail = "its target was detached or busy for longer than catchUp"
        if run:
            turns.close_run(schedule, run, "lost", detail, now)
            turns.end_unsent_turn(schedule, turn, now)
        elif waiting:
            schedule.status.waiting.remove(waiting)
            turns.drop(schedule, waiting, detail, now)
        else:
            too_late_until = now - schedule.spec.catch_up * SECOND - 1
            turns.drop(schedule, turns.take_owed_turn(schedule, now, too_late_until), detail, now)
    return None


def _claim_one(schedule: Schedule, moment: int, claimant: Claimant, policy: Policy, now: int) -> OpenRun | None:
    for run in schedule.runs:
        if run.awaits_resend:
            return _resend(schedule, run, claimant, policy, now)
    turn = _take_turn(schedule, moment, now)
    if turn is None:
        return None
    if schedule.spec.cumulative and windows.is_overtaken(schedule, turn):
        turns.leave_to_a_later_turn(schedule, turn, now)
        return None
    if turns.too_late(schedule, turn, now):
        lateness, bound = roughly(now - turn.catch_up_from), spell(schedule.spec.catch_up * SECOND)
        turns.drop(schedule, turn, f"{lateness} late, past the {bound} that catchUp allows", now)
        return None
    if policy.has_breaker and retries.has_outlasted_its_policy(schedule, turn, policy, now):
        turns.drop(schedule, turn, "its route was held for longer than its retry policy's within", now)
        return None
    run = OpenRun(claimant.new_run_id(schedule), turn, claimant.node, now, claimant.id)
    schedule.runs.append(run)
    return run


def _take_turn(schedule: Schedule, moment: int, now: int) -> Try | None:
    waiting = schedule.status.waiting
    for turn in waiting:
        if turn.leaves_at == moment:
            waiting.remove(turn)
            return turn
    if schedule.spec.has_calendar and not rules.is_calendar_turn(schedule, moment):
        arming.follow_the_calendar(schedule, schedule.spec, now)  # it was armed by other zones or holidays
        return None
    turn = turns.take_owed_turn(schedule, now)
    if schedule.spec.end_at is not None and now > schedule.spec.end_at + _GRACE_AFTER_THE_END:
        turns.drop(schedule, turn, "still owed when the schedule reached its endAt", now)
        return None
    if schedule.spec.overlap == "skip" or turns.has_room(schedule):
        return turn
    reason = f"passed while {turns.MAX_OPEN_TURNS} earlier ones were still open"
    turns.pass_over(schedule, Turns(turn.due_at, turn.due_at, "skipped"), "skipped", reason, now)
    return None


def _resend(schedule: Schedule, run: OpenRun, claimant: Claimant, policy: Policy, now: int) -> OpenRun | None:
    retry = retries.retry_policy(schedule, policy)
    stopped, allowed = turns.why_unanswered(run), retry.attempts
    run.turn.spare += run.is_ahead and not run.unsent
    spent_attempts = run.turn.attempt - run.turn.spare
    is_last = spent_attempts == allowed or (spent_attempts > allowed and not retry.keeps_rare_work)
    if not run.unsent and (is_last or run.resends >= MAX_RESENDS):
        spent = f"on the last of {counted(allowed, 'attempt')}" if is_last else "after two resends"
        turns.close_run(schedule, run, "lost", f"{stopped}, {spent}", now)
        retries.after_failure(schedule, run, retries.LOST, policy, now)
        return None
    if turns.too_late(schedule, run.turn, now):
        turns.close_run(schedule, run, "lost", f"{stopped}, and a resend would be later than catchUp allows", now)
        turns.end_unsent_turn(schedule, run.turn, now)
        return None
    if not run.unsent:
        run.turn.attempt += 1
        run.resends += not run.is_ahead
    run.owner, run.node, run.started_at, run.unsent = claimant.id, claimant.node, now, False
    run.is_ahead = False
    return run
