"""Running a schedule now, and batches of replays."""

import asyncio

from aiohttp import web

from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ACTORS, MEBIBYTE, READERS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.api.responses import json_response
from meerkat_daemon.replays.use_cases import batches, run_now
from meerkat_daemon.schedules.handlers.responses import schedule_response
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
    batch = await batches.create(context.actor, context.bulk_filter(or_rows=bool(replays.rows)), replays)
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
    request, actor = decoding.read(context.optional_body, RunRequest), context.actor
    if request.replay_of is not None:
        schedule = await batches.replay_row(actor, context["id"], request.replay_of, again=request.again)
    elif request.again:
        raise Invalid("again: it is for a replay; name the row with replayOf, or leave it out", "again")
    else:
        schedule = await run_now.run_now(actor, context["id"])
    return schedule_response(context, schedule, 202)
