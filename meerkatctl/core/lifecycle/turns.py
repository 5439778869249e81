"""Writing history and ending turns: the steps that claims, answers and actions share."""

from meerkatctl.core.errors import Conflict
from meerkatctl.core.lifecycle import silence, slowness
from meerkatctl.core.schedules.identifiers import ordinal_of, turn_id
from meerkatctl.core.schedules.state import FAILURES, TROUBLE, EndedRun, EndedTurn, OpenRun, RunState, Schedule, Try
from meerkatctl.core.timing import rules
from meerkatctl.core.timing.calendars import Passed
from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.values.text import counted, quoted

MAX_OPEN_TURNS = 10
_RECENT = 10


def rule_turn(due_at: int) -> Try:
    return Try(due_at, due_at, due_at)


def requested_id(schedule: Schedule, due_at: int, now: int) -> str:
    """Two requests in one millisecond differ in what the schedule had in hand by then."""
    return turn_id(schedule.id, due_at, f"{now} {schedule.status.rows + len(schedule.open_turns)}")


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


def close_run(schedule: Schedule, run: OpenRun, state: RunState, detail: str, now: int) -> EndedRun:
    schedule.runs.remove(run)
    row = _write_row(schedule, run.turn, state, detail, run.started_at, now)
    row.run_id, row.node, row.status, row.session = run.id, run.node, run.status, run.session
    row.answer, row.trace_id = run.answer, run.trace_id
    _note_result(schedule, run.turn, row)
    return row


def drop(schedule: Schedule, turn: Try, detail: str, now: int) -> None:
    """Records a try that never left, and ends its turn."""
    _note_result(schedule, turn, _write_row(schedule, turn, "dropped", detail, now, now))
    end_unsent_turn(schedule, turn, now)


def pass_over(schedule: Schedule, first: int, passed: Passed, state: RunState, reason: str, now: int) -> None:
    """One row for calendar turns that never became runs. It is not the schedule's last result."""
    turns = ("" if passed.all_counted else "at least ") + counted(passed.total, "turn")
    _write_row(schedule, rule_turn(first), state, f"{turns} {reason}", now, now).turns = passed.total
    _note_end(schedule, rule_turn(first))


def abandon(schedule: Schedule, turn: Try, now: int) -> None:
    """Ends a turn whose next try will not be made after all. It gains no row."""
    if turn.of_run and is_follow_up(turn):
        schedule.ended_turns.append(EndedTurn(turn, "failed", ordinal_of(turn.of_run), now))
        schedule.status.undone_in_a_row += 1
    else:
        schedule.ended_turns.append(EndedTurn(turn, "cancelled", 0, now))


def take_owed_turn(schedule: Schedule, now: int, until: int | None = None) -> Try:
    """Disarms the rule's turn, which is due. A calendar's missed turns collapse into the latest."""
    status = schedule.status
    first = status.next_at
    assert first is not None
    if not schedule.spec.cron:
        status.next_at = None
        return rule_turn(first)
    passed = rules.calendar_turns_passed(schedule, first, until or now)
    if passed.total > 1:
        earlier = passed._replace(total=passed.total - 1)
        pass_over(schedule, first, earlier, "dropped", "missed; only the latest one is owed", now)
    status.next_at = rules.calendar_turn_after(schedule, passed.latest)
    return rule_turn(passed.latest)


def end_turn(schedule: Schedule, turn: Try, now: int, *, outage: bool = False, open_until: int | None = None) -> None:
    """Nothing more follows from `turn`, so the rule's own timing takes over."""
    spec, status = schedule.spec, schedule.status
    _note_end(schedule, turn)
    if not (outage and turn.requested == "replay"):
        status.outage_at = now if outage else None
    if turn.requested == "replay":
        return  # the rule's turns that passed meanwhile are still owed
    if spec.every:
        status.next_at = rules.cadence_turn_after(spec, now)
    elif spec.cron and spec.overlap == "skip":
        _skip_overlapped_turns(schedule, now if open_until is None else open_until, now)
    if status.is_silent:
        silence.reconsider(schedule, now)  # it may have finished


def end_unsent_turn(schedule: Schedule, turn: Try, now: int) -> None:
    """A turn that was let go stopped being open at its deadline: a calendar's turns since then are still owed."""
    open_until = min(now, deadline(schedule, turn) or now)
    end_turn(schedule, turn, now, open_until=open_until)


def _skip_overlapped_turns(schedule: Schedule, until: int, now: int) -> None:
    first = schedule.status.next_at
    if first is not None and first <= until:
        passed = rules.calendar_turns_passed(schedule, first, until)
        pass_over(schedule, first, passed, "skipped", "passed while an earlier one was still open", now)
        schedule.status.next_at = rules.calendar_turn_after(schedule, passed.latest)


def _write_row(schedule: Schedule, turn: Try, state: RunState, detail: str, started_at: int, now: int) -> EndedRun:
    schedule.status.rows += 1
    row = EndedRun(
        ordinal=schedule.status.rows,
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
    schedule.ended.append(row)
    return row


def _note_end(schedule: Schedule, turn: Try) -> None:
    row = schedule.ended[-1]
    schedule.status.undone_in_a_row += row.state in TROUBLE
    if row.state in TROUBLE or turn.requested == "replay":
        schedule.ended_turns.append(EndedTurn(turn, row.state, row.ordinal, row.ended_at))


def _note_result(schedule: Schedule, turn: Try, row: EndedRun) -> None:
    status = schedule.status
    status.recent = [*status.recent[1 - _RECENT :], row.state]
    status.last_detail, status.last_at = row.detail, row.ended_at
    if turn.requested != "replay":
        status.last_turn_end = row.ended_at
    if row.state == "done":
        status.failing_since, status.undone_in_a_row = None, 0
        if not schedule.spec.at:
            slowness.note_success(status, row.ended_at - row.started_at)
        if schedule.spec.expect_within:
            status.last_success_at, status.is_silent = row.ended_at, False
    elif row.state in FAILURES and status.failing_since is None:
        status.failing_since = row.ended_at
