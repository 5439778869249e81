"""Apply: many schedules, all or nothing."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

from aiohttp import web

from meerkat_daemon.api.endpoint import MEBIBYTE, WRITERS, Endpoints, RequestContext
from meerkat_daemon.api.responses import json_response
from meerkat_daemon.ids import new_id
from meerkat_daemon.store import config, schedules, scopes
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.manifests import planning
from meerkatctl.manifests.planning import ApplyRequest, Plan, Steps

endpoints = Endpoints()

_BATCH = 1000
_MAX_PLANS = 3


class _Planned(NamedTuple):
    steps: Steps
    made: list[Schedule]
    keys: dict[str, int]  # of the schedules in scope, by id
    version: object  # of what it was planned against


@endpoints("POST /api/schedules/apply", WRITERS, takes=ApplyRequest, gives=Plan, max_body=64 * MEBIBYTE)
async def apply_schedules(ask: RequestContext) -> web.Response:
    """Make the schedules in a scope the ones listed, in one transaction."""
    request = await asyncio.to_thread(planning.read_request, ask.body)
    # Planning is the slow part, so it is done before the write lock is taken, and again only if it has gone stale.
    planned = await ask.store.scan(lambda tx: _plan(ask, request, tx))

    def write(tx: Transaction) -> _Planned:
        tx.advisory_lock("apply")
        current = planned
        for _ in range(_MAX_PLANS):
            # One statement locks them all in key order, as every other writer does. Only then can the plan be trusted.
            items = current.steps.plan.update + current.steps.plan.delete
            locked = schedules.entries(tx, [current.keys[item.id] for item in items if item.id], lock=True)
            if _version(tx, request) == current.version:
                _carry_out(ask, current, locked, tx)
                return current
            current = _plan(ask, request, tx)
        raise Conflict("the schedules in this scope keep changing under the plan; apply again")

    if planned.steps.plan.changes_anything and not request.dry_run:
        async with ask.services.applying:  # applies that wait must not take every writer's thread
            planned = await ask.store.write(write)
    return json_response(planned.steps.plan)


def _version(tx: Transaction, request: ApplyRequest) -> object:
    return config.current(tx).revision, scopes.version(tx, request.scope)


def _plan(ask: RequestContext, request: ApplyRequest, tx: Transaction) -> _Planned:
    version, now, keys = _version(tx, request), ask.now(), dict[str, int]()

    def in_scope() -> Iterator[Schedule]:
        members = scopes.keys(tx, request.scope)
        for start in range(0, len(members), _BATCH):
            for schedule in schedules.load(tx, members[start : start + _BATCH]):
                keys[schedule.id] = schedule.key
                yield schedule
        if schedules.entries(tx, [*set(members) - set(keys.values())]):
            raise Conflict("a schedule in this scope cannot be read; find it with meerkatctl status, and delete it")

    steps = planning.plan(request, ask.services.settings.min_every, in_scope(), ask.reach(tx), config.current(tx), now)
    creations = [] if request.dry_run else steps.creations
    made = [lifecycle.create(new_id("sch"), *written, ask.token.name, now) for written in creations]
    return _Planned(steps, made, keys, version)


def _carry_out(ask: RequestContext, planned: _Planned, locked: list[schedules.Entry], tx: Transaction) -> None:
    plan, now = planned.steps.plan, ask.now()
    updates = {item.id: written for item, written in zip(plan.update, planned.steps.updates, strict=True)}
    edited = schedules.load(tx, [entry.key for entry in locked if entry.ref.id in updates])
    for schedule in edited:
        lifecycle.edit(schedule, *updates[schedule.id], ask.token.name, now)
    schedules.save(tx, edited, now)
    schedules.delete(tx, [entry for entry in locked if entry.ref.id not in updates])
    for start in range(0, len(planned.made), _BATCH):
        schedules.insert(tx, planned.made[start : start + _BATCH], now)
    for item, made in zip(plan.create, planned.made, strict=True):
        item.id = made.id
    for action, items in (("create", plan.create), ("update", plan.update), ("delete", plan.delete)):
        details = [(item.id or "", ": ".join(filter(None, [item.name, ", ".join(item.changes)]))) for item in items]
        ask.audit(tx, f"schedule.{action}", *details)
