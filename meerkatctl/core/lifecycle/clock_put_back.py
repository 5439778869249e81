"""What becomes of waits that were set by a clock which has since been put back."""

from meerkatctl.core.lifecycle import windows
from meerkatctl.core.lifecycle.turns import has_open_turn
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.timing import rules
from meerkatctl.core.values.durations import HOUR
from meerkatctl.core.values.moments import shows_clock_put_back

# After a smaller step a calendar waits for its turn, rather than repeat the turns that it has just made.
_CALENDAR_TOLERANCE = 3 * HOUR


def follow_clock_back(schedule: Schedule, written_at: int, now: int) -> None:
    """Shifts a schedule that was last written at a time which now lies ahead, so that its waits keep their length."""
    lead = written_at - now
    if not shows_clock_put_back(written_at, now):
        return
    spec, status = schedule.spec, schedule.status
    for turn in schedule.open_turns:
        turn.leaves_at -= lead
        turn.catch_up_from -= lead
        if turn.first_tried_at is not None:
            turn.first_tried_at -= lead
    for run in schedule.runs:
        run.started_at -= lead
        if run.lease_until is not None:
            run.lease_until -= lead
        if run.moved_at is not None:
            run.moved_at -= lead
    if status.last_turn_end is not None:
        status.last_turn_end -= lead
    if status.outage_at is not None:
        status.outage_at -= lead
    if status.expected_from is not None:
        status.expected_from -= lead
    if status.last_success_at is not None:
        status.last_success_at -= lead
    if lead > _CALENDAR_TOLERANCE:
        status.last_due, status.place = 0, None
    if spec.every or lead > _CALENDAR_TOLERANCE:
        windows.follow_clock_back(schedule, lead, now)
    cadence_is_idle = spec.every and not has_open_turn(schedule)
    if cadence_is_idle or (spec.has_calendar and lead > _CALENDAR_TOLERANCE):
        status.next_at = rules.first_turn(schedule, status.last_turn_end, now)
