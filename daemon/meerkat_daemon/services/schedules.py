"""Replacing a schedule's written fields, with new ones or with those of an earlier version."""

from collections.abc import Collection

from meerkat_daemon.services import reach
from meerkat_daemon.services.operation import Operation, writes
from meerkat_daemon.store import loading, saving, versions
from meerkat_daemon.store.stored import Stored
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Stale
from meerkatctl.core.schedules.checks import CheckedDraft, read_schedule
from meerkatctl.core.schedules.fingerprints import etag
from meerkatctl.core.schedules.state import Action, Schedule
from meerkatctl.core.schedules.versions import fields_at


@writes
def replace(op: Operation, schedule_id: str, draft: CheckedDraft, if_match: Collection[str] | None = None) -> Schedule:
    """With `if_match`, only if the schedule's tag is among them."""
    spec, paused = draft.spec, draft.paused
    entry, actor = reach.entry(op, schedule_id, lock=True), op.actor.token.name
    reach.check_writable(op, spec)
    if not (readable := loading.read(op.tx, [entry.key])):
        fresh = lifecycle.create(schedule_id, spec, paused, actor, op.now)
        saving.rebuild(op.tx, entry, fresh, op.now, keep_pause=paused is None)
        op.audit("schedule.update", (schedule_id, f"{spec.name}: replaced a row that could not be read"))
        return fresh
    [schedule] = readable
    if if_match is not None and etag(schedule) not in if_match:
        raise Stale("the schedule has changed since it was read; read it again and redo the edit")
    return _edit(op, schedule, draft, "update")


@writes
def revert(op: Operation, schedule_id: str, number: int) -> Schedule:
    schedule = reach.schedule(op, schedule_id, lock=True)
    draft = read_schedule(fields_at(schedule, versions.of(op.tx, schedule.key), number), op.resources.policy.min_every)
    reach.check_writable(op, draft.spec)
    return _edit(op, schedule, draft, "revert")


def _edit(op: Operation, schedule: Stored, draft: CheckedDraft, action: Action) -> Schedule:
    target = edit(op, schedule, draft, action)
    saving.save(op.tx, [schedule], op.now)
    op.audit(f"schedule.{action}", target)
    return schedule


def edit(op: Operation, schedule: Schedule, draft: CheckedDraft, action: Action) -> tuple[str, str]:
    """Changes it in memory, and returns its target and detail for the audit trail."""
    lifecycle.edit(schedule, draft.spec, draft.paused, op.actor.token.name, op.now, action)
    changed = ", ".join(name for change in schedule.changes for name in change.fields)
    return schedule.id, f"{draft.spec.name}: {changed or 'no change'}"
