"""What writers and operators do to a schedule."""

from meerkatctl.core.errors import Conflict
from meerkatctl.core.lifecycle import turns
from meerkatctl.core.schedules.differences import timing_differs
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import Pause, Schedule, ScheduleStatus, Turn
from meerkatctl.core.timing import rules
from meerkatctl.core.values.text import quoted


def create(schedule_id: str, spec: Spec, paused: bool | None, actor: str, now: int) -> Schedule:
    status = ScheduleStatus(pause=Pause(actor) if paused else None)
    schedule = Schedule(id=schedule_id, spec=spec, created_at=now, updated_at=now, created_by=actor, status=status)
    status.next_at = rules.first_turn(schedule, None, now)
    return schedule


def edit(schedule: Schedule, spec: Spec, paused: bool | None, actor: str, now: int) -> None:
    """Replaces the written fields. A `paused` of None keeps the stored pause."""
    old = schedule.spec
    schedule.spec, schedule.updated_at = spec, max(now, schedule.updated_at + 1)
    if timing_differs(old, spec):
        rearm(schedule, old, now)
    if paused is False:
        resume(schedule, now)
    elif paused and not schedule.status.pause:
        pause(schedule, Pause(actor))


def pause(schedule: Schedule, pause: Pause) -> None:
    schedule.status.pause = pause


def resume(schedule: Schedule, now: int, *, skip_missed: bool = False) -> None:
    status = schedule.status
    if status.pause and skip_missed:
        _drop_what_is_owed(schedule, now)
    status.pause = None


def end_timed_pause(schedule: Schedule, now: int) -> None:
    pause = schedule.status.pause
    if pause and pause.until is not None and pause.until <= now:
        resume(schedule, now)


def run_now(schedule: Schedule, now: int) -> None:
    """Brings the next turn forward, be it the rule's own or a retry that waits."""
    turns.check_ready(schedule)
    status, own_id = schedule.status, turns.requested_id(schedule, now, now)
    if schedule.spec.overlap == "skip":
        status.waiting = [turn for turn in status.waiting if turn.requested == "replay"]
    if not schedule.spec.cron:
        status.next_at = None
    status.waiting.append(Turn(now, now, now, cause="manual", requested="manual", id=own_id))


def cancel(schedule: Schedule, actor: str, now: int) -> list[str]:
    """Closes every open run, and returns their identifiers so that their calls can be abandoned."""
    runs = list(schedule.runs)
    if not runs:
        raise Conflict(f"{quoted(schedule.spec.name)} has no open run to cancel; pause it to stop the coming ones")
    for run in runs:
        turns.close_run(schedule, run, "cancelled", f"cancelled by {actor}", now)
        turns.end_turn(schedule, run.turn, now)
    return [run.id for run in runs]


def rearm(schedule: Schedule, old: Spec, now: int) -> None:
    status = schedule.status
    for turn in [turn for turn in status.waiting if turns.is_follow_up(turn)]:
        status.waiting.remove(turn)
        turns.abandon(schedule, turn, now)
    for run in schedule.runs:
        run.turn.disarmed = True
    if schedule.spec.every and turns.has_open_turn(schedule):
        status.next_at = None  # the new length counts from that turn's end
    else:
        carried_over = rules.carried_over_turn(schedule, old, status.next_at, now)
        status.next_at = carried_over or rules.first_turn(schedule, status.last_turn_end, now)


def _drop_what_is_owed(schedule: Schedule, now: int) -> None:
    status = schedule.status
    reason = "missed during a pause, and skipped on resuming"
    for run in [run for run in schedule.runs if run.awaits_resend]:
        detail = f"{turns.why_unanswered(run)}, and the resend was skipped on resuming"
        turns.close_run(schedule, run, "lost", detail, now)
        turns.end_turn(schedule, run.turn, now)
    for turn in [turn for turn in status.waiting if turn.leaves_at <= now]:
        status.waiting.remove(turn)
        turns.drop(schedule, turn, reason, now)
    if status.next_at is not None and status.next_at <= now:
        turns.drop(schedule, turns.take_owed_turn(schedule, now), reason, now)
