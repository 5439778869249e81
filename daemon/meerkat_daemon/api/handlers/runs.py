"""History, and the stream of changes."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web

from meerkat_daemon.api import paging, responses
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import READERS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.services import queries
from meerkat_daemon.store.pages import Paging
from meerkatctl.core.errors import Refusal
from meerkatctl.core.schedules.filters import RUN_FILTERS, Filter
from meerkatctl.core.wire import Event, RunView

endpoints = Endpoints()

_KEEP_ALIVE = 15  # seconds. It paces a socket, not a schedule, so it is real time


@endpoints(
    "GET /api/schedules/{id}/runs", READERS, gives=list[RunView], query=("state", "since", "until", "undone", *PAGING)
)
async def list_schedule_runs(context: RequestContext) -> web.Response:
    """List a schedule's ended runs, newest first."""
    page = await queries.runs_of(context.actor, context["id"], *_page_wanted(context))
    return paging.response(context, page)


@endpoints("GET /api/runs", READERS, gives=list[RunView], query=(*RUN_FILTERS, *PAGING))
async def list_runs(context: RequestContext) -> web.Response:
    """List ended runs across schedules, newest first."""
    page = await queries.runs(context.actor, *_page_wanted(context))
    return paging.response(context, page)


@endpoints("GET /api/runs/{id}", READERS, gives=RunView)
async def get_run(context: RequestContext) -> RunView:
    """Read one history row, by its id or by the Meerkat-Job-Run of its call."""
    return await queries.run(context.actor, context["id"])


@endpoints("GET /api/events", READERS, gives=Event, media_type="text/event-stream")
async def stream_events(context: RequestContext) -> web.StreamResponse:
    """Stream the changes made on any node, as server-sent events."""
    hub, actor = context.backend.hub, context.actor
    with hub.subscription() as subscription:
        async with responses.event_stream(context, _KEEP_ALIVE) as stream:
            with suppress(Refusal, ConnectionError, TimeoutError):
                await stream.write(b": connected\n\n")
                while not hub.closed:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(subscription.has_news.wait(), _KEEP_ALIVE)
                    await context.authenticate()
                    reach = await queries.reach_of(actor)  # its roles may have changed since the stream began
                    for event in subscription.take(reach, with_config=actor.token.opens("viewer")):
                        await stream.send(msgspec.json.encode(event).decode(), event=event.kind)
                    await asyncio.sleep(hub.pause)
    return stream


def _page_wanted(context: RequestContext) -> tuple[Filter, Paging]:
    wanted = context.filter(of_runs=True)
    wanted.undone = context.switch("undone")
    return wanted, paging.wanted(context, tuple[int, int, int])
