"""The turns that a schedule's rule owes."""

from datetime import datetime, timedelta
from functools import lru_cache
from typing import Protocol
from zlib import crc32

from msgspec import Struct

from meerkatctl.core.timing.calendars import Written, calendar
from meerkatctl.core.timing.series import Series
from meerkatctl.core.values import moments, zones
from meerkatctl.core.values.durations import parse_iso


class Rule(Written, Protocol):
    """A schedule's spec is one."""

    every: str | None
    at: str | None
    jitter: str | None
    end_at: int | None

    @property
    def has_calendar(self) -> bool: ...


class Timed(Protocol):
    """A schedule is one. Its id decides its share of the jitter."""

    @property
    def id(self) -> str: ...

    @property
    def spec(self) -> Rule: ...


class Place(Struct, frozen=True, gc=False, array_like=True):
    """How far a calendar has come: a moment, and what made it a local time, counted from the calendar's anchor."""

    moment: int
    utc_offset: int


def first_turn(schedule: Timed, last_end: int | None, now: int) -> int | None:
    """The turn to arm when a schedule is created or given new timing."""
    spec = schedule.spec
    if spec.at:
        return moments.parse(spec.at)
    start = spec.start_at or 0
    if spec.every:
        return _before_the_end(spec, max(now, start, 0 if last_end is None else last_end + parse_iso(spec.every)))
    return calendar_turn_after(schedule, max(now, start - 1) + jitter_offset(schedule))


def carried_over_turn(schedule: Timed, old: Rule, armed: int | None, now: int) -> int | None:
    """After an edit, the turn of an occurrence that has passed without its call, if the new calendar has it too."""
    spec = schedule.spec
    if armed is None or not (old.has_calendar and spec.has_calendar):
        return None
    occurrence = armed - jitter_offset(schedule, old)
    if not (spec.start_at or 0) <= occurrence <= now:
        return None
    turn = occurrence + jitter_offset(schedule)
    is_owed = armed <= now  # as during a pause
    if have_one_calendar(old, spec) or (not is_owed and calendar(spec).after(occurrence - 1) == occurrence):
        return _before_the_end(spec, turn)
    return None


def have_one_calendar(old: Rule, new: Rule) -> bool:
    return old.has_calendar and new.has_calendar and calendar(old).is_same_as(calendar(new))


def cadence_turn_after(spec: Rule, end: int) -> int | None:
    assert spec.every
    return _before_the_end(spec, max(end + parse_iso(spec.every), spec.start_at or 0))


def calendar_turn_after(schedule: Timed, moment: int) -> int | None:
    offset = jitter_offset(schedule)
    firing = calendar(schedule.spec).after(moment - offset)
    return None if firing is None else _before_the_end(schedule.spec, firing + offset)


def turn_after(schedule: Timed, moment: int) -> int | None:
    """The turn that follows one which ends at that moment. A single date has none."""
    if schedule.spec.every:
        return cadence_turn_after(schedule.spec, moment)
    return calendar_turn_after(schedule, moment) if schedule.spec.has_calendar else None


def turn_before(schedule: Timed, moment: int) -> int:
    """When the rule's turn before that moment was due, or would have been. If there is none, it is that moment."""
    if schedule.spec.every:
        return max(moment - parse_iso(schedule.spec.every), 0)
    offset = jitter_offset(schedule)
    firing = calendar(schedule.spec).latest(moment - offset - 1)
    return moment if firing is None else max(firing + offset, 0)


def series(schedule: Timed, spec: Rule | None = None) -> Series:
    """All the turns that its calendar names, whatever its start and end. `spec` is one that it had before."""
    return Series.of(spec or schedule.spec, jitter_offset(schedule, spec))


def is_calendar_turn(schedule: Timed, moment: int) -> bool:
    return calendar_turn_after(schedule, moment - 1) == moment


def place_of(spec: Rule, firing: int) -> Place:
    assert spec.timezone
    return Place(firing, _utc_offset(spec.timezone, firing) - calendar(spec).anchor)


def local_start(spec: Written) -> datetime:
    """What the clocks of its zone show at its start."""
    return moments.to_datetime(spec.start_at or 0, zones.zone(spec.timezone or "UTC")).replace(tzinfo=None)


def calendar_turn_after_place(schedule: Timed, place: Place) -> int | None:
    """The first turn after that local time, in the zone that the schedule has now.

    A calendar that fires in every hour keeps its place in real time, or a move to the west would stop it for hours.
    """
    spec, moment = schedule.spec, place.moment
    assert spec.timezone
    if not (own := calendar(spec)).pattern.fires_in_every_hour:
        for _ in range(2):  # the clocks may change between the two moments
            moment = place.moment + place.utc_offset + own.anchor - _utc_offset(spec.timezone, moment)
    return calendar_turn_after(schedule, max(moment, (spec.start_at or 0) - 1) + jitter_offset(schedule))


def latest_calendar_turn(schedule: Timed, first: int, until: int) -> int:
    """The last of the turns from `first`, which is one, up to and including `until`."""
    offset, end = jitter_offset(schedule), schedule.spec.end_at
    return calendar(schedule.spec).passed(first - offset, min(until, end or until) - offset).latest + offset


def jitter_offset(schedule: Timed, spec: Rule | None = None) -> int:
    """How long after each firing its turn is due. `spec` is one that it had before."""
    jitter = (spec or schedule.spec).jitter
    return parse_iso(jitter) * crc32(schedule.id.encode()) >> 32 if jitter else 0


def _before_the_end(spec: Rule, turn: int) -> int | None:
    return turn if turn <= (moments.LATEST if spec.end_at is None else spec.end_at) else None


@lru_cache(maxsize=4096)
def _utc_offset(timezone: str, moment: int) -> int:
    offset = moments.to_datetime(moment, zones.zone(timezone)).utcoffset()
    return offset // timedelta(milliseconds=1) if offset else 0
