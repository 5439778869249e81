"""Apply: many schedules, all or nothing."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from meerkat_daemon.db import audit, config
from meerkat_daemon.db.tables import AuditRow
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations.operation import Actor, Operation, in_parts, scans, writes, writes_much
from meerkat_daemon.schedules.queries import addresses, loading, lookup, saving, trash
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.use_cases import deletion
from meerkatctl.core.errors import Conflict, Forbidden
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.manifests import planning
from meerkatctl.manifests.planning import Steps
from meerkatctl.manifests.plans import ApplyRequest, Plan

_MAX_PLANS = 3
_ROWS_A_STATEMENT, _LARGE = 5000, 2000


class _Planned(NamedTuple):
    steps: Steps
    rows: list[saving.Rows]
    audited: list[AuditRow]
    live: dict[str, int]  # the keys of the schedules in scope, by id
    members: dict[int, int]  # when each of those was last written, by key
    version: object  # of the configuration and the trash that it was planned against


async def apply(actor: Actor, request: ApplyRequest) -> Plan:
    """Planning is the slow part, so it is done before the write lock is taken, and again only if it has gone stale."""
    if not (request.dry_run or actor.token.perimeter == "schedules"):
        plane = f"the internal plane, at {actor.resources.internal_url}"
        raise Forbidden(
            f"this token can only plan, with dryRun; schedules are written through {plane}, with a schedules token"
        )
    planned = await scans(_plan)(actor, request)
    if not (planned.rows or planned.audited):
        return planned.steps.plan
    write = writes_much(_write) if len(planned.audited) > _LARGE else writes(_write)
    async with actor.resources.applying:  # applies that wait must not take every writer's thread
        for attempt in range(_MAX_PLANS):
            if plan := await write(actor, request, None if attempt else planned):
                return plan
    raise Conflict("the schedules in this scope keep changing under the plan; apply again")


def _write(op: Operation, request: ApplyRequest, planned: _Planned | None) -> Plan | None:
    """Returns None if the plan has gone stale. Without a plan, it makes one while other applies wait.

    One statement locks all the schedules, in key order. A second would take more out of order, and could deadlock.
    """
    tx = op.tx
    addresses.lock_scopes(tx)
    steps, made, audited, live, _, _ = planned = planned or _plan(op, request)
    changed, doomed = steps.changes.schedules, [live[item.id] for item in steps.plan.delete if item.id]
    lookup.lock(tx, doomed + [live[each] for each in changed if each in live])
    trash.lock(tx, [each.key for each in changed.values() if isinstance(each, Stored) and each.id not in live])
    if _is_stale(op, request, planned):
        return None
    deletion.throw_away(op, doomed, request.scope)
    for part in made:
        # Their written fields are as they were planned against, but they may have run or been paused since.
        moved_on = loading.with_bodies(tx, loading.read(tx, part.take_out_stale(tx)))
        saving.save(tx, steps.redo(moved_on, op.change_set()), op.now)
        part.write(tx)
    for part_of_the_trail in in_parts(audited, _ROWS_A_STATEMENT):
        audit.write(tx, part_of_the_trail)
    return steps.plan


def _is_stale(op: Operation, request: ApplyRequest, planned: _Planned) -> bool:
    if _version(op, request) != planned.version:
        return True
    if (members := addresses.members(op.tx, request.scope)) == planned.members:
        return False
    written = {key for key, _ in members.items() ^ planned.members.items()}
    ignored = {planned.live[each] for each in planned.steps.ignored}
    if not ignored.issuperset(written & planned.members.keys()):
        return True
    return not all(map(planned.steps.ignores, loading.read(op.tx, list(written & members.keys()))))


def _version(op: Operation, request: ApplyRequest) -> object:
    return config.current(op.tx).revision, trash.version(op.tx, request.scope)


def _plan(op: Operation, request: ApplyRequest) -> _Planned:
    version, now, live = _version(op, request), op.now, dict[str, int]()
    members = addresses.members(op.tx, request.scope)
    situation = planning.Situation(
        in_scope=_in_scope(op, sorted(members), live),
        pruned=trash.pruned_from(op.tx, request.scope),
        with_body=partial(_with_body, op),
        actor=op.actor.token.name,
        reach=op.reach,
        configuration=op.configuration,
        min_every=op.resources.policy.min_every,
        now=now,
        new_id=partial(new_id, "sch"),
    )
    steps = planning.plan(request, situation)
    if request.dry_run:
        return _Planned(steps, [], [], live, members, version)
    made = [saving.Rows(part, now) for part in in_parts(list(steps.changes.schedules.values()), _ROWS_A_STATEMENT)]
    for part in made:
        part.encode(op.tx)
    deletions = (("schedule.delete", item.id or "", item.name) for item in steps.plan.delete)
    return _Planned(
        steps, made, audit.rows_of(op.author, [*steps.changes.audited, *deletions], now), live, members, version
    )


def _in_scope(op: Operation, members: list[int], live: dict[str, int]) -> Iterator[Schedule]:
    """Notes each one's key in `live` as it goes."""
    for batch in in_parts(members, 1000):
        for schedule in loading.read(op.tx, batch):
            live[schedule.id] = schedule.key
            yield schedule
    if lookup.by_keys(op.tx, [*set(members) - set(live.values())]):
        raise Conflict("a schedule in this scope cannot be read; find it with meerkatctl status, and delete it")


def _with_body(op: Operation, schedule: Schedule) -> Schedule:
    assert isinstance(schedule, Stored)
    return loading.with_bodies(op.tx, [schedule])[0]
