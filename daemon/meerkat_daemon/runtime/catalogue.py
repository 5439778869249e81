"""Every endpoint, and the one that describes them."""

from functools import cache

from msgspec import Raw

from meerkat_daemon.access.handlers import configuration, tokens
from meerkat_daemon.alerts import handlers as alerts
from meerkat_daemon.api import openapi
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import OPEN, Endpoints
from meerkat_daemon.monitoring.handlers import fleet, health
from meerkat_daemon.replays import handlers as replays
from meerkat_daemon.routes import handlers as routes
from meerkat_daemon.schedules.handlers import actions, schedules, trash
from meerkat_daemon.sessions.handlers import identities, sessions
from meerkat_daemon.turns import handlers as turns

ENDPOINTS = Endpoints(
    endpoint
    for module in (
        schedules,
        trash,
        actions,
        turns,
        replays,
        fleet,
        routes,
        alerts,
        configuration,
        identities,
        sessions,
        tokens,
        health,
    )
    for endpoint in module.endpoints
)


@ENDPOINTS("GET /openapi.json", OPEN, gives=dict)
async def describe_api(context: RequestContext) -> Raw:
    """Describe every endpoint, in OpenAPI 3.1."""
    return _document()


@cache
def _document() -> Raw:
    return Raw(openapi.document(ENDPOINTS))
