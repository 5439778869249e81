"""History, and the stream of changes."""

import asyncio
from contextlib import suppress

from aiohttp import web

from meerkat_daemon.api import event_streams, reached, responses
from meerkat_daemon.api.endpoint import READERS, Endpoints, RequestContext
from meerkat_daemon.store import history
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.errors import NotFound, Refusal
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.filters import RUN_FILTERS, read_filter
from meerkatctl.core.schedules.state import split_row_id
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import Event, RunView

endpoints = Endpoints()

_KEEP_ALIVE = 15_000
_COALESCE = 0.05  # seconds; it paces a socket, not a schedule, so it is real time


@endpoints(
    "GET /api/schedules/{id}/runs", READERS, gives=list[RunView], query=("state", "since", "until", *responses.PAGING)
)
async def list_schedule_runs(ask: RequestContext) -> web.Response:
    """List a schedule's ended runs, newest first."""
    return await _page(ask, ask["id"])


@endpoints("GET /api/runs", READERS, gives=list[RunView], query=(*RUN_FILTERS, *responses.PAGING))
async def list_runs(ask: RequestContext) -> web.Response:
    """List ended runs across schedules, newest first."""
    return await _page(ask, None)


@endpoints("GET /api/runs/{id}", READERS, gives=RunView)
async def get_run(ask: RequestContext) -> RunView:
    """Read one history row."""

    def read(tx: Transaction) -> RunView:
        with suppress(NotFound):
            schedule_id, ordinal = split_row_id(ask["id"]) or ("", 0)
            entry = reached.entry(ask, tx, schedule_id)
            if row := history.by_ordinal(tx, entry.key, ordinal):
                return views.run_view(schedule_id, entry.name, row)
        raise NotFound(f"there is no history row {quoted(ask['id'])}; list the runs to find its id")

    return await ask.store.read(read)


@endpoints("GET /api/events", READERS, gives=Event, media_type="text/event-stream")
async def stream_events(ask: RequestContext) -> web.StreamResponse:
    """Stream the changes made on any node, as server-sent events."""
    services = ask.services
    response = event_streams.response()
    with services.hub.subscription() as subscription, suppress(Refusal, ConnectionError):
        await response.prepare(ask.request)
        await response.write(b": connected\n\n")
        while not services.hub.closed:
            await services.clock.sleep(_KEEP_ALIVE, subscription.stirred)
            # The token may have been revoked, or its roles changed, since the stream began.
            await services.authenticator.authenticate(ask.request.headers["Authorization"])
            reach = await ask.store.read(ask.reach)
            events = subscription.take(reach, with_config=ask.token.opens("viewer"))
            frames = [event_streams.frame(each, each.kind) for each in events]
            await response.write(b"".join(frames) or event_streams.STILL_HERE)
            await asyncio.sleep(_COALESCE)
    return response


async def _page(ask: RequestContext, schedule_id: str | None) -> web.Response:
    request = ask.request
    wanted, limit = read_filter(request.query.items(), of_runs=True), responses.limit(request) or 100
    after = responses.cursor(request, tuple[int, int, int])

    def read(tx: Transaction) -> history.Page:
        key = reached.entry(ask, tx, schedule_id).key if schedule_id else None
        return history.page(tx, reached.selection(ask, tx, wanted), key, after, limit)

    page = await (ask.store.read if schedule_id else ask.store.scan)(read)
    return responses.json_response(page.runs, headers=responses.next_page(request, page.more_after))
