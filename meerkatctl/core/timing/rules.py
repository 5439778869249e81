"""The turns that a schedule's rule owes."""

from collections.abc import Hashable
from zlib import crc32

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.timing import cron
from meerkatctl.core.timing.calendars import Calendar, Passed, calendar
from meerkatctl.core.values import moments
from meerkatctl.core.values.durations import parse_iso


def meaning(spec: Spec) -> dict[str, Hashable]:
    """The timing fields, such that two spellings of one timing are equal."""
    return {
        "every": spec.every and parse_iso(spec.every),
        "cron": spec.cron and cron.parse(spec.cron),
        "at": spec.at and moments.parse(spec.at),
        "timezone": spec.timezone,
        "jitter": parse_iso(spec.jitter) if spec.jitter else 0,
        "startAt": spec.start_at,
        "endAt": spec.end_at,
    }


def first_turn(schedule: Schedule, now: int) -> int | None:
    """The turn to arm when a schedule is created or given new timing."""
    spec = schedule.spec
    if spec.at:
        return moments.parse(spec.at)
    start = spec.start_at or 0
    if spec.every:
        last_end = schedule.status.last_turn_end
        return _before_the_end(spec, max(now, start, 0 if last_end is None else last_end + parse_iso(spec.every)))
    return calendar_turn_after(schedule, max(now, start - 1) + jitter_offset(schedule))


def carried_over_turn(schedule: Schedule, old: Spec, now: int) -> int | None:
    """After an edit, the turn of an occurrence that has passed without its call, if the new calendar has it too."""
    spec, armed = schedule.spec, schedule.status.next_at
    if armed is None or not (old.cron and spec.cron):
        return None
    occurrence = armed - _offset(schedule.id, old)
    if not (spec.start_at or 0) <= occurrence <= now:
        return None
    turn = occurrence + jitter_offset(schedule)
    is_same_calendar = (cron.parse(old.cron), old.timezone) == (cron.parse(spec.cron), spec.timezone)
    if armed <= now:  # it is owed, as during a pause
        return _before_the_end(spec, turn) if is_same_calendar else None
    if is_same_calendar or _calendar(spec).after(occurrence - 1) == occurrence:
        return _before_the_end(spec, max(turn, now))  # a smaller jitter must not make it late
    return None


def cadence_turn_after(spec: Spec, end: int) -> int | None:
    assert spec.every
    return _before_the_end(spec, max(end + parse_iso(spec.every), spec.start_at or 0))


def calendar_turn_after(schedule: Schedule, moment: int) -> int | None:
    offset = jitter_offset(schedule)
    firing = _calendar(schedule.spec).after(moment - offset)
    return None if firing is None else _before_the_end(schedule.spec, firing + offset)


def calendar_turns_passed(schedule: Schedule, first: int, until: int) -> Passed:
    offset, end = jitter_offset(schedule), schedule.spec.end_at
    passed = _calendar(schedule.spec).passed(first - offset, min(until, end or until) - offset)
    return passed._replace(latest=passed.latest + offset) if offset else passed


def retained_from(schedule: Schedule) -> int | None:
    """When a finished single date's retention starts. Swept before its date is that old, an apply would recreate it."""
    at = schedule.spec.at
    return max(schedule.status.last_at or 0, moments.parse(at)) if at else None


def jitter_offset(schedule: Schedule) -> int:
    return _offset(schedule.id, schedule.spec)


def _offset(schedule_id: str, spec: Spec) -> int:
    return parse_iso(spec.jitter) * crc32(schedule_id.encode()) >> 32 if spec.jitter else 0


def _calendar(spec: Spec) -> Calendar:
    assert spec.cron and spec.timezone
    return calendar(spec.cron, spec.timezone)


def _before_the_end(spec: Spec, turn: int) -> int | None:
    return turn if turn <= (moments.LATEST if spec.end_at is None else spec.end_at) else None
