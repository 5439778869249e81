"""Runs that stay open: when one counts as stuck."""

from meerkatctl.core.schedules.state import OpenRun, Schedule
from meerkatctl.core.values.durations import HOUR, MINUTE

_TIMES_USUAL, _AT_LEAST, _WITHOUT_A_USUAL = 3, 15 * MINUTE, HOUR


def stuck_at(schedule: Schedule, run: OpenRun) -> int | None:
    """From when the run counts as stuck, unless its progress or detail changes first.

    Only accepted work can: a call ends at its timeout, and one that waits to be resent is owed.
    """
    if run.lease_until is None:
        return None
    usual = schedule.status.usual
    return (run.moved_at or run.started_at) + (max(_TIMES_USUAL * usual, _AT_LEAST) if usual else _WITHOUT_A_USUAL)
