"""Writing history and ending turns: the steps that claims, answers and actions share."""

from msgspec.structs import replace

from meerkatctl.core.errors import Conflict
from meerkatctl.core.lifecycle import silence, slowness, windows
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.identifiers import ordinal_of, turn_id
from meerkatctl.core.schedules.record import TurnOutcome, Turns
from meerkatctl.core.schedules.state import FAILURES, Cause, EndedRun, OpenRun, RunState, Schedule, Try
from meerkatctl.core.timing import rules
from meerkatctl.core.timing.calendars import MAX_DAYS_COUNTED
from meerkatctl.core.values.durations import DAY, SECOND
from meerkatctl.core.values.scrubbing import MAX_DETAIL
from meerkatctl.core.values.text import counted, quoted, shorten

MAX_OPEN_TURNS = 10
_RECENT = 10
_OUTCOMES: dict[RunState, TurnOutcome] = {"done": "done", "skipped": "skipped", "cancelled": "cancelled"}
_OUTCOMES |= {"failed": "undone", "lost": "undone", "dropped": "undone"}


def rule_turn(due_at: int) -> Try:
    return Try(due_at, due_at, due_at)


def bring_forward(turn: Try, now: int, cause: Cause, of_run: str | None) -> None:
    """Someone has asked for a turn that is waiting already, so that try leaves now and no second one is made."""
    if is_follow_up(turn):
        turn.failed_in = turn.of_run
    if turn.cause != cause or turn.of_run != of_run:
        turn.cause, turn.of_run = cause, of_run
        turn.renew_attempts()
    turn.leaves_at = turn.catch_up_from = now


def id_of(schedule: Schedule, turn: Try) -> str:
    return turn.id or turn_id(schedule.id, turn.due_at, turn.requested or "")


def has_room(schedule: Schedule) -> bool:
    return len(schedule.open_turns) < MAX_OPEN_TURNS


def check_ready(schedule: Schedule) -> None:
    """Refuses a request for one more turn."""
    name = quoted(schedule.spec.name)
    if schedule.status.pause:
        raise Conflict(f"{name} is paused; resume it first")
    if schedule.runs and schedule.spec.overlap == "skip":
        raise Conflict(f"{name} has a run in flight; wait for it to end, or cancel it")
    if not has_room(schedule):
        raise Conflict(f"{name} already has {MAX_OPEN_TURNS} turns open; wait for one to end")


def is_follow_up(turn: Try) -> bool:
    return turn.cause in ("retry", "asked")


def has_open_turn(schedule: Schedule) -> bool:
    """Whether a turn is open from whose end a cadence will count."""
    return any(turn.requested != "replay" for turn in schedule.open_turns)


def deadline(schedule: Schedule, turn: Try) -> int | None:
    """The last moment at which a try may leave."""
    catch_up = schedule.spec.catch_up
    return turn.catch_up_from + catch_up * SECOND if catch_up else None


def too_late(schedule: Schedule, turn: Try, moment: int) -> bool:
    last = deadline(schedule, turn)
    return last is not None and moment > last


def why_unanswered(run: OpenRun) -> str:
    if run.unsent:
        return f"node {run.node} could not send it"
    return "its session did not acknowledge it" if run.session else f"node {run.node} stopped before the answer came"


def with_last_words(detail: str, run: OpenRun) -> str:
    return shorten(f"{detail}; its last report said: {run.detail}" if run.detail else detail, MAX_DETAIL)


def close_run(schedule: Schedule, run: OpenRun, state: RunState, detail: str, now: int) -> EndedRun:
    schedule.runs.remove(run)
    row = _write_row(schedule, run.turn, state, detail, run.started_at, now)
    _copy_run_fields(row, run)
    _note_result(schedule, run.turn, row)
    if state != "skipped":  # then its target was missing, and nothing was called
        entry = schedule.recorded[-1]
        entry.runs, entry.late, entry.duration = 1, row.late, row.ended_at - row.started_at
        entry.since = run.since
        if state == "done":
            windows.note_success(schedule, run, entry, now)
    return row


def row_so_far(run: OpenRun, now: int) -> EndedRun:
    """An open run in the shape of a history row. Its ordinal and its state mean nothing."""
    row = _row(0, run.turn, "lost", run.detail or "", run.started_at, now)
    _copy_run_fields(row, run)
    return row


