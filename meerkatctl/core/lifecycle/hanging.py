"""Runs that stay open: when one counts as stuck, and when `maxRunTime` ends it."""

from meerkatctl.core.lifecycle import retries, turns
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import OpenRun, Schedule
from meerkatctl.core.values.durations import HOUR, MINUTE, parse_iso, spell

_TIMES_USUAL, _AT_LEAST, _WITHOUT_A_USUAL = 3, 15 * MINUTE, HOUR


def stuck_at(schedule: Schedule, run: OpenRun) -> int | None:
    """From when the run counts as stuck, unless its progress or detail changes first.

    Only accepted work can: a call ends at its timeout, and one that waits to be resent is owed.
    """
    if run.lease_until is None:
        return None
    usual = schedule.status.usual
    return (run.moved_at or run.started_at) + (max(_TIMES_USUAL * usual, _AT_LEAST) if usual else _WITHOUT_A_USUAL)


def overruns_at(schedule: Schedule, run: OpenRun) -> int | None:
    """When `maxRunTime` ends the run. A call that has not left, or that its timeout ends first, has no such moment."""
    if not (limit := schedule.spec.max_run_time):
        return None
    if run.phase == "calling" and (run.awaits_resend or not limits_the_call(schedule)):
        return None
    return run.started_at + parse_iso(limit)


def limits_the_call(schedule: Schedule) -> bool:
    """Whether `maxRunTime` passes before a call's timeout does."""
    limit = schedule.spec.max_run_time
    return limit is not None and parse_iso(limit) < parse_iso(schedule.spec.timeout)


def end_overruns(schedule: Schedule, policy: Policy, now: int) -> list[str]:
    """Fails the runs that are past `maxRunTime`, and returns their identifiers."""
    overrun = [run for run in schedule.runs if (moment := overruns_at(schedule, run)) is not None and moment <= now]
    for run in overrun:
        detail = f"still open after the {spell(parse_iso(schedule.spec.max_run_time or ''))} that maxRunTime allows"
        turns.close_run(schedule, run, "failed", turns.with_last_words(detail, run), now)
        retries.after_failure(schedule, run, retries.OVERRUN, policy, now)
    return [run.id for run in overrun]
