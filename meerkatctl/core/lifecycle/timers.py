"""What happens to a schedule by the mere passing of time, apart from its turns and leases."""

from meerkatctl.core.lifecycle import actions, hanging, silence
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import Schedule


def next_timer(schedule: Schedule) -> int | None:
    """When `run_timers` next has something to do."""
    status = schedule.status
    pause_ends_at = status.pause.until if status.pause else None
    if not (schedule.spec.expect_within or schedule.spec.max_run_time):
        return pause_ends_at
    silent_at = None if status.is_silent else silence.silent_at(schedule)
    moments = [pause_ends_at, silent_at, *(hanging.overruns_at(schedule, run) for run in schedule.runs)]
    return min((moment for moment in moments if moment is not None), default=None)


def run_timers(schedule: Schedule, policy: Policy, now: int) -> list[str]:
    """Returns the identifiers of the runs that it has ended, so that their calls can be abandoned."""
    overrun = hanging.end_overruns(schedule, policy, now)
    pause = schedule.status.pause
    if pause and pause.until is not None and pause.until <= now:
        actions.resume(schedule, actions.DAEMON, now)
    silence.reconsider(schedule, now)
    return overrun
