"""Routes, and holding them."""

from typing import Any

from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ADMINS, OPERATORS, VIEWERS, Endpoints
from meerkat_daemon.routes import use_cases
from meerkatctl.core.routing.holds import HoldRequest, read_hold
from meerkatctl.core.routing.routes import Route, read_route

endpoints = Endpoints()


@endpoints("GET /api/routes", VIEWERS, gives=list[Route])
async def list_routes(context: RequestContext) -> list[dict[str, Any]]:
    """List the routes."""
    return [context.visible(route).shown() for route in await use_cases.listed(context.actor)]


@endpoints("GET /api/routes/{id}", VIEWERS, gives=Route)
async def get_route(context: RequestContext) -> dict[str, Any]:
    """Read a route."""
    return context.visible(await use_cases.get(context.actor, context["id"])).shown()


@endpoints("PUT /api/routes/{id}", ADMINS, takes=Route, gives=Route)
async def put_route(context: RequestContext) -> dict[str, Any]:
    """Create or replace a route. Its hold stays."""
    return (await use_cases.put(context.actor, read_route(context["id"], context.fields()))).shown()


@endpoints("DELETE /api/routes/{id}", ADMINS, status=204, query=("force",))
async def delete_route(context: RequestContext) -> None:
    """Delete a route. One that schedules use needs force."""
    await use_cases.delete(context.actor, context["id"], force=context.switch("force"))


@endpoints("PUT /api/routes/{id}/hold", OPERATORS, takes=HoldRequest, gives=Route)
async def hold_route(context: RequestContext) -> dict[str, Any]:
    """Make a route's turns wait, from now or from a moment. It replaces an earlier hold."""
    hold = read_hold(context.optional_body, context.actor.token.name, context.now)
    return context.visible(await use_cases.hold(context.actor, context["id"], hold)).shown()


@endpoints("DELETE /api/routes/{id}/hold", OPERATORS, status=204)
async def release_route(context: RequestContext) -> None:
    """End a route's hold, be it booked, in force or the breaker's."""
    await use_cases.release(context.actor, context["id"])
