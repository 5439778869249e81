"""What happens to a schedule by the mere passing of time, apart from its turns and leases."""

from meerkatctl.core.lifecycle import actions, silence
from meerkatctl.core.schedules.state import Schedule


def next_timer(schedule: Schedule) -> int | None:
    """When `run_timers` next has something to do."""
    status = schedule.status
    pause_ends_at = status.pause.until if status.pause else None
    if not schedule.spec.expect_within or status.is_silent:
        return pause_ends_at
    return min((moment for moment in (pause_ends_at, silence.silent_at(schedule)) if moment is not None), default=None)


def run_timers(schedule: Schedule, now: int) -> None:
    pause = schedule.status.pause
    if pause and pause.until is not None and pause.until <= now:
        actions.resume(schedule, actions.DAEMON, now)
    silence.reconsider(schedule, now)
