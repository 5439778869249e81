"""Arming the rule's next turn anew, after an edit or a change in the zones and holidays."""

from msgspec.structs import replace

from meerkatctl.core.lifecycle import turns
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.schedules.state import Schedule, Try
from meerkatctl.core.timing import rules
from meerkatctl.core.timing.rules import Place
from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.values.moments import LATEST

_EDITED = "still owed when the timing was changed"


def rearm(schedule: Schedule, old: Spec, now: int) -> None:
    """Follows new timing. Whatever was owed under the old, and is not under the new, is recorded."""
    status, spec = schedule.status, schedule.spec
    for run in schedule.runs:
        run.turn.disarmed = True
    owed = turns.owed_by_the_rule(schedule, now, old)
    carried_over = rules.carried_over_turn(schedule, old, status.next_at, now)
    if spec.every and turns.has_open_turn(schedule):
        status.next_at = None  # the new length counts from that turn's end
    else:
        status.next_at = carried_over or _first_turn(schedule, now)
    status.place = None
    end_old_tries(schedule, old, list(status.waiting), now)
    if owed and carried_over:
        owed = owed.within(spec.end_at + 1, now) if spec.end_at else None
    elif owed and status.next_at == owed.due_at:
        owed = owed.within(0, owed.due_at - 1)
    elif carried_over and carried_over < now:  # a smaller jitter must not make it late
        status.waiting.append(replace(turns.take_owed_turn(schedule, now), leaves_at=now, catch_up_from=now))
    if owed:
        _skip(schedule, owed, now)
    if status.next_at is not None and status.next_at <= status.last_due and spec.at:
        _take_again(schedule, status.next_at)


def end_old_tries(schedule: Schedule, old: Spec, waiting: list[Try], now: int) -> None:
    """Ends those of these tries that the old timing armed. What someone has requested still goes."""
    status, spec = schedule.status, schedule.spec
    for turn in waiting:
        if turns.is_follow_up(turn):
            status.waiting.remove(turn)
            turns.abandon(schedule, turn, now)
        elif turn.cause is None and not rules.have_one_calendar(old, spec):
            status.waiting.remove(turn)
            _skip(schedule, Turns(turn.due_at, turn.due_at, "owed"), now)
    if spec.every and status.next_at is None and not turns.has_open_turn(schedule):
        status.next_at = _first_turn(schedule, now)


def changes_only_the_zone(timing: list[str], old: Spec, new: Spec) -> bool:
    """Whether an edit of these fields changes only a calendar's zone. An `rrule` may take its local start along."""
    if timing == ["timezone", "startAt"] and new.rrule:
        return rules.local_start(old) == rules.local_start(new)
    return timing == ["timezone"] and new.has_calendar


def follow_the_calendar(schedule: Schedule, old: Spec, now: int) -> None:
    """Works the next turn out afresh, in a new zone or by new data, from the same place in local time."""
    status = schedule.status
    if not schedule.spec.has_calendar or (status.next_at is None and not _may_have_lacked_holidays(schedule, old)):
        return
    status.place = status.place or _place_before(schedule, old)
    status.next_at = rules.calendar_turn_after_place(schedule, status.place)
    if not (status.last_due or status.rows):  # it has never fired, so no local time is used up
        first = rules.first_turn(schedule, None, now)
        if first is not None and (status.next_at is None or first < status.next_at):
            status.next_at, status.place = first, rules.place_of(schedule.spec, now)


def is_expired(spec: Spec, date: int, kept_since: int, now: int) -> bool:
    """Whether a single date is so old that it may have gone out and been swept."""
    return date < kept_since and date + spec.catch_up * SECOND < now


def expire(schedule: Schedule, kept_since: int, now: int) -> None:
    """Finishes a single date that has just been armed, if it is expired."""
    status, spec = schedule.status, schedule.spec
    if spec.at and status.next_at is not None and is_expired(spec, status.next_at, kept_since, now):
        detail = "expired: its date is older than the history, so it may have gone out already; run it to send it"
        turns.skip(schedule, turns.take_owed_turn(schedule, now), detail, now)


def _first_turn(schedule: Schedule, now: int) -> int | None:
    """A cadence may begin in the very millisecond of an earlier turn, and must not be taken for it."""
    status = schedule.status
    first = rules.first_turn(schedule, status.last_turn_end, now)
    is_taken = schedule.spec.every and first is not None and first <= status.last_due <= now + SECOND
    return status.last_due + 1 if is_taken else first


def _skip(schedule: Schedule, owed: Turns, now: int) -> None:
    turns.pass_over(schedule, replace(owed, outcome="skipped"), "skipped", _EDITED, now)
    schedule.status.last_due = max(schedule.status.last_due, owed.due_at)


def _take_again(schedule: Schedule, due_at: int) -> None:
    """The rule names a moment that it may have named before, and that is the same turn."""
    if any(turn.due_at == due_at for turn in schedule.open_turns):
        schedule.status.next_at = None
    else:
        turns.take_in_hand(schedule, turns.rule_turn(due_at))


def _may_have_lacked_holidays(schedule: Schedule, old: Spec) -> bool:
    """Whether a calendar that has ended may have done so only because the holidays of later years were not known."""
    return bool(old.holidays) and old.timezone == schedule.spec.timezone


def _place_before(schedule: Schedule, old: Spec) -> Place:
    """The place of a calendar of which no turn has been taken: where it was written, or where it last ran."""
    status = schedule.status
    moment = min(max(status.last_turn_end or 0, schedule.updated_at), (status.next_at or LATEST) - 1)
    return rules.place_of(old, moment - rules.jitter_offset(schedule))
