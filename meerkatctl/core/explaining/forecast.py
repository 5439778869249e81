"""The calls to come, by the minute. It supposes that each is answered at once, and that no route makes it wait."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from math import gcd
from typing import Any, NamedTuple

from meerkatctl.core.errors import Invalid, in_field
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import ScheduleStatus
from meerkatctl.core.timing import rules
from meerkatctl.core.timing.calendars import calendar
from meerkatctl.core.values import moments
from meerkatctl.core.values.durations import DAY, MINUTE, SECOND, parse_iso
from meerkatctl.core.wire import ForecastMinute

MAX_MINUTES = 200_000  # in an answer, of all routes together
MAX_STEPS = 5_000_000  # turns that are worked out one by one
_MAX_GROUPS = 20_000  # in memory at once


class Armed(NamedTuple):
    """What a forecast needs of a schedule."""

    id: str
    destination: str
    spec: Spec
    status: ScheduleStatus
    is_running: bool


def read_within(text: str) -> int:
    within = parse_iso(text)
    if not MINUTE <= within <= DAY:
        raise Invalid("a forecast looks from one minute to one day ahead; give a length between those")
    return within


def read_minute(text: str | None, now: int) -> int:
    if text is None or (moment := moments.parse_query(text)) > horizon(now, DAY):
        raise Invalid("give a minute of the forecast, at most a day ahead, such as 2030-01-31T09:00:00Z")
    return moment


def horizon(now: int, within: int) -> int:
    """The end of a forecast, which takes in the whole of its last minute."""
    return (now + within) // MINUTE * MINUTE + MINUTE - 1


def by_minute(
    schedules: Iterable[Armed], now: int, until: int, watched: Callable[[Iterable[Any]], Iterable[Any]] = iter
) -> list[ForecastMinute]:
    """Counts the calls by minute and route. The work passes through `watched`, which can end it by raising."""
    calls: Counter[tuple[int, str]] = Counter()
    steps = 0
    for schedule, alike in watched(_grouped(schedules, now, until)):
        for moment in calls_of(schedule, now, until):
            calls[moment // MINUTE, schedule.destination] += alike
            steps += 1
        if steps > MAX_STEPS or len(calls) > MAX_MINUTES:
            raise in_field("within", "this forecast is too large to work out; shorten it, or add a filter")
    return [
        ForecastMinute(at=minute * 60, route=route, calls=count) for (minute, route), count in sorted(calls.items())
    ]


def calls_of(schedule: Armed, now: int, until: int) -> Iterator[int]:
    """Its waiting tries, then its rule's turns. One that is overdue leaves now."""
    if (free_at := _free_at(schedule, now)) is None:
        return
    tries = (max(turn.leaves_at, free_at) for turn in schedule.status.waiting)
    yield from (moment for moment in tries if moment <= until)
    turn = _first_turn(schedule, free_at)
    while turn is not None and turn <= until:
        yield turn
        turn = rules.turn_after(schedule, turn)


def calls_in(schedule: Armed, now: int, minute_end: int) -> bool:
    start = minute_end + 1 - MINUTE
    if schedule.spec.has_calendar and not schedule.status.waiting and (free_at := _free_at(schedule, now)) is not None:
        first = _first_turn(schedule, free_at)
        if first is not None and first < start:  # a calendar needs no walk from turn to turn
            return (rules.calendar_turn_after(schedule, start - 1) or minute_end + 1) <= minute_end
    return any(moment >= start for moment in calls_of(schedule, now, minute_end))


def _free_at(schedule: Armed, now: int) -> int | None:
    pause = schedule.status.pause
    return now if pause is None else pause.until and max(now, pause.until)


def _first_turn(schedule: Armed, free_at: int) -> int | None:
    status = schedule.status
    if status.next_at is not None:
        return max(status.next_at, free_at)
    if schedule.spec.every and (status.waiting or schedule.is_running):
        return rules.turn_after(schedule, max([free_at, *(turn.leaves_at for turn in status.waiting)]))
    return None


def _grouped(schedules: Iterable[Armed], now: int, until: int) -> Iterator[tuple[Armed, int]]:
    """One of each group whose calls fall in the same minutes, with the group's size. A fleet has few groups."""
    examples: dict[Hashable, Armed] = {}
    sizes: Counter[Hashable] = Counter()
    for schedule in schedules:
        likeness = _likeness(schedule, now, until)
        examples.setdefault(likeness, schedule)
        sizes[likeness] += 1
        if len(examples) == _MAX_GROUPS:
            yield from ((example, sizes.pop(each)) for each, example in examples.items())
            examples.clear()
    yield from ((example, sizes[each]) for each, example in examples.items())


def _likeness(schedule: Armed, now: int, until: int) -> Hashable:
    spec, status = schedule.spec, schedule.status
    first = _first_turn(schedule, now)
    if first is None or status.waiting or status.pause or (spec.end_at is not None and spec.end_at <= until):
        return schedule.id
    if spec.every:
        return schedule.destination, spec.every, first // gcd(parse_iso(spec.every), MINUTE)
    if not spec.has_calendar:
        return schedule.destination, first // MINUTE
    own = calendar(spec)
    offset = rules.jitter_offset(schedule) + own.pattern.second * SECOND
    firings = own.pattern, own.zone, min(own.last, until)
    return schedule.destination, firings, first // MINUTE, (first - offset) // MINUTE, offset // MINUTE
