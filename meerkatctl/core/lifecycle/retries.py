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
from meerkatctl.core.values.durations import DAY, parse_iso


class Failure(NamedTuple):
    """How a run failed."""

    name: int | str  # a status, `lost` or `reported`, as a policy's `on` has them
    may_pass: bool = False  # so every policy retries it
    asks_to_wait: int = 0
    is_free: bool = False  # the breaker holds the route, so it spends no attempt

    @classmethod
    def of(cls, outcome: Outcome, policy: Policy, *, is_held: bool) -> "Failure":
        is_away = outcome.service == "away"
        may_pass = outcome.kind != "failed" or (is_away and policy.has_breaker)
        return cls(outcome.status or "reported", may_pass, min(outcome.wait, DAY), is_away and is_held)


LOST, REPORTED = Failure("lost"), Failure("reported")


def retry_policy(schedule: Schedule, policy: Policy) -> RetryPolicy:
    return retries.merged(schedule.spec.retry, policy.retry, policy.retry_waits)


def after_failure(schedule: Schedule, run: OpenRun, failure: Failure, policy: Policy, now: int) -> None:
    """Arms the next try of a run that has just been closed, or else ends its turn."""
    retry = retry_policy(schedule, policy)
    if following := _next_try(schedule, run, failure, retry, policy.retry_waits[0], now):
        follow(schedule, following)
    else:
        turns.end_turn(schedule, run.turn, now, outage=failure.may_pass and bool(retry.outage_memory))


def follow(schedule: Schedule, turn: Try) -> None:
    """Arms the try that comes after the row that has just been written."""
    turn.of_run = row_id(schedule.id, schedule.status.rows)
    schedule.status.waiting.append(turn)


def _next_try(
    schedule: Schedule, run: OpenRun, failure: Failure, retry: RetryPolicy, probe_wait: int, now: int
) -> Try | None:
    """Says when a turn is next tried, if at all. Every bound on that is checked here."""
    turn, spec, outage_at = run.turn, schedule.spec, schedule.status.outage_at
    is_free = failure.is_free and retry.attempts > 1
    gives_way = retry.gives_way and turn.requested != "replay" and not is_free
    wait = probe_wait if is_free else retry.wait_after(turn.attempt, chance=crc32(run.id.encode()) / 2**32)
    if gives_way and spec.every:
        wait = min(wait, parse_iso(spec.every))
    leaves_at, first_tried_at = now + max(wait, failure.asks_to_wait), turn.first_tried_at or run.started_at

    if turn.disarmed or turn.withdrawn or not (is_free or failure.may_pass or retry.covers(failure.name)):
        return None
    outage_lasts = turn.requested is None and outage_at is not None and now < outage_at + retry.outage_memory
    if not is_free and (turn.attempt >= retry.attempts or outage_lasts):
        return None
    if 0 < retry.within < leaves_at - first_tried_at or turns.too_late(schedule, turn, leaves_at):
        return None
    if gives_way and spec.cron and (rules.calendar_turn_after(schedule, now) or leaves_at + 1) <= leaves_at:
        return None
    attempt = turn.attempt if is_free else turn.attempt + 1
    return replace(turn, cause="retry", attempt=attempt, leaves_at=leaves_at, first_tried_at=first_tried_at)
