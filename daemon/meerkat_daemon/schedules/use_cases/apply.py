"""Apply: many schedules, all or nothing."""

import asyncio
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from meerkat_daemon.db import audit, config
from meerkat_daemon.db.transaction import Write
from meerkat_daemon.ids import new_id, new_stamp
from meerkat_daemon.operations.operation import Actor, Operation, finds, scans, writes
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import addresses, loading, lookup, saving, trash
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.use_cases import deletion
from meerkatctl.core.errors import Conflict, Forbidden
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.manifests import planning
from meerkatctl.manifests.planning import Steps
from meerkatctl.manifests.plans import ApplyRequest, Plan

_MAX_PLANS = 3
_PART, _LARGE = 1000, 2000  # schedules
_GIVING_WAY = 0.03  # seconds in which waiting calls leave, since freeing a large plan holds the interpreter


class _Planned(NamedTuple):
    steps: Steps
    now: int
    live: dict[str, int]  # the keys of the schedules in scope, by id
    members: dict[int, int]  # when each of those was last written, by key
    version: object  # of the configuration and the trash that it was planned against


class _Drafted(NamedTuple):
    parts: list[saving.Rows]
    write_trail: Write
    doomed: list[int]  # this and the next two are keys
    edited: list[int]
    restored: list[int]


async def apply(actor: Actor, request: ApplyRequest) -> Plan:
    """Planning is the slow part, so it is done before the write lock is taken, and again only if it has gone stale."""
    if not (request.dry_run or actor.token.perimeter == "schedules"):
        plane = f"the internal plane, at {actor.resources.internal_url}"
        raise Forbidden(
            f"this token can only plan, with dryRun; schedules are written through {plane}, with a schedules token"
        )
    planned = await scans(_plan)(actor, request)
    if request.dry_run or not (planned.steps.changes.schedules or planned.steps.plan.delete):
        return planned.steps.plan
    async with actor.resources.applying:  # applies that wait must not take every writer's thread
        drafted = await finds(_draft)(actor, planned, await writes(_prepare)(actor, planned))
        plan = await writes(_write)(actor, request, planned, drafted)
        for _ in range(_MAX_PLANS - 1):
            plan = plan or await writes(_plan_and_write)(actor, request)
    if plan:
        await asyncio.sleep(_GIVING_WAY if _is_large(planned) else 0)
        return plan
    raise Conflict("the schedules in this scope keep changing under the plan; apply again")


def _is_large(planned: _Planned) -> bool:
    return len(planned.steps.changes.schedules) + len(planned.steps.plan.delete) > _LARGE


def _prepare(op: Operation, planned: _Planned) -> Iterable[int]:
    """Does the writing that can come first, in a transaction of its own. Returns the keys for the new schedules."""
    new_keys = saving.reserve_keys(op.tx, planned.steps.changes.schedules.values())
    if _is_large(planned):
        op.tx.checkpoint()
    return new_keys


def _draft(op: Operation, planned: _Planned, new_keys: Iterable[int]) -> _Drafted:
    """In parts, because a part's statements must be made again if one of its schedules runs meanwhile."""
    keyed = saving.with_keys(planned.steps.changes.schedules.values(), new_keys)
    parts = [saving.Rows(part, planned.now, new_stamp()) for part in in_parts(keyed, _PART)]
    for part in parts:
        part.draft(op.tx)
    deletions = (("schedule.delete", item.id or "", item.name) for item in planned.steps.plan.delete)
    trail = [(op.author, each) for each in (*planned.steps.changes.audited, *deletions)]
    return _Drafted(
        parts,
        op.tx.draft(lambda tx: audit.record_all(tx, trail, planned.now)),
        doomed=sorted(planned.live[item.id] for item in planned.steps.plan.delete if item.id),
        edited=[each.key for each in keyed if each.stored_state],
        restored=[each.key for each in keyed if each.is_from_the_trash],
    )


def _plan_and_write(op: Operation, request: ApplyRequest) -> Plan | None:
    addresses.lock_scopes(op.tx)
    planned = _plan(op, request)
    new_keys = saving.reserve_keys(op.tx, planned.steps.changes.schedules.values())
    return _write(op, request, planned, _draft(op, planned, new_keys))


def _write(op: Operation, request: ApplyRequest, planned: _Planned, drafted: _Drafted) -> Plan | None:
    """Returns None if the plan has gone stale.

    One statement locks all the schedules, in key order. A second would take more out of order, and could deadlock.
    """
    tx, steps = op.tx, planned.steps
    addresses.lock_scopes(tx)
    lookup.lock(tx, drafted.doomed + drafted.edited)
    trash.lock(tx, drafted.restored)
    if _is_stale(op, request, planned):
        return None
    deletion.throw_away(op, drafted.doomed, request.scope)
    for part in drafted.parts:
        # Their written fields are as they were planned against, but they may have run or been paused since.
        moved_on = loading.with_bodies(tx, loading.read(tx, part.take_out_stale(tx)))
        saving.save(tx, steps.redo(moved_on, op.change_set()), op.now)
        part.write(tx)
    drafted.write_trail(tx)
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
    return _Planned(planning.plan(request, situation), now, live, members, version)


def _in_scope(op: Operation, members: list[int], live: dict[str, int]) -> Iterator[Schedule]:
    """Notes each one's key in `live` as it goes."""
    for batch in in_parts(members, _PART):
        for schedule in loading.read(op.tx, batch):
            live[schedule.id] = schedule.key
            yield schedule
    if lookup.by_keys(op.tx, [*set(members) - set(live.values())]):
        raise Conflict("a schedule in this scope cannot be read; find it with meerkatctl status, and delete it")


def _with_body(op: Operation, schedule: Schedule) -> Schedule:
    assert isinstance(schedule, Stored)
    return loading.with_bodies(op.tx, [schedule])[0]
