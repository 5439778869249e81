"""Replacing and deleting a schedule."""

from collections.abc import Collection

from meerkat_daemon.services import reach
from meerkat_daemon.services.operation import Operation, writes
from meerkat_daemon.store import entries, loading, saving
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Stale
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.checks import CheckedDraft
from meerkatctl.core.schedules.differences import differences
from meerkatctl.core.schedules.state import Schedule


@writes
def replace(op: Operation, schedule_id: str, draft: CheckedDraft, if_match: Collection[str] | None = None) -> Schedule:
    """With `if_match`, only if the schedule's tag is among them."""
    spec, paused = draft
    entry, actor = reach.entry(op, schedule_id, lock=True), op.actor.token.name
    reach.check_writable(op, spec)
    if not (readable := loading.read(op.tx, [entry.key])):
        fresh = lifecycle.create(schedule_id, spec, paused, actor, op.now)
        saving.rebuild(op.tx, entry, fresh, op.now, keep_pause=paused is None)
        op.audit("schedule.update", (schedule_id, f"{spec.name}: replaced a row that could not be read"))
        return fresh
    [schedule] = readable
    if if_match is not None and views.etag(schedule) not in if_match:
        raise Stale("the schedule has changed since it was read; read it again and redo the edit")
    changed = differences(schedule, spec, paused)
    lifecycle.edit(schedule, spec, paused, actor, op.now)
    saving.save(op.tx, [schedule], op.now)
    op.audit("schedule.update", (schedule_id, f"{spec.name}: {', '.join(changed) or 'no change'}"))
    return schedule


@writes
def delete(op: Operation, schedule_id: str) -> None:
    entry = reach.entry(op, schedule_id, lock=True)
    entries.delete(op.tx, [entry])
    op.audit("schedule.delete", (schedule_id, entry.name))
