"""Probes, status and metrics."""

from contextlib import suppress

from aiohttp import web

from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import (
    OPEN,
    VIEWERS,
    Endpoints,
)
from meerkat_daemon.api.metrics import Snapshot
from meerkat_daemon.services import (
    configuration,
    health,
)
from meerkatctl.core.errors import Refusal, Unavailable
from meerkatctl.core.wire import Probe, Status

endpoints = Endpoints()

ALIVE = Probe(status="alive")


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


@endpoints("GET /api/status", VIEWERS, gives=Status)
async def get_status(context: RequestContext) -> Status:
    """Summarise the installation."""
    return await health.status(context.actor)


@endpoints("GET /metrics", VIEWERS, gives=str, media_type="text/plain")
async def get_metrics(context: RequestContext) -> web.Response:
    """Give this node's metrics, as Prometheus text."""
    resources, status, successes = context.backend.resources, None, []
    routes = list(resources.node.offers)
    with suppress(Refusal):  # metrics matter most when the database is away
        routes += (await configuration.current(context.actor)).route_labels()
        successes = await health.last_successes(context.actor)
        status = await health.status(context.actor)
    is_working = status is not None and resources.node.trouble is None
    in_flight = sum(resources.load().in_flight.values())
    text = context.backend.metrics.text(
        Snapshot(
            status, routes, in_flight, is_working, context.backend.authenticator.revoked_uses, successes, context.now
        )
    )
    return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})
