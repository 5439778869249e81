"""Running a schedule now, and batches of replays."""

import asyncio

from aiohttp import web

from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ACTORS, MEBIBYTE, READERS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.api.responses import json_response
from meerkat_daemon.replays.use_cases import batches
from meerkat_daemon.schedules.handlers.responses import schedule_response
from meerkat_daemon.schedules.use_cases import actions
from meerkatctl.core.batches import ReplayBatch, ReplayRequest, read_request
from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.filters import SCHEDULE_FILTERS
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values import decoding
from meerkatctl.core.wire import RunRequest

endpoints = Endpoints()


@endpoints(
    "POST /api/replays",
    ACTORS,
    status=202,
    or_status=200,
    takes=ReplayRequest,
    gives=ReplayBatch,
    query=(*SCHEDULE_FILTERS, "schedule", "all"),
    max_body=8 * MEBIBYTE,
)
async def create_replays(context: RequestContext) -> web.Response:
    """Send many past turns again, as a stored batch. A dry run answers 200, and only counts them."""
    replays = await asyncio.to_thread(read_request, context.body, context.now)
    if replays.rows and not context.filter().is_empty:
        raise Invalid("rows: they say by themselves what to send; leave the filters out", "rows")
    batch = await batches.create(context.actor, context.filter() if replays.rows else context.bulk_filter(), replays)
    return json_response(batch, 200 if replays.dry_run else 202)


@endpoints("GET /api/replays", READERS, gives=list[ReplayBatch], query=PAGING)
async def list_replays(context: RequestContext) -> web.Response:
    """List the batches, newest first."""
    return paging.response(context, await batches.listed(context.actor, paging.wanted(context)))


@endpoints("GET /api/replays/{id}", READERS, gives=ReplayBatch)
async def get_replays(context: RequestContext) -> ReplayBatch:
    """Read how far a batch has come."""
    return await batches.get(context.actor, context["id"])


@endpoints("DELETE /api/replays/{id}", ACTORS, gives=ReplayBatch)
async def cancel_replays(context: RequestContext) -> ReplayBatch:
    """Cancel what is left of a batch. Calls in flight finish, and are not retried."""
    return await batches.cancel(context.actor, context["id"])


@endpoints("POST /api/schedules/{id}/run", ACTORS, status=202, takes=RunRequest, gives=ScheduleView)
async def run_schedule(context: RequestContext) -> web.Response:
    """Run now, or replay a history row."""
    replay_of = decoding.read(context.optional_body, RunRequest).replay_of
    if replay_of is None:
        return schedule_response(context, await actions.run_now(context.actor, context["id"]), 202)
    return schedule_response(context, await batches.replay_row(context.actor, context["id"], replay_of), 202)
