"""Replacing a schedule's written fields, with new ones or with those of an earlier version."""

from meerkat_daemon.operations.operation import Operation, writes
from meerkat_daemon.schedules.queries import loading, saving, versions
from meerkat_daemon.schedules.use_cases import reach
from meerkatctl.core.schedules.checks import CheckedDraft, read_schedule
from meerkatctl.core.schedules.preconditions import Preconditions
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.schedules.versions import fields_at


@writes
def replace(op: Operation, schedule_id: str, draft: CheckedDraft, preconditions: Preconditions) -> Schedule:
    entry, changes = reach.entry(op, schedule_id, lock=True), op.change_set()
    if readable := loading.with_bodies(op.tx, loading.read(op.tx, [entry.key])):
        [schedule] = readable
        preconditions.check(schedule)
        changes.edit(schedule, draft)
        reach.save_changes([(op, changes)])
        return schedule
    preconditions.check_tag(schedule_id, tag=None)
    fresh = changes.create(schedule_id, draft)
    saving.rebuild(op.tx, entry, fresh, op.now, keep_pause=draft.paused is None)
    op.audit("schedule.update", (schedule_id, f"{draft.spec.name}: replaced a row that could not be read"))
    return fresh


@writes
def revert(op: Operation, schedule_id: str, number: int) -> Schedule:
    schedule, changes = reach.schedule(op, schedule_id, lock=True), op.change_set()
    draft = read_schedule(fields_at(schedule, versions.of(op.tx, schedule.key), number), op.resources.policy.min_every)
    changes.edit(schedule, draft, action="revert")
    reach.save_changes([(op, changes)])
    return schedule
