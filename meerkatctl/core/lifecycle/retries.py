"""Whether a turn whose run has failed is tried again, and when."""

from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from meerkatctl.core.lifecycle import turns
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.schedules.identifiers import row_id
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import OpenRun, Schedule, Try
from meerkatctl.core.timing import retries, rules
from meerkatctl.core.timing.retries import RetryPolicy
from meerkatctl.core.values.durations import DAY, SECOND, parse_iso

_CLAIMED_WITHIN = SECOND  # a retry that is due at the very end of its time is claimed a little after it


class Failure(NamedTuple):
    """How a run failed."""

    name: int | str  # a status, or a word such as `lost`, as a policy's `on` has them
    may_pass: bool = False  # so every policy retries it
    asks_to_wait: int = 0
    is_free: bool = False  # the breaker holds the route, so it spends no attempt
    never_reached: bool = False
    is_refused: bool = False  # by the daemon's own front door

    @classmethod
    def of(cls, outcome: Outcome, *, is_held: bool) -> "Failure":
        is_away = outcome.service == "away"
        may_pass = outcome.kind != "failed"
        name = "unexpected" if outcome.is_unexpected else outcome.status or "reported"
        is_refused = outcome.status == 403 and outcome.service is None
        wait, is_free = min(outcome.wait, DAY), is_away and is_held
        return cls(name, may_pass, wait, is_free, outcome.never_reached_the_service, is_refused)


LOST, REPORTED, OVERRUN = Failure("lost"), Failure("reported"), Failure("overrun")


def retry_policy(schedule: Schedule, policy: Policy) -> RetryPolicy:
    return retries.merged(schedule.spec.retry, policy.retry, policy.retry_waits)


def after_failure(schedule: Schedule, run: OpenRun, failure: Failure, policy: Policy, now: int) -> None:
    """Arms the next try of a run that has just been closed, or else ends its turn."""
    retry = retry_policy(schedule, policy)
    if following := _next_try(schedule, run, failure, retry, policy, now):
        follow(schedule, following)
    else:
        turns.end_turn(schedule, run.turn, now, outage=failure.may_pass and bool(retry.outage_memory))


def follow(schedule: Schedule, turn: Try) -> None:
    """Arms the try that comes after the row that has just been written."""
    turn.of_run = row_id(schedule.id, schedule.status.rows)
    turn.first_failed_at = turn.first_failed_at or schedule.status.last_at
    schedule.status.waiting.append(turn)


def has_outlasted_its_policy(schedule: Schedule, turn: Try, policy: Policy, now: int) -> bool:
    """Whether a retry has had to wait until after its policy's `within`."""
    within = retry_policy(schedule, policy).within
    return turn.first_tried_at is not None and 0 < within < now - _CLAIMED_WITHIN - turn.first_tried_at


def _next_try(
    schedule: Schedule, run: OpenRun, failure: Failure, retry: RetryPolicy, policy: Policy, now: int
) -> Try | None:
    """Says when a turn is next tried, if at all. Every bound on that is checked here."""
    turn, spec, outage_at = run.turn, schedule.spec, schedule.status.outage_at
    is_free = failure.is_free and retry.attempts > 1
    if turn.disarmed or turn.withdrawn or not (is_free or failure.may_pass or retry.covers(failure.name)):
        return None
    attempt, first_tried_at, within = turn.attempt - turn.spare, turn.first_tried_at or run.started_at, retry.within
    is_rare = retry.keeps_rare_work and _is_rare(schedule, first_tried_at)
    outage_lasts = turn.requested is None and outage_at is not None and now < outage_at + retry.outage_memory
    gives_way = False
    if is_rare and failure.is_refused and policy.tenant and not policy.tenant.is_open(now):
        first_tried_at = policy.tenant.opens_after(now)
        wait, is_free = first_tried_at - now, True
    elif is_free:
        wait = policy.retry_waits[0]
    elif attempt < retry.attempts and not outage_lasts:
        wait = retry.wait_after(attempt, chance=crc32(run.id.encode()) / 2**32)
        gives_way = retry.gives_way and turn.requested != "replay"
    elif is_rare and failure.never_reached:
        wait, within = retry.wait_of_rare_work(attempt), retries.RARE_WORK_GOES_ON
    else:
        return None
    if gives_way and spec.every:
        wait = min(wait, parse_iso(spec.every))
    leaves_at = now + max(wait, failure.asks_to_wait)
    if 0 < within < leaves_at - first_tried_at or turns.too_late(schedule, turn, leaves_at):
        return None
    if gives_way and spec.has_calendar and (rules.calendar_turn_after(schedule, now) or leaves_at + 1) <= leaves_at:
        return None
    following = turn.attempt if is_free else turn.attempt + 1
    return replace(turn, cause="retry", attempt=following, leaves_at=leaves_at, first_tried_at=first_tried_at)


def _is_rare(schedule: Schedule, tried_at: int) -> bool:
    """Whether no next turn comes soon that would do the work instead."""
    following = rules.turn_after(schedule, tried_at)
    return following is None or following - tried_at > retries.RARE
