"""What writers and operators do to a schedule."""

from meerkatctl.core.errors import Conflict
from meerkatctl.core.lifecycle import arming, departures, replays, silence, turns, windows
from meerkatctl.core.schedules.differences import differences, timing_among
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.identifiers import turn_id
from meerkatctl.core.schedules.owners import can_find
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.schedules.state import Action, Change, Pause, Schedule, ScheduleStatus, Try
from meerkatctl.core.schedules.versions import OF_THE_PAUSE
from meerkatctl.core.timing import rules
from meerkatctl.core.values.moments import parse, seconds
from meerkatctl.core.values.text import quoted

DAEMON = "meerkatctl"  # who acts when nobody does


def create(schedule_id: str, spec: Spec, paused: bool | None, actor: str, now: int) -> Schedule:
    status = ScheduleStatus(pause=Pause(actor) if paused else None)
    schedule = Schedule(id=schedule_id, spec=spec, created_at=now, updated_at=now, created_by=actor, status=status)
    status.next_at = rules.first_turn(schedule, None, now)
    if spec.expect_within:
        silence.follow_expect_within(schedule, now)
    return schedule


def edit(schedule: Schedule, spec: Spec, paused: bool | None, actor: str, now: int, action: Action = "update") -> None:
    """Replaces the written fields. A `paused` of None keeps the stored pause."""
    old = schedule.spec
    if changed := differences(schedule, spec, paused):
        schedule.changes.append(Change(now, actor, action, changed))
    schedule.spec, schedule.updated_at = spec, max(now, schedule.updated_at + 1)
    if schedule.owner and not can_find(schedule.owner, spec):
        schedule.owner = None
    timing = timing_among(changed)
    if arming.changes_only_the_zone(timing, old, spec):
        arming.follow_the_calendar(schedule, old, now)
    elif timing:
        arming.rearm(schedule, old, now)
    if "paused" in changed:
        schedule.status.pause = Pause(actor) if paused else None
    silence.follow_expect_within(schedule, now)
    windows.forget_unless_cumulative(schedule)


def pause(schedule: Schedule, pause: Pause, now: int) -> None:
    _set_pause(schedule, pause, pause.by, now)


def resume(schedule: Schedule, actor: str, now: int, *, skip_missed: bool = False) -> None:
    if schedule.status.pause and skip_missed:
        _drop_what_is_owed(schedule, now)
    _set_pause(schedule, None, actor, now)


def restore(schedule: Schedule, now: int) -> None:
    """Brings it out of the trash as it went in, but withdraws the turns of batches, which have gone on without it."""
    for batch_key in {turn.batch.batch_key for turn in schedule.open_turns if turn.batch}:
        replays.withdraw_batch(schedule, batch_key, now)
    arming.follow_the_calendar(schedule, schedule.spec, now)


def put_away(schedule: Schedule, actor: str, now: int) -> None:
    """Ends the open runs of a schedule that goes to the trash. A call that may not have left stays owed."""
    for run in list(schedule.runs):
        if run.phase == "calling" and (run.is_ahead or run.unsent) and not run.turn.disarmed:
            departures.put_back(schedule, run, schedule.spec, now)
    if schedule.runs:
        cancel(schedule, actor, now)


def note_dismissal(schedule: Schedule) -> None:
    """Notes that its undone turns are dismissed. A schedule that will run again is failing until it succeeds."""
    schedule.status.undone_from = None
    if schedule.state == "finished":
        schedule.status.failing_since = None


def run_now(schedule: Schedule, now: int, not_done: Turns | None = None) -> None:
    """Sends the turn that is owed or, failing that, a new one. It gets its attempts anew.

    `not_done` is the latest turn in the record that is not done, which a finished single date sends again.
    """
    turns.check_ready(schedule)
    status, spec, due_at = schedule.status, schedule.spec, max(now, schedule.status.last_due + 1)
    waiting = next((turn for turn in status.waiting if spec.at or turn.requested != "replay"), None)
    if waiting and waiting.requested == "replay":
        turns.bring_forward(waiting, now, "manual", None)
        return
    if waiting:
        status.waiting.remove(waiting)
        due_at, own_id = waiting.due_at, turns.id_of(schedule, waiting)
    elif status.next_at is not None and status.next_at <= due_at:
        due_at = turns.take_owed_turn(schedule, now, due_at).due_at
        own_id = turn_id(schedule.id, due_at)
    elif not_done and _is_left_over(schedule, not_done):
        due_at, own_id = not_done.due_at, not_done.own_id or turn_id(schedule.id, not_done.due_at)
    else:
        status.last_due, own_id = due_at, turn_id(schedule.id, due_at, "manual")
    if not spec.has_calendar and (status.next_at or 0) > now:
        status.next_at = None
    status.waiting.append(turn := Try(due_at, now, now, cause="manual", requested="manual", id=own_id))
    if waiting:
        turn.earlier_failures, turn.first_failed_at = waiting.failures, waiting.first_failed_at
    turns.take_in_hand(schedule, turn)


def cancel(schedule: Schedule, actor: str, now: int) -> list[str]:
    """Closes every open run, and returns their identifiers so that their calls can be abandoned."""
    runs = list(schedule.runs)
    if not runs:
        raise Conflict(f"{quoted(schedule.spec.name)} has no open run to cancel; pause it to stop the coming ones")
    for run in runs:
        turns.close_run(schedule, run, "cancelled", f"cancelled by {actor}", now)
        turns.end_turn(schedule, run.turn, now)
    return [run.id for run in runs]


def _is_left_over(schedule: Schedule, not_done: Turns) -> bool:
    """Whether a finished single date has yet to do this turn. Its last success may be a replay of another."""
    if not (schedule.spec.at and schedule.state == "finished"):
        return False
    return schedule.status.last_state != "done" or not_done.due_at == parse(schedule.spec.at)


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
        turns.end_turn(schedule, run.turn, now, outcome="skipped")
    for turn in [turn for turn in status.waiting if turn.leaves_at <= now]:
        status.waiting.remove(turn)
        turns.drop(schedule, turn, reason, now, "skipped")
    if status.next_at is not None and status.next_at <= now:
        turns.drop(schedule, turns.take_owed_turn(schedule, now, missed="skipped"), reason, now, "skipped")
