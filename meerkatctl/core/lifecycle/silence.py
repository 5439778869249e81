"""A schedule with `expectWithin` is silent once it has gone that long without a success, whatever the cause."""

from itertools import islice, pairwise

from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.timing import rules
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.values.moments import LATEST

_TURNS_LOOKED_AT = 8


def silent_at(schedule: Schedule) -> int | None:
    """From when it counts as silent. None for one that expects nothing, or is finished."""
    status, within = schedule.status, schedule.spec.expect_within
    if not within or (status.next_at is None and not schedule.open_turns):
        return None
    since, length = status.last_success_at or status.expected_from or schedule.updated_at, parse_iso(within)
    return since + length + (_time_off(schedule, since, length) if schedule.spec.has_calendar else 0)


def reconsider(schedule: Schedule, now: int) -> None:
    moment = silent_at(schedule)
    schedule.status.is_silent = moment is not None and moment <= now


def follow_expect_within(schedule: Schedule, now: int) -> None:
    """Starts or stops the count towards silence, once the written fields have been set."""
    status = schedule.status
    if not schedule.spec.expect_within:
        status.expected_from = status.last_success_at = None
    elif status.expected_from is None:
        status.expected_from, status.last_success_at = now, status.last_at if status.last_state == "done" else None
    reconsider(schedule, now)


def _time_off(schedule: Schedule, since: int, within: int) -> int:
    """How much of a calendar's off hours or days does not count, if its time would run out in them.

    Such a gap counts as one ordinary step between turns. A calendar whose turns never come that close has no time off.
    """
    first, reopens = (rules.calendar_turn_after(schedule, moment) for moment in (since, since + within))
    if first is None or reopens is None:
        return 0
    closed = rules.latest_calendar_turn(schedule, first, since + within) if first < reopens else since
    if reopens - closed < within:
        return 0
    turns = islice(rules.series(schedule).between(reopens, LATEST), _TURNS_LOOKED_AT)
    step = next((later - earlier for earlier, later in pairwise(turns) if later - earlier < within), None)
    return 0 if step is None else max(reopens - closed - step, 0)
