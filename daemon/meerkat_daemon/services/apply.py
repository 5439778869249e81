"""Apply: many schedules, all or nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

from meerkat_daemon.ids import new_id
from meerkat_daemon.services import deletion
from meerkat_daemon.services.operation import Actor, Operation, in_parts, scans, writes
from meerkat_daemon.store import audit, config, entries, inserting, loading, scopes, trash
from meerkat_daemon.store.editing import EditedSchedules
from meerkat_daemon.store.errors import StoreError
from meerkat_daemon.store.inserting import NewSchedules
from meerkat_daemon.store.rows import Ahead
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.trash import RestoredSchedules
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict, Forbidden
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.manifests import planning
from meerkatctl.manifests.planning import Steps
from meerkatctl.manifests.plans import ApplyRequest, Plan

_BATCH = 1000
_MAX_PLANS = 3


class _Prepared(Protocol):
    ahead: list[Ahead[Any]]


class _Planned(NamedTuple):
    steps: Steps
    made: list[NewSchedules]
    restored: list[RestoredSchedules]
    edited: list[EditedSchedules]
    audited: list[audit.Entries]
    keys: dict[str, int]  # of the schedules in scope, by id
    version: object  # of what it was planned against

    @property
    def rows(self) -> list[Ahead[Any]]:
        parts: list[_Prepared] = [*self.made, *self.restored, *self.edited, *self.audited]
        return [rows for part in parts for rows in part.ahead]


async def apply(actor: Actor, request: ApplyRequest) -> Plan:
    """Planning is the slow part, so it is done before the write lock is taken, and again only if it has gone stale."""
    if not (request.dry_run or actor.token.perimeter == "schedules"):
        plane = f"the internal plane, at {actor.resources.internal_url}"
        raise Forbidden(
            f"this token can only plan, with dryRun; schedules are written through {plane}, with a schedules token"
        )
    planned = await scans(_plan)(actor, request)
    if planned.steps.plan.changes_anything and not request.dry_run:
        async with actor.resources.applying:  # applies that wait must not take every writer's thread
            is_large = len(planned.audited) > 1 and not actor.resources.store.dialect.shared
            planned = await (_write_in_stages if is_large else _write)(actor, request, planned)
    return planned.steps.plan


async def _write_in_stages(actor: Actor, request: ApplyRequest, planned: _Planned) -> _Planned:
    """On SQLite, calls wait for any write. Between the stages they go on."""
    written = None
    try:
        for batch in planned.made:
            await _stage(actor, batch)
        for rows in filter(None, planned.rows):
            await _stage_rows(actor, rows)
        written = await _write(actor, request, planned)
        return written
    finally:
        with suppress(StoreError):  # then the next start does it
            for staged in in_parts(planned.rows, 20):
                await _unstage_rows(actor, staged)
            for batch in planned.made if written is not planned else ():
                await _discard(actor, batch)


@writes
def _stage(op: Operation, batch: NewSchedules) -> None:
    batch.stage(op.tx)


@writes
def _stage_rows(op: Operation, rows: Ahead[Any]) -> None:
    op.tx.stage(rows)


@writes
def _unstage_rows(op: Operation, staged: Sequence[Ahead[Any]]) -> None:
    for rows in staged:
        op.tx.unstage(rows)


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
        may_write=op.actor.token.perimeter == "schedules",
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

    def edit(schedule: Schedule, moment: int) -> None:
        draft = drafts[schedule.id]
        lifecycle.edit(schedule, draft.spec, draft.paused, op.actor.token.name, moment)

    to_edit = (loading.read(op.tx, batch) for batch in in_parts([keys[each] for each in drafts if each], _BATCH))
    edited = [EditedSchedules(batch, edit, now) for batch in to_edit]
    actions = [] if request.dry_run else list(_actions(steps.plan))
    audited = [audit.Entries(op.author, part, now) for part in in_parts(actions, _BATCH)]
    return _Planned(steps, made, restored, edited, audited, keys, version)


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
    plan = planned.steps.plan
    for edits in planned.edited:
        edits.write(op.tx, op.now)
    deletion.throw_away(op, [planned.keys[item.id] for item in plan.delete if item.id], request.scope)
    for batch in planned.made:
        batch.insert(op.tx)
    for returning in planned.restored:
        returning.insert(op.tx)
    for trail in planned.audited:
        trail.write(op.tx)


def _actions(plan: Plan) -> Iterator[tuple[str, str, str]]:
    for verb, items in (("create", plan.create), ("update", plan.update), ("delete", plan.delete)):
        for item in items:
            detail = f"{item.name}: {', '.join(item.changes)}" if item.changes else item.name
            yield f"schedule.{'restore' if item.restored else verb}", item.id or "", detail
