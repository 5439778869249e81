"""Sending a past turn again. Every replay is a turn of a batch, be that a batch of one."""

from meerkatctl.core.errors import Conflict
from meerkatctl.core.lifecycle import claims, turns, windows
from meerkatctl.core.schedules.identifiers import row_id, turn_id
from meerkatctl.core.schedules.record import BatchPlace, Turns
from meerkatctl.core.schedules.state import Schedule, Try
from meerkatctl.core.values.text import quoted


def is_busy_for_replays(schedule: Schedule) -> bool:
    """Whether a batch's next turn must wait, the time aside. They go one at a time."""
    if not (schedule.runs or schedule.status.waiting):
        return schedule.status.pause is not None
    if schedule.runs and schedule.spec.overlap == "skip":
        return True
    is_replaying = any(turn.requested == "replay" for turn in schedule.open_turns)
    return is_replaying or schedule.status.pause is not None or not turns.has_room(schedule)


def may_replay(schedule: Schedule, now: int) -> bool:
    """Whether it takes a batch's next turn now. Whatever of its own can leave goes first."""
    is_owed = (moment := claims.claimable_at(schedule)) is not None and moment <= now
    return not (schedule.fault or is_owed or is_busy_for_replays(schedule))


def has_in_hand(schedule: Schedule, due_at: int) -> bool:
    """Whether the schedule will send this turn by itself, or is sending it."""
    next_at = schedule.status.next_at
    if next_at is not None and (due_at == next_at or (due_at > next_at and schedule.spec.has_calendar)):
        return due_at > schedule.status.last_due or due_at == next_at
    return any(turn.due_at == due_at for turn in schedule.open_turns)


def hasten(schedule: Schedule, due_at: int, ordinal: int, now: int) -> None:
    """Sends a turn now that the schedule has in hand, in place of a replay of it."""
    for turn in schedule.status.waiting:
        if turn.due_at == due_at:
            turn.id = turns.id_of(schedule, turn)
            turns.bring_forward(turn, now, "replay", row_id(schedule.id, ordinal))
            return
    raise Conflict(f"{quoted(schedule.spec.name)} is sending this turn already; wait for it to end")


def replay(schedule: Schedule, past: Turns, place: BatchPlace, of_row: int | None, again: str | None, now: int) -> None:
    """Arms a past turn.

    It keeps its identifier. `again` makes it a new one, for work that is to be done once more: it is the batch's id.
    """
    due_at = past.due_at
    own_id = turn_id(schedule.id, due_at, again) if again else past.own_id or turn_id(schedule.id, due_at)
    of_run = row_id(schedule.id, of_row) if of_row else None
    turn = Try(due_at, now, now, cause="replay", of_run=of_run, requested="replay", id=own_id, batch=place)
    turn.since = windows.since_of_a_replay(schedule, past)
    schedule.status.waiting.append(turn)
    turns.take_in_hand(schedule, turn)


def withdraw_batch(schedule: Schedule, batch_key: int, now: int) -> None:
    """Takes a batch's turn back. A call in flight is left to finish, and nothing follows from it."""
    for turn in [turn for turn in schedule.open_turns if turn.batch and turn.batch.batch_key == batch_key]:
        turn.withdrawn = True
        if turn in schedule.status.waiting:
            schedule.status.waiting.remove(turn)
            turns.abandon(schedule, turn, now)
