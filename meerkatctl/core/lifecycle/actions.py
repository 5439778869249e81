"""What writers and operators do to a schedule."""

from meerkatctl.core.errors import Conflict
from meerkatctl.core.lifecycle import replays, silence, turns
from meerkatctl.core.schedules.differences import changes_timing, differences
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.owners import can_find
from meerkatctl.core.schedules.state import Action, Change, Pause, Schedule, ScheduleStatus, Try
from meerkatctl.core.schedules.versions import OF_THE_PAUSE
from meerkatctl.core.timing import rules
from meerkatctl.core.values.moments import seconds
from meerkatctl.core.values.text import quoted

DAEMON = "meerkatctl"  # who acts when nobody does


def create(schedule_id: str, spec: Spec, paused: bool | None, actor: str, now: int) -> Schedule:
    status = ScheduleStatus(pause=Pause(actor) if paused else None)
    schedule = Schedule(id=schedule_id, spec=spec, created_at=now, updated_at=now, created_by=actor, status=status)
    status.next_at = rules.first_turn(schedule, None, now)
    if spec.expect_within:
        silence.follow_the_field(schedule, now)
    return schedule


def edit(schedule: Schedule, spec: Spec, paused: bool | None, actor: str, now: int, action: Action = "update") -> None:
    """Replaces the written fields. A `paused` of None keeps the stored pause."""
    old = schedule.spec
    if changed := differences(schedule, spec, paused):
        schedule.changes.append(Change(now, actor, action, changed))
    schedule.spec, schedule.updated_at = spec, max(now, schedule.updated_at + 1)
    if schedule.owner and not can_find(schedule.owner, spec):
        schedule.owner = None
    if changes_timing(changed):
        rearm(schedule, old, now)
    if "paused" in changed:
        schedule.status.pause = Pause(actor) if paused else None
    silence.follow_the_field(schedule, now)


def pause(schedule: Schedule, pause: Pause, now: int) -> None:
    _set_pause(schedule, pause, pause.by, now)


def resume(schedule: Schedule, actor: str, now: int, *, skip_missed: bool = False) -> None:
    if schedule.status.pause and skip_missed:
        _drop_what_is_owed(schedule, now)
    _set_pause(schedule, None, actor, now)


def restore(schedule: Schedule, now: int) -> None:
    """It comes out of the trash as it went in, but for the turns of batches, which have gone on without it."""
    for batch_key in {turn.batch.batch_key for turn in schedule.open_turns if turn.batch}:
        replays.withdraw_batch(schedule, batch_key, now)


def run_now(schedule: Schedule, now: int) -> None:
    """Brings the next turn forward. One that waits for a retry stays the same turn, and gets its attempts anew."""
    turns.check_ready(schedule)
    status, due_at, own_id = schedule.status, now, turns.requested_id(schedule, now, now)
    for turn in [turn for turn in status.waiting if turn.requested != "replay" and schedule.spec.overlap == "skip"]:
        status.waiting.remove(turn)
        due_at, own_id = turn.due_at, turns.id_of(schedule, turn)
    if not schedule.spec.cron:
        status.next_at = None
    status.waiting.append(Try(due_at, now, now, cause="manual", requested="manual", id=own_id))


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


def _set_pause(schedule: Schedule, new: Pause | None, actor: str, now: int) -> None:
    def shown(pause: Pause | None) -> tuple[object, ...]:
        return (True, pause.note, seconds(pause.until)) if pause else (False, None, None)

    old, schedule.status.pause = schedule.status.pause, new
    if new != old:
        values = zip(OF_THE_PAUSE, shown(old), shown(new), strict=True)
        changed = {name: (before, after) for name, before, after in values if before != after}
        schedule.changes.append(Change(now, actor, "pause" if new else "resume", changed))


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
