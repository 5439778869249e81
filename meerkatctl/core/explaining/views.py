"""Schedules and runs as the API shows them."""

from collections.abc import Iterator
from hashlib import blake2b
from heapq import merge
from itertools import islice

import msgspec

from meerkatctl.core import formats, lifecycle
from meerkatctl.core.schedules.fields import Draft, Spec
from meerkatctl.core.schedules.state import EndedRun, Schedule, row_id
from meerkatctl.core.timing import rules
from meerkatctl.core.values.moments import exact_seconds, seconds
from meerkatctl.core.wire import Occurrence, RunView, ScheduleView

MAX_OCCURRENCES = 2000


def schedule_view(schedule: Schedule) -> ScheduleView:
    status, spec = schedule.status, schedule.spec
    written = msgspec.structs.asdict(spec)
    written.update(roles=list(spec.roles), start_at=exact_seconds(spec.start_at), end_at=exact_seconds(spec.end_at))
    written["body"] = spec.body or msgspec.UNSET
    next_at, next_cause = lifecycle.next_try(schedule)
    view = ScheduleView(
        **written,
        id=schedule.id,
        paused=status.pause is not None,
        state=schedule.state,
        next_at=seconds(next_at) or 0,
        next_cause=next_cause,
        last_state=status.last_state,
        last_detail=status.last_detail,
        last_at=seconds(status.last_at),
        failing_since=seconds(status.failing_since),
        recent=status.recent,
        created_at=schedule.created_at // 1000,
        updated_at=schedule.updated_at // 1000,
        created_by=schedule.created_by,
        fault=schedule.fault,
    )
    if schedule.runs:
        run = max(schedule.runs, key=lambda run: run.started_at)
        view.run_id, view.run_state, view.attempts = run.id, run.phase, run.turn.attempt
        view.progress, view.run_detail, view.claimed_by = run.progress, run.detail, run.node
    if pause := status.pause:
        view.pause_note, view.paused_by, view.paused_until = pause.note, pause.by, seconds(pause.until)
    return view


def run_view(schedule_id: str, schedule_name: str, row: EndedRun) -> RunView:
    return RunView(
        id=row_id(schedule_id, row.ordinal),
        schedule_id=schedule_id,
        schedule_name=schedule_name,
        run_id=row.run_id,
        attempt=row.attempt,
        node=row.node,
        due_at=row.due_at // 1000,
        started_at=row.started_at // 1000,
        ended_at=row.ended_at // 1000,
        late_ms=row.late,
        duration_ms=row.ended_at - row.started_at,
        state=row.state,
        status=row.status,
        detail=row.detail,
        cause=row.cause,
        of_run=row.of_run,
        turns=row.turns,
        session=row.session,
    )


def draft_of(view: ScheduleView) -> Draft:
    """The payload that recreates a schedule."""
    return Draft(**{name: getattr(view, name) for name in Spec.__struct_fields__})


def etag(schedule: Schedule) -> str:
    """Follows the written fields, of which `paused` is one."""
    return f'"{fingerprint(schedule.spec, schedule.status.pause is not None)}"'


def fingerprint(spec: Spec, paused: bool | None) -> str:
    """A field that was added later counts only where it is used, so tags and idempotency keys outlive an upgrade."""
    parts: list[object] = [formats.first_values(spec), paused]
    if later := formats.later_values(spec):
        parts.append(later)
    return blake2b(msgspec.json.encode(parts, order="deterministic"), digest_size=12).hexdigest()


def occurrences(schedule: Schedule, count: int, now: int) -> list[Occurrence]:
    """The open runs, then the next `count` turns."""
    open_runs = [
        Occurrence(
            due_at=run.turn.due_at // 1000, phase=run.phase, cause=run.turn.cause, of_run=run.turn.of_run, run_id=run.id
        )
        for run in sorted(schedule.runs, key=lambda run: run.started_at)
    ]
    waiting = [
        Occurrence(due_at=turn.leaves_at // 1000, phase="planned", cause=turn.cause, of_run=turn.of_run)
        for turn in sorted(schedule.status.waiting, key=lambda turn: turn.leaves_at)
    ]
    planned = merge(waiting, _rule_turns(schedule, now), key=lambda occurrence: occurrence.due_at)
    return open_runs + list(islice(planned, count))


def _rule_turns(schedule: Schedule, now: int) -> Iterator[Occurrence]:
    spec, status = schedule.spec, schedule.status
    turn, estimated = status.next_at, False
    held_until = max([now, *(turn.leaves_at for turn in lifecycle.holds_on_the_rule(schedule))])
    is_held = (
        spec.overlap == "skip" and any(run.turn.requested != "replay" for run in schedule.runs)
    ) or held_until > now
    if spec.every and turn is None and lifecycle.has_open_turn(schedule):
        turn, estimated = rules.cadence_turn_after(spec, held_until), True
    elif spec.cron and turn is not None and is_held and turn <= held_until:
        turn = rules.calendar_turn_after(schedule, held_until)
    elif spec.cron and turn is not None and turn <= now:
        turn = rules.calendar_turns_passed(schedule, turn, now).latest
    while turn is not None:
        yield Occurrence(due_at=turn // 1000, phase="planned", estimated=estimated)
        if spec.every:
            turn, estimated = rules.cadence_turn_after(spec, max(turn, now)), True
        else:
            turn = rules.calendar_turn_after(schedule, turn) if spec.cron else None
