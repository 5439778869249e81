"""Whether a run that has failed is tried again, and when."""

from zlib import crc32

from msgspec.structs import replace

from meerkatctl.core.lifecycle import turns
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.schedules.identifiers import row_id
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import OpenRun, Schedule, Turn
from meerkatctl.core.timing import retries, rules
from meerkatctl.core.timing.retries import DEFAULT_ATTEMPTS, RetryPolicy
from meerkatctl.core.values.durations import DAY, HOUR, parse_iso

OUTAGE_MEMORY = 12 * HOUR


def retry_policy(schedule: Schedule, policy: Policy) -> RetryPolicy | None:
    return retries.merged(schedule.spec.retry, policy.retry)


def attempts_allowed(schedule: Schedule, policy: Policy) -> int:
    retry = retry_policy(schedule, policy)
    return retry.attempts if retry else DEFAULT_ATTEMPTS


def after_answer(schedule: Schedule, run: OpenRun, outcome: Outcome, policy: Policy, is_held: bool, now: int) -> None:
    """The run has just been closed as failed. `is_held` says that its route's breaker holds the route."""
    retry, asked_for = retry_policy(schedule, policy), now + min(outcome.wait, DAY)
    is_away = outcome.service == "away"
    is_retried = outcome.kind != "failed" or (is_away and policy.has_breaker)
    if is_away and is_held and attempts_allowed(schedule, policy) > 1:
        _arm(schedule, replace(run.turn, leaves_at=max(now + policy.retry_waits[0], asked_for)), now)
    elif retry and (is_retried or retry.covers(outcome.status or "reported")):
        _under_a_policy(schedule, run, retry, asked_for, now)
    elif is_retried:
        _by_default(schedule, run.turn, policy, asked_for, now)
    else:
        turns.end_turn(schedule, run.turn, now)


def after_other_failure(schedule: Schedule, run: OpenRun, failure: str, policy: Policy, now: int) -> None:
    """The run has just been closed, and `failure` is `lost` or `reported`. Only a policy retries those."""
    retry = retry_policy(schedule, policy)
    if retry and retry.covers(failure):
        _under_a_policy(schedule, run, retry, now, now)
    else:
        turns.end_turn(schedule, run.turn, now)


def follow(schedule: Schedule, turn: Turn) -> None:
    """Arms the try that comes after the row that has just been written."""
    turn.of_run = row_id(schedule.id, schedule.status.rows)
    schedule.status.waiting.append(turn)


def _by_default(schedule: Schedule, turn: Turn, policy: Policy, asked_for: int, now: int) -> None:
    since = schedule.status.outage_at
    outage_lasts = turn.requested is None and since is not None and now - since < OUTAGE_MEMORY
    if outage_lasts or turn.attempt >= DEFAULT_ATTEMPTS:
        turns.end_turn(schedule, turn, now, outage=True)
        return
    wait = policy.retry_waits[min(turn.attempt, len(policy.retry_waits)) - 1]
    _arm(schedule, replace(turn, attempt=turn.attempt + 1, leaves_at=max(now + wait, asked_for)), now, outage=True)


def _under_a_policy(schedule: Schedule, run: OpenRun, retry: RetryPolicy, asked_for: int, now: int) -> None:
    turn, every = run.turn, schedule.spec.every
    holds_the_rule = turn.requested != "replay"
    wait = retry.wait_after(turn.attempt, chance=crc32(run.id.encode()) / 2**32)  # a run's id is random
    if every and holds_the_rule:
        wait = min(wait, parse_iso(every))
    leaves_at, first_tried_at = max(now + wait, asked_for), turn.first_tried_at or run.started_at
    is_spent = turn.attempt >= retry.attempts or 0 < retry.within < leaves_at - first_tried_at
    if is_spent or (holds_the_rule and _calendar_comes_first(schedule, leaves_at, now)):
        turns.end_turn(schedule, turn, now)
    else:
        _arm(schedule, replace(turn, attempt=turn.attempt + 1, leaves_at=leaves_at, first_tried_at=first_tried_at), now)


def _calendar_comes_first(schedule: Schedule, leaves_at: int, now: int) -> bool:
    next_turn = rules.calendar_turn_after(schedule, now) if schedule.spec.cron else None
    return next_turn is not None and next_turn <= leaves_at


def _arm(schedule: Schedule, retry: Turn, now: int, *, outage: bool = False) -> None:
    if retry.disarmed or retry.withdrawn or turns.too_late(schedule, retry, retry.leaves_at):
        turns.end_turn(schedule, retry, now, outage=outage)
    else:
        retry.cause = "retry"
        follow(schedule, retry)