def drop(schedule: Schedule, turn: Try, detail: str, now: int, outcome: TurnOutcome = "undone") -> None:
    """Records a try that never left, and ends its turn."""
    _note_result(schedule, turn, _write_row(schedule, turn, "dropped", detail, now, now))
    end_unsent_turn(schedule, turn, now, outcome)


def skip(schedule: Schedule, turn: Try, detail: str, now: int) -> None:
    """Records a turn that a rule leaves out, as the schedule's last result."""
    _note_result(schedule, turn, _write_row(schedule, turn, "skipped", detail, now, now))
    end_turn(schedule, turn, now)


def leave_to_a_later_turn(schedule: Schedule, turn: Try, now: int) -> None:
    """Records a turn that another's window holds. It is not the schedule's last result."""
    _write_row(schedule, turn, "skipped", windows.OVERTAKEN, now, now)
    _note_end(schedule, "skipped")
    if schedule.spec.every and turn.requested != "replay":
        schedule.status.next_at = rules.cadence_turn_after(schedule.spec, now)


def pass_over(schedule: Schedule, passed: Turns, state: RunState, reason: str, now: int) -> None:
    """Writes one row for turns that never became runs. It is not the schedule's last result."""
    is_long = passed.due_at - passed.first_due_at > MAX_DAYS_COUNTED * DAY
    detail = f"{'at least ' if is_long else ''}{counted(passed.count, 'turn')} {reason}"
    row = _write_row(schedule, rule_turn(passed.first_due_at), state, detail, now, now)
    row.turns = passed.count
    schedule.recorded[-1] = replace(passed, ordinal=row.ordinal, ended_at=row.ended_at)
    _note_end(schedule, passed.outcome)


def take_in_hand(schedule: Schedule, turn: Try) -> Turns:
    """Tells the record that the schedule has a try at this turn."""
    entry = Turns(turn.due_at, turn.due_at, "owed", is_in_hand=True, batch=turn.batch)
    if turn.requested == "manual" and turn.id != turn_id(schedule.id, turn.due_at):
        entry.own_id = turn.id
    schedule.recorded.append(entry)
    return entry


def abandon(schedule: Schedule, turn: Try, now: int) -> None:
    """Ends a turn whose next try will not be made after all. If it was never tried, it is again what it was."""
    entry = take_in_hand(schedule, turn)
    entry.is_in_hand = False
    if failed_in := turn.of_run if is_follow_up(turn) else turn.failed_in:
        entry.ordinal, entry.ended_at = ordinal_of(failed_in), now
        _note_end(schedule, "undone")


def owed_by_the_rule(schedule: Schedule, until: int, spec: Spec | None = None) -> Turns | None:
    """The rule's turns that are due by then and have not been taken. `spec` is the one that armed them."""
    first, spec = schedule.status.next_at, spec or schedule.spec
    if first is None or first > until:
        return None
    if not spec.has_calendar:
        return Turns(first, first, "owed")
    return Turns.of_calendar(rules.series(schedule, spec), first, min(until, spec.end_at or until), "owed")


def take_owed_turn(schedule: Schedule, now: int, until: int | None = None, missed: TurnOutcome = "undone") -> Try:
    """Disarms the rule's turn, which is due. Of a calendar's it takes the latest, and the others become `missed`."""
    first = schedule.status.next_at
    assert first is not None
    _move_past(schedule, first)
    if (following := schedule.status.next_at) is None or following > (until or now):
        return rule_turn(first)
    latest = rules.latest_calendar_turn(schedule, first, until or now)
    earlier = Turns.of_calendar(rules.series(schedule), first, latest - 1, missed)
    pass_over(schedule, earlier, "dropped", "missed; only the latest one is owed", now)
    _move_past(schedule, latest)
    return rule_turn(latest)


def end_turn(
    schedule: Schedule,
    turn: Try,
    now: int,
    *,
    outage: bool = False,
    open_until: int | None = None,
    outcome: TurnOutcome | None = None,
) -> None:
    """Nothing more follows from `turn`, so the rule's own timing takes over."""
    spec, status = schedule.spec, schedule.status
    _note_end(schedule, outcome or _OUTCOMES[schedule.ended[-1].state])
    if spec.cumulative:
        _skip_overtaken_tries(schedule, now)
    if not (outage and turn.requested == "replay"):
        status.outage_at = now if outage else None
    if turn.requested == "replay":
        return  # the rule's turns that passed meanwhile are still owed
    if spec.every:
        status.next_at = rules.cadence_turn_after(spec, now)
    elif spec.has_calendar and spec.overlap == "skip":
        _skip_overlapped_turns(schedule, now if open_until is None else open_until, now)
    if status.is_silent:
        silence.reconsider(schedule, now)  # it may have finished


