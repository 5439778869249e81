"""Sending a past turn again. Every replay is a turn of a batch, be that a batch of one."""

from meerkatctl.core.lifecycle import turns
from meerkatctl.core.schedules.identifiers import row_id, turn_id
from meerkatctl.core.schedules.state import BatchPlace, Schedule, Try


def is_busy_for_replays(schedule: Schedule) -> bool:
    """Whether a batch's next turn must wait, the time aside. They go one at a time."""
    if not (schedule.runs or schedule.status.waiting):
        return schedule.status.pause is not None
    if schedule.runs and schedule.spec.overlap == "skip":
        return True
    is_replaying = any(turn.requested == "replay" for turn in schedule.open_turns)
    return is_replaying or schedule.status.pause is not None or not turns.has_room(schedule)


def may_replay(schedule: Schedule, now: int) -> bool:
    """Whether it takes a batch's next turn now. The rule's own turn goes first."""
    is_owed = schedule.status.next_at is not None and schedule.status.next_at <= now
    return not (schedule.fault or is_owed or is_busy_for_replays(schedule))


def replay(schedule: Schedule, batch_id: str, place: BatchPlace, due_at: int, ordinal: int | None, now: int) -> None:
    """Arms a past turn. `ordinal` is that of the history row which it replays, if there is one."""
    of_run, own_id = row_id(schedule.id, ordinal) if ordinal else None, turn_id(schedule.id, due_at, batch_id)
    turn = Try(due_at, now, now, cause="replay", of_run=of_run, requested="replay", id=own_id, batch=place)
    schedule.status.waiting.append(turn)


def withdraw_batch(schedule: Schedule, batch_key: int, now: int) -> None:
    """Takes a batch's turn back. A call in flight is left to finish, and nothing follows from it."""
    for turn in [turn for turn in schedule.open_turns if turn.batch and turn.batch.batch_key == batch_key]:
        turn.withdrawn = True
        if turn in schedule.status.waiting:
            schedule.status.waiting.remove(turn)
            turns.abandon(schedule, turn, now)
