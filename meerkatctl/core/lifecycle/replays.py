"""Sending a past turn again: one on request, or those of a batch in their turn."""

from meerkatctl.core.lifecycle import turns
from meerkatctl.core.schedules.identifiers import row_id, turn_id
from meerkatctl.core.schedules.state import BatchPlace, EndedRun, Schedule, Turn


def replay(schedule: Schedule, row: EndedRun, now: int) -> None:
    turns.check_ready(schedule)
    own_id = turns.requested_id(schedule, row.due_at, now)
    schedule.status.waiting.append(_replay_of(schedule, row.due_at, row.ordinal, own_id, now))


def may_take_batch_turn(schedule: Schedule, now: int) -> bool:
    """A batch's turns go one at a time, and only when the rule has nothing to send."""
    status = schedule.status
    is_busy = (schedule.runs and schedule.spec.overlap == "skip") or not turns.has_room(schedule)
    is_owed = status.next_at is not None and status.next_at <= now
    is_replaying = any(turn.requested == "replay" for turn in schedule.open_turns)
    return not (status.pause or schedule.fault or is_busy or is_owed or is_replaying)


def take_batch_turn(
    schedule: Schedule, batch_id: str, place: BatchPlace, due_at: int, ordinal: int | None, now: int
) -> None:
    """`ordinal` is that of the history row which it replays, if there is one."""
    turn = _replay_of(schedule, due_at, ordinal, turn_id(schedule.id, due_at, batch_id), now)
    turn.batch = place
    schedule.status.waiting.append(turn)


def withdraw_batch(schedule: Schedule, batch_key: int, now: int) -> None:
    """A call in flight is left to finish, and nothing follows from it."""
    for turn in [turn for turn in schedule.open_turns if turn.batch and turn.batch.batch_key == batch_key]:
        turn.withdrawn = True
        if turn in schedule.status.waiting:
            schedule.status.waiting.remove(turn)
            turns.abandon(schedule, turn, now)


def _replay_of(schedule: Schedule, due_at: int, ordinal: int | None, own_id: str, now: int) -> Turn:
    of_run = row_id(schedule.id, ordinal) if ordinal else None
    return Turn(due_at, now, now, cause="replay", of_run=of_run, requested="replay", id=own_id)
