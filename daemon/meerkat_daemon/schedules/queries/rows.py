"""A schedule as rows. The columns beside its JSON index what the core worked out."""

from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from meerkat_daemon.db.tables import HistoryRow, MetadataRow, OpenRunRow, ScheduleRow, StatusRow
from meerkat_daemon.db.transaction import as_json
from meerkat_daemon.events import ScheduleRef, WorkOwed
from meerkatctl.core import lifecycle
from meerkatctl.core.schedules.state import EndedRun, OpenRun, Schedule


def work_owed(statuses: Sequence[StatusRow], runs: Sequence[OpenRunRow]) -> WorkOwed:
    due_at: dict[str, int] = {}
    for row in statuses:
        if row.due_at is not None:
            due_at[row.destination] = min(row.due_at, due_at.get(row.destination, row.due_at))
    return WorkOwed(
        due_at,
        timer_at=min((row.timer_at for row in statuses if row.timer_at is not None), default=None),
        lease_until=min((run.lease_until for run in runs if run.lease_until is not None), default=None),
    )


def schedule_row(key: int, schedule: Schedule, body_size: int) -> ScheduleRow:
    """`body_size` is that of a body which is stored apart."""
    spec = schedule.spec
    return ScheduleRow(
        key,
        schedule.id,
        name=spec.name,
        folded_name=spec.name.casefold(),
        destination=spec.destination,
        tenant_id=spec.tenant_id,
        roles=",".join(spec.roles),
        created_at=schedule.created_at,
        updated_at=schedule.updated_at,
        created_by=schedule.created_by,
        spec=as_json(replace(spec, body=UNSET) if body_size else spec),
        owner=as_json(schedule.owner) if schedule.owner else None,
        body_size=body_size,
        has_catch_up=int(spec.catch_up > 0),
        expects_success=int(spec.expect_within is not None),
        may_use_secrets=int(any("$" in value for value in spec.headers.values())),
    )


def metadata_rows(key: int, schedule: Schedule) -> list[MetadataRow]:
    return [MetadataRow(schedule_key=key, name=name, value=value) for name, value in schedule.spec.metadata.items()]


def status_row(key: int, schedule: Schedule, now: int, stamp: int) -> StatusRow:
    status, state = schedule.status, schedule.state
    owed_since, owes_more_at = lifecycle.first_two_owed(schedule)
    is_struggling = schedule.is_struggling
    needs_attention = int(status.failing_since is not None or status.is_silent)
    due_at, (next_at, _) = lifecycle.claimable_at(schedule), lifecycle.next_try(schedule)
    return StatusRow(  # with over 15 keywords, Python would build a dict for each row
        key,
        schedule.spec.destination,
        state,
        needs_attention,
        len(schedule.runs),
        due_at,
        next_at,
        status.last_at,
        timer_at=lifecycle.next_timer(schedule),
        retained_from=schedule.retained_from if state == "finished" else None,
        written_at=now,
        fault=None,
        data=as_json(status),
        undone_from=status.undone_from,
        silent=1 if status.is_silent else None,
        slowness=status.slowness,
        stamp=stamp,
        is_busy=int(lifecycle.is_busy_for_replays(schedule)),
        paused_by=status.pause.by if status.pause else None,
        owed_since=owed_since if status.pause or status.waiting or schedule.runs else None,
        owes_more_at=owes_more_at,
        trouble=status.trouble if status.undone_from or is_struggling else None,
        is_struggling=int(is_struggling),
        retried_since=lifecycle.retried_since(schedule),
    )


def open_run_row(key: int, schedule: Schedule, run: OpenRun) -> OpenRunRow:
    return OpenRunRow(
        schedule_key=key,
        id=run.id,
        attempt=run.turn.attempt,
        owner=run.owner,
        lease_until=run.lease_until,
        stuck_at=lifecycle.stuck_at(schedule, run),
        session=run.session,
        data=as_json(run),
    )


def history_row(key: int, row: EndedRun) -> HistoryRow:
    return HistoryRow(
        schedule_key=key,
        ordinal=row.ordinal,
        run_id=row.run_id,
        state=row.state,
        ended_at=row.ended_at,
        data=as_json(row),
    )


def reference(schedule: Schedule) -> ScheduleRef:
    spec = schedule.spec
    return ScheduleRef(schedule.id, spec.destination, spec.tenant_id, spec.roles)