def end_unsent_turn(schedule: Schedule, turn: Try, now: int, outcome: TurnOutcome = "undone") -> None:
    """A turn that was let go stopped being open at its deadline: a calendar's turns since then are still owed."""
    end_turn(schedule, turn, now, open_until=min(now, deadline(schedule, turn) or now), outcome=outcome)


def doubt(schedule: Schedule, restored_at: int) -> None:
    """Makes `unknown` the turns that have just been given up, if they may have run between a backup and its restore."""
    doubtful = {
        row.ordinal
        for row in schedule.ended
        if row.state == "dropped" or (row.state == "lost" and row.started_at <= restored_at)
    }
    entries, schedule.recorded = schedule.recorded, []
    for entry in entries:
        if entry.outcome != "undone" or entry.ordinal not in doubtful or entry.batch:
            schedule.recorded.append(entry)
            continue
        for part in entry.cut_before([restored_at + 1]):
            schedule.recorded.append(replace(part, outcome="unknown") if part.due_at <= restored_at else part)


def _skip_overtaken_tries(schedule: Schedule, now: int) -> None:
    for turn in [turn for turn in schedule.status.waiting if turn.batch and windows.is_overtaken(schedule, turn)]:
        schedule.status.waiting.remove(turn)
        leave_to_a_later_turn(schedule, turn, now)


def _skip_overlapped_turns(schedule: Schedule, until: int, now: int) -> None:
    if passed := owed_by_the_rule(schedule, until):
        passed.outcome = "skipped"
        pass_over(schedule, passed, "skipped", "passed while an earlier one was still open", now)
        _move_past(schedule, passed.due_at)


def _move_past(schedule: Schedule, due_at: int) -> None:
    status = schedule.status
    status.next_at, status.last_due = None, max(status.last_due, due_at)
    if schedule.spec.has_calendar:
        status.next_at = rules.calendar_turn_after(schedule, due_at)
        status.place = rules.place_of(schedule.spec, due_at - rules.jitter_offset(schedule))


def _write_row(schedule: Schedule, turn: Try, state: RunState, detail: str, started_at: int, now: int) -> EndedRun:
    schedule.status.rows += 1
    row = _row(schedule.status.rows, turn, state, detail, started_at, now)
    schedule.ended.append(row)
    entry = take_in_hand(schedule, turn)
    entry.ordinal, entry.ended_at = row.ordinal, row.ended_at
    return row


def _row(ordinal: int, turn: Try, state: RunState, detail: str, started_at: int, now: int) -> EndedRun:
    return EndedRun(
        ordinal=ordinal,
        state=state,
        detail=detail,
        due_at=turn.due_at,
        started_at=started_at,
        ended_at=max(now, started_at),
        late=max(0, started_at - turn.leaves_at),
        attempt=turn.attempt,
        cause=turn.cause,
        of_run=turn.of_run,
        turn_id=turn.id,
    )


def _copy_run_fields(row: EndedRun, run: OpenRun) -> None:
    row.run_id, row.node, row.status, row.session = run.id, run.node, run.status, run.session
    row.answer, row.trace_id = run.answer, run.trace_id


def _note_end(schedule: Schedule, outcome: TurnOutcome) -> None:
    """Gives its outcome to the entry that was made last."""
    entry, status = schedule.recorded[-1], schedule.status
    entry.outcome, entry.is_in_hand = outcome, False
    if outcome == "undone":
        status.undone_from = min(entry.ordinal, status.undone_from or entry.ordinal)
        status.trouble = status.trouble or "missed"


def _note_result(schedule: Schedule, turn: Try, row: EndedRun) -> None:
    status = schedule.status
    status.recent = [*status.recent[1 - _RECENT :], row.state]
    status.last_detail, status.last_at = row.detail, row.ended_at
    if turn.requested != "replay":
        status.last_turn_end = row.ended_at
    if row.state == "done":
        status.failing_since = status.undone_from = None
        if not schedule.is_struggling:  # this success does not do that turn's work
            status.trouble = None
        if not schedule.spec.at:
            slowness.note_success(status, row.ended_at - row.started_at)
        if schedule.spec.expect_within:
            status.last_success_at, status.is_silent = row.ended_at, False
    elif row.state in FAILURES:
        status.failing_since = status.failing_since or row.ended_at
        status.trouble = "failed" if row.state == "failed" else "lost"
