"""Probes, status, metrics and the stream of changes."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web

from meerkat_daemon.api import responses
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import OPEN, READERS, VIEWERS, Endpoints
from meerkat_daemon.api.planes import ALIVE
from meerkat_daemon.monitoring.use_cases import health
from meerkat_daemon.schedules.use_cases import reach
from meerkatctl.core.errors import Refusal, Unavailable
from meerkatctl.core.wire import Event, Probe, Status

endpoints = Endpoints()

_KEEP_ALIVE = 15  # seconds. It paces a socket, not a schedule, so it is real time


@endpoints("GET /healthz", OPEN, gives=Probe)
async def check_health(context: RequestContext) -> Probe:
    """Answer while the process lives. A scheduler loop that dies takes the process with it."""
    return ALIVE


@endpoints("GET /readyz", OPEN, gives=Probe)
async def check_readiness(context: RequestContext) -> Probe:
    """Answer 200 when the node can do its work and is not draining."""
    if context.backend.is_draining():
        raise Unavailable("this node is stopping; use another")
    await health.check_ready(context.backend.resources)
    return Probe(status="ready")


@endpoints("GET /api/status", READERS, gives=Status)
async def get_status(context: RequestContext) -> Status:
    """Summarise the installation, as far as the token reaches it."""
    return await health.status(context.actor)


@endpoints("GET /metrics", VIEWERS, gives=str, media_type="text/plain")
async def get_metrics(context: RequestContext) -> web.Response:
    """Give this node's metrics, as Prometheus text."""
    text = await context.backend.metrics(context.actor)
    return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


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
                    within = await reach.reach_of(actor)  # its roles may have changed since the stream began
                    for event in subscription.take(within, with_config=actor.token.opens("viewer")):
                        await stream.send(msgspec.json.encode(event).decode(), event=event.kind)
                    await asyncio.sleep(hub.pause)
    return stream
