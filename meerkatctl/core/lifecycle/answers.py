"""What a call's answer does to its run: it ends, is retried or deferred, or waits to be resent."""

from msgspec.structs import replace

from meerkatctl.core.lifecycle import turns
from meerkatctl.core.outcomes import Outcome, with_status_line
from meerkatctl.core.schedules.state import EndedRun, OpenRun, Policy, Schedule, Turn, row_id
from meerkatctl.core.values.durations import DAY, HOUR
from meerkatctl.core.values.scrubbing import MAX_DETAIL
from meerkatctl.core.values.text import shorten

MAX_DEFERRALS = 5
OUTAGE_MEMORY = 12 * HOUR


def answer(schedule: Schedule, run_id: str, attempt: int, outcome: Outcome, policy: Policy, now: int) -> bool:
    """Applies a delivery's outcome. False if its claim has been overtaken."""
    run = _still_calling(schedule, run_id, attempt)
    if run is None:
        return False
    run.status = outcome.status
    match outcome.kind:
        case "done" | "failed":
            turns.close_run(schedule, run, outcome.kind, outcome.detail, now)
            turns.end_turn(schedule, run.turn, now)
        case "unsent":
            run.owner, run.unsent = None, True
        case "accepted":
            run.owner, run.lease_until = None, now + policy.lease
        case "deferred":
            defer(schedule, run, outcome.detail, outcome.wait, policy, now)
        case "retryable":
            _retry(schedule, run, outcome.detail, policy, now)
        case "missing" if schedule.spec.on_missing_target == "fail":
            _retry(schedule, run, with_status_line(404, outcome.detail), policy, now)
        case "missing":
            row = turns.close_run(schedule, run, "skipped", outcome.detail, now)
            row.run_id = row.status = None
            turns.end_turn(schedule, run.turn, now)
    return True


def hand_back(schedule: Schedule, run_id: str, attempt: int, owner: str) -> None:
    """The claim's owner will not hear the answer, so the run waits to be resent."""
    run = _still_calling(schedule, run_id, attempt)
    if run and run.owner == owner:
        run.owner = None


def _still_calling(schedule: Schedule, run_id: str, attempt: int) -> OpenRun | None:
    """The fence: a resend shares the identifier, so a claim is the identifier and the attempt."""
    run = schedule.find_run(run_id)
    return run if run and run.turn.attempt == attempt and run.lease_until is None else None


def _retry(schedule: Schedule, run: OpenRun, detail: str, policy: Policy, now: int) -> None:
    turn = run.turn
    row = turns.close_run(schedule, run, "failed", detail, now)
    leaves_at = now + policy.retry_waits[min(turn.attempt, len(policy.retry_waits)) - 1]
    spent = turn.disarmed or turn.attempt >= turns.MAX_ATTEMPTS or turns.too_late(schedule, turn, leaves_at)
    if spent or _outage_lasts(schedule, turn, now):
        turns.end_turn(schedule, turn, now, outage=True)
    else:
        _follow(schedule, row, replace(turn, cause="retry", leaves_at=leaves_at, attempt=turn.attempt + 1))


def _outage_lasts(schedule: Schedule, turn: Turn, now: int) -> bool:
    since = schedule.status.outage_at
    return turn.requested is None and since is not None and now - since < OUTAGE_MEMORY


def defer(schedule: Schedule, run: OpenRun, detail: str, wait: int, policy: Policy, now: int) -> EndedRun:
    turn = run.turn
    let_go = turn.deferrals >= MAX_DEFERRALS
    if let_go:
        why = f" (let go after {MAX_DEFERRALS} deferrals in a row)"
        detail = shorten(detail, MAX_DETAIL - len(why)) + why
    row = turns.close_run(schedule, run, "failed", detail, now)
    if let_go or turn.disarmed:
        turns.end_turn(schedule, turn, now)
    else:
        at = now + min(max(wait, policy.min_defer), DAY)
        asked = replace(turn, cause="asked", leaves_at=at, catch_up_from=at, attempt=1, deferrals=turn.deferrals + 1)
        _follow(schedule, row, asked)
    return row


def _follow(schedule: Schedule, row: EndedRun, turn: Turn) -> None:
    turn.of_run = row_id(schedule.id, row.ordinal)
    schedule.status.waiting.append(turn)
