"""A schedule with `expectWithin` is silent once it has gone that long without a success, whatever the cause."""

from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values.durations import parse_iso


def silent_at(schedule: Schedule) -> int | None:
    """None for one that expects nothing, or is finished."""
    status, within = schedule.status, schedule.spec.expect_within
    if not within or (status.next_at is None and not schedule.open_turns):
        return None
    return (status.last_success_at or status.expected_from or schedule.updated_at) + parse_iso(within)


def reconsider(schedule: Schedule, now: int) -> None:
    moment = silent_at(schedule)
    schedule.status.is_silent = moment is not None and moment <= now


def follow_the_field(schedule: Schedule, now: int) -> None:
    """The written fields have just been set."""
    status = schedule.status
    if not schedule.spec.expect_within:
        status.expected_from = status.last_success_at = None
    elif status.expected_from is None:
        status.expected_from, status.last_success_at = now, status.last_at if status.last_state == "done" else None
    reconsider(schedule, now)
