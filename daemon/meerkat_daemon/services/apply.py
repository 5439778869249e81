"""Apply: many schedules, all or nothing."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from meerkat_daemon.ids import new_id
from meerkat_daemon.services import deletion
from meerkat_daemon.services.operation import Actor, Operation, in_parts, scans, writes
from meerkat_daemon.store import config, entries, inserting, loading, saving, scopes, trash
from meerkat_daemon.store.editing import EditedSchedules
from meerkat_daemon.store.errors import StoreError
from meerkat_daemon.store.inserting import NewSchedules
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.trash import RestoredSchedules
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.manifests import planning
from meerkatctl.manifests.planning import Steps
from meerkatctl.manifests.plans import ApplyRequest, Plan, PlanItem

_BATCH = 1000
_MAX_PLANS = 3


class _Planned(NamedTuple):
    steps: Steps
    made: list[NewSchedules]
    restored: list[RestoredSchedules]
    edited: list[EditedSchedules]
    edit: Callable[[int, Schedule], None]  # makes a schedule's planned edit, at a moment
    keys: dict[str, int]  # of the schedules in scope, by id
    version: object  # of what it was planned against


async def apply(actor: Actor, request: ApplyRequest) -> Plan:
    """Planning is the slow part, so it is done before the write lock is taken, and again only if it has gone stale."""
    planned = await scans(_plan)(actor, request)
    if planned.steps.plan.changes_anything and not request.dry_run:
        async with actor.resources.applying:  # applies that wait must not take every writer's thread
            is_large = len(planned.made) > 1 and not actor.resources.store.dialect.shared
            planned = await (_write_in_stages if is_large else _write)(actor, request, planned)
    return planned.steps.plan


async def _write_in_stages(actor: Actor, request: ApplyRequest, planned: _Planned) -> _Planned:
    """On SQLite, calls wait for any write. Between the stages they go on."""
    written = None
    try:
        for batch in planned.made:
            await _stage(actor, batch)
        written = await _write(actor, request, planned)
        return written
    finally:
        with suppress(StoreError):  # then the next start does it
            for batch in planned.made if written is not planned else ():
                await _discard(actor, batch)


@writes
def _stage(op: Operation, batch: NewSchedules) -> None:
    batch.stage(op.tx)


@writes
def _discard(op: Operation, batch: NewSchedules) -> None:
    inserting.discard_staged(op.tx, batch.keys)


@writes
def _write(op: Operation, request: ApplyRequest, planned: _Planned) -> _Planned:
    scopes.lock(op.tx)
    for _ in range(_MAX_PLANS):
        # One statement locks them all in key order, as every other writer does. Only then can the plan be trusted.
        items = planned.steps.plan.update + planned.steps.plan.delete
        entries.lock(op.tx, [planned.keys[item.id] for item in items if item.id])
        trash.lock(op.tx, [key for batch in planned.restored for key in batch.keys])
        if _version(op, request) == planned.version:
            _carry_out(op, request, planned)
            return planned
        planned = _plan(Operation(op.actor, op.tx), request)  # a new operation reads the configuration again
    raise Conflict("the schedules in this scope keep changing under the plan; apply again")


def _version(op: Operation, request: ApplyRequest) -> object:
    return config.current(op.tx).revision, scopes.version(op.tx, request.scope), trash.version(op.tx, request.scope)


def _plan(op: Operation, request: ApplyRequest) -> _Planned:
    version, now, keys = _version(op, request), op.now, dict[str, int]()
    situation = planning.Situation(
        in_scope=_in_scope(op, request.scope, keys),
        pruned=trash.pruned_from(op.tx, request.scope),
        actor=op.actor.token.name,
        reach=op.reach,
        configuration=op.configuration,
        min_every=op.resources.policy.min_every,
        now=now,
        new_id=partial(new_id, "sch"),
    )
    steps = planning.plan(request, situation)
    creations = [] if request.dry_run else steps.creations
    for item, schedule in zip(steps.plan.create, creations, strict=False):
        item.id = schedule.id
    new = [each for each in creations if not isinstance(each, Stored)]
    made = [NewSchedules(part, now) for part in in_parts(new, _BATCH)]
    pruned = [each for each in creations if isinstance(each, Stored)]
    restored = [RestoredSchedules(part, now) for part in in_parts(pruned, _BATCH)]
    drafts = {} if request.dry_run else dict(zip([item.id for item in steps.plan.update], steps.updates, strict=True))

    def edit(moment: int, schedule: Schedule) -> None:
        lifecycle.edit(schedule, *drafts[schedule.id], op.actor.token.name, moment)

    to_edit = (loading.read(op.tx, batch) for batch in in_parts([keys[each] for each in drafts if each], _BATCH))
    edited = [EditedSchedules(batch, partial(edit, now), now) for batch in to_edit]
    return _Planned(steps, made, restored, edited, edit, keys, version)


def _in_scope(op: Operation, scope: dict[str, str], keys: dict[str, int]) -> Iterator[Schedule]:
    """Notes each one's key in `keys` as it goes."""
    members = scopes.keys(op.tx, scope)
    for batch in in_parts(members, _BATCH):
        for schedule in loading.read(op.tx, batch):
            keys[schedule.id] = schedule.key
            yield schedule
    if entries.by_keys(op.tx, [*set(members) - set(keys.values())]):
        raise Conflict("a schedule in this scope cannot be read; find it with meerkatctl status, and delete it")


def _carry_out(op: Operation, request: ApplyRequest, planned: _Planned) -> None:
    plan, now = planned.steps.plan, op.now
    moved_on = loading.read(op.tx, [key for batch in planned.edited for key in batch.write(op.tx)])
    for schedule in moved_on:
        planned.edit(now, schedule)
    saving.save(op.tx, moved_on, now)
    deletion.throw_away(op, [planned.keys[item.id] for item in plan.delete if item.id], request.scope)
    for batch in planned.made:
        batch.insert(op.tx)
    for returning in planned.restored:
        returning.insert(op.tx)
    op.audit("schedule.create", *(_audit_entry(item) for item in plan.create if not item.restored))
    op.audit("schedule.restore", *(_audit_entry(item) for item in plan.create if item.restored))
    op.audit("schedule.update", *map(_audit_entry, plan.update))
    op.audit("schedule.delete", *map(_audit_entry, plan.delete))


def _audit_entry(item: PlanItem) -> tuple[str, str]:
    return item.id or "", f"{item.name}: {', '.join(item.changes)}" if item.changes else item.name
