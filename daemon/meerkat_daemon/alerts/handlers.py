"""Alerts, their incidents, and mutes."""

from typing import Any

from aiohttp import web

from meerkat_daemon.alerts.use_cases import alerts, incidents
from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ADMINS, OPERATORS, VIEWERS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkatctl.core.alerting.alerts import Alert, AlertView, read_alert
from meerkatctl.core.alerting.incidents import Affected, Incident
from meerkatctl.core.alerting.messages import Receipt
from meerkatctl.core.alerting.mutes import Mute, MuteRequest, read_mute

endpoints = Endpoints()


@endpoints("GET /api/alerts", VIEWERS, gives=list[AlertView])
async def list_alerts(context: RequestContext) -> list[dict[str, Any]]:
    """List the alerts."""
    return [context.visible(alert).shown() for alert in await alerts.listed(context.actor)]


@endpoints("GET /api/alerts/{name}", VIEWERS, gives=AlertView)
async def get_alert(context: RequestContext) -> dict[str, Any]:
    """Read an alert."""
    return context.visible(await alerts.get(context.actor, context["name"])).shown()


@endpoints("PUT /api/alerts/{name}", ADMINS, takes=Alert, gives=AlertView)
async def put_alert(context: RequestContext) -> dict[str, Any]:
    """Create or replace an alert."""
    await alerts.put(context.actor, alert := read_alert(context["name"], context.fields()))
    return (await alerts.get(context.actor, alert.name)).shown()


@endpoints("DELETE /api/alerts/{name}", ADMINS, status=204)
async def delete_alert(context: RequestContext) -> None:
    """Delete an alert. Its open incidents are resolved as unwatched."""
    await alerts.delete(context.actor, context["name"])


@endpoints("GET /api/alerts/{name}/warnings", ADMINS, gives=list[str])
async def alert_warnings(context: RequestContext) -> list[str]:
    """Say what an alert's channel cannot do, such as close its pages."""
    return await alerts.warnings(context.actor, context["name"])


@endpoints("POST /api/alerts/{name}/test", ADMINS, gives=Receipt)
async def test_alert(context: RequestContext) -> Receipt:
    """Send a message now, and say what its channel answered."""
    return await alerts.test(context.actor, context["name"])


@endpoints("GET /api/incidents", VIEWERS, gives=list[Incident], query=("all", *PAGING))
async def list_incidents(context: RequestContext) -> web.Response:
    """List the open incidents, newest first, or all that are within the retention."""
    page = await incidents.listed(context.actor, paging.wanted(context), with_resolved=context.switch("all"))
    return paging.response(context, page)


@endpoints("GET /api/incidents/{id}", VIEWERS, gives=Incident)
async def get_incident(context: RequestContext) -> Incident:
    """Read an incident, open or over."""
    return await incidents.get(context.actor, context["id"])


@endpoints("GET /api/incidents/{id}/schedules", VIEWERS, gives=list[Affected], query=PAGING)
async def list_incident_schedules(context: RequestContext) -> web.Response:
    """List the schedules that are or were in an incident, each with why."""
    return paging.response(context, await incidents.schedules_in(context.actor, context["id"], paging.wanted(context)))


@endpoints("POST /api/incidents/{id}/ack", OPERATORS, gives=Incident)
async def acknowledge_incident(context: RequestContext) -> Incident:
    """End an incident's reminders, until something new happens in it."""
    return await incidents.acknowledge(context.actor, context["id"])


@endpoints("PUT /api/mutes", OPERATORS, takes=MuteRequest, gives=Mute)
async def mute_alerts(context: RequestContext) -> Mute:
    """Keep alerts from paging until a moment. What is still wrong then is told."""
    return await alerts.mute(context.actor, read_mute(context.body, context.actor.token.name, context.now))


@endpoints("DELETE /api/mutes", OPERATORS, gives=list[Mute], query=("alert", "route"))
async def unmute_alerts(context: RequestContext) -> list[Mute]:
    """End the mutes of this alert and this route, or all of them, and list those."""
    return await alerts.unmute(context.actor, context.parameter("alert"), context.parameter("route"))
