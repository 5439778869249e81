"""What a call's answer does to its run: it ends, is retried or deferred, or waits to be resent."""

from msgspec.structs import replace

from meerkatctl.core.lifecycle import retries, turns
from meerkatctl.core.lifecycle.retries import Failure
from meerkatctl.core.outcomes import Outcome, with_status_line
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import EndedRun, OpenRun, Schedule
from meerkatctl.core.values.durations import DAY
from meerkatctl.core.values.scrubbing import MAX_DETAIL
from meerkatctl.core.values.text import shorten

MAX_DEFERRALS = 5


def answer(
    schedule: Schedule, run_id: str, attempt: int, outcome: Outcome, policy: Policy, now: int, *, is_held: bool = False
) -> bool:
    """Applies a delivery's outcome. False if its claim has been overtaken.

    While the breaker holds its route, as `is_held` says, finding the service away spends no attempt.
    """
    if outcome.secrets and (carrier := schedule.find_run(run_id)):  # also if a report has overtaken the answer
        carrier.secrets = carrier.secrets | outcome.secrets
    run = _still_calling(schedule, run_id, attempt)
    if run is None:
        return False
    run.status, run.answer = outcome.status, outcome.answer
    match outcome.kind:
        case "done":
            turns.close_run(schedule, run, "done", outcome.detail, now)
            turns.end_turn(schedule, run.turn, now)
        case "unsent":
            run.owner, run.unsent = None, True
        case "accepted":
            run.owner, run.lease_until = None, now + policy.lease
        case "deferred":
            defer(schedule, run, outcome.detail, outcome.wait, policy, now)
        case "failed" | "retryable":
            turns.close_run(schedule, run, "failed", outcome.detail, now)
            schedule.status.trouble = outcome.cause
            retries.after_failure(schedule, run, Failure.of(outcome, is_held=is_held), policy, now)
        case "missing" if schedule.spec.on_missing_target == "fail":
            turns.close_run(schedule, run, "failed", with_status_line(404, outcome.detail), now)
            retries.after_failure(schedule, run, Failure.of(outcome, is_held=is_held), policy, now)
        case "missing":
            row = turns.close_run(schedule, run, "skipped", outcome.detail, now)
            row.run_id = row.status = None
            turns.end_turn(schedule, run.turn, now)
    return True


def hand_back(schedule: Schedule, run_id: str, attempt: int, owner: str) -> None:
    """Leaves the run to be resent, because the claim's owner will not hear the answer."""
    run = _still_calling(schedule, run_id, attempt)
    if run and run.owner == owner:
        run.owner = None


def _still_calling(schedule: Schedule, run_id: str, attempt: int) -> OpenRun | None:
    """The fence: a resend shares the identifier, so a claim is the identifier and the attempt."""
    run = schedule.find_run(run_id)
    return run if run and run.turn.attempt == attempt and run.lease_until is None else None


def defer(schedule: Schedule, run: OpenRun, detail: str, wait: int, policy: Policy, now: int) -> EndedRun:
    turn = run.turn
    let_go = turn.deferrals >= MAX_DEFERRALS
    if let_go:
        why = f" (let go after {MAX_DEFERRALS} deferrals in a row)"
        detail = shorten(detail, MAX_DETAIL - len(why)) + why
    row = turns.close_run(schedule, run, "failed", detail, now)
    if let_go or turn.disarmed or turn.withdrawn:
        turns.end_turn(schedule, turn, now)
    else:
        at = now + min(max(wait, policy.min_defer), DAY)
        asked = replace(turn, cause="asked", leaves_at=at, catch_up_from=at, deferrals=turn.deferrals + 1)
        asked.renew_attempts()
        retries.follow(schedule, asked)
    return row
