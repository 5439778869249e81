"""Builds the API's view of a stored schedule or run."""

import msgspec

from meerkatctl.core import lifecycle
from meerkatctl.core.routing import tracing
from meerkatctl.core.schedules.fields import shared_values
from meerkatctl.core.schedules.identifiers import row_id, turn_id
from meerkatctl.core.schedules.state import EndedRun, OpenRun, Schedule
from meerkatctl.core.schedules.view import DeletedView, ScheduleView
from meerkatctl.core.targets.destinations import is_route
from meerkatctl.core.values.moments import exact_seconds, seconds
from meerkatctl.core.wire import RunView


def schedule_view(schedule: Schedule) -> ScheduleView:
    status, spec = schedule.status, schedule.spec
    next_at, next_cause = lifecycle.next_try(schedule)
    view = ScheduleView(
        **shared_values(spec),
        start_at=exact_seconds(spec.start_at),
        end_at=exact_seconds(spec.end_at),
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
        silent=status.is_silent,
        slowness=status.slowness,
        owner=schedule.owner,
    )
    if schedule.runs:
        run = max(schedule.runs, key=lambda run: run.started_at)
        view.run_id, view.run_state, view.attempts = run.id, run.phase, run.turn.attempt
        view.progress, view.run_detail, view.claimed_by = run.progress, run.detail, run.node
        view.run_started_at, view.run_moved_at = seconds(run.started_at), seconds(run.moved_at)
    if pause := status.pause:
        view.pause_note, view.paused_by, view.paused_until = pause.note, pause.by, seconds(pause.until)
    return view


def deleted_view(schedule: Schedule, deleted_at: int, deleted_by: str) -> DeletedView:
    fields = msgspec.structs.asdict(schedule_view(schedule))
    return DeletedView(**fields, deleted_at=deleted_at // 1000, deleted_by=deleted_by)


def run_view(schedule_id: str, name: str, destination: str, tenant_id: str | None, row: EndedRun) -> RunView:
    return RunView(
        id=row_id(schedule_id, row.ordinal),
        schedule_id=schedule_id,
        schedule_name=name,
        route_id=destination if is_route(destination) else None,
        tenant_id=tenant_id,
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
        turn_id=_turn_id(schedule_id, row),
        trace_id=trace_id_of(schedule_id, row),
        answer=row.answer,
        has_output=row.has_output,
    )


def open_run_view(
    schedule_id: str, name: str, destination: str, tenant_id: str | None, run: OpenRun, now: int
) -> RunView:
    """The row that the run would have if it ended now, but for what only its end decides."""
    view = run_view(schedule_id, name, destination, tenant_id, lifecycle.row_so_far(run, now))
    view.id, view.state, view.ended_at = run.id, "open", 0
    view.progress, view.moved_at = run.progress, seconds(run.moved_at)
    return view


def trace_id_of(schedule_id: str, row: EndedRun) -> str | None:
    if row.trace_id is not None or not row.run_id:
        return row.trace_id or None
    turn = _turn_id(schedule_id, row)
    return turn and tracing.trace_id(turn)


def _turn_id(schedule_id: str, row: EndedRun) -> str | None:
    """A row that stands for several turns has none, and nor has a requested turn's row that was stored without one."""
    if row.turn_id or row.turns or row.cause in ("manual", "replay"):
        return row.turn_id
    return turn_id(schedule_id, row.due_at)
