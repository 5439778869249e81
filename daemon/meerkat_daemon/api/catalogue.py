"""Every endpoint, and the one that describes them."""

from functools import cache

from msgspec import Raw

from meerkat_daemon.api import openapi
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import OPEN, Endpoints
from meerkat_daemon.api.handlers import (
    actions,
    alerts,
    configuration,
    fleet,
    health,
    replays,
    routes,
    runs,
    schedules,
    sessions,
    targets,
    tokens,
    trash,
)

ENDPOINTS = Endpoints(
    endpoint
    for module in (
        schedules,
        trash,
        actions,
        runs,
        replays,
        fleet,
        routes,
        alerts,
        configuration,
        targets,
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
