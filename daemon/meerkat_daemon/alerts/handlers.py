"""Alerts and their incidents."""

from typing import Any

from aiohttp import web

from meerkat_daemon.alerts.use_cases import alerts
from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ROOT, VIEWERS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.operations import documents
from meerkatctl.core.alerting.alerts import Alert, read_alert
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Receipt

endpoints = Endpoints()


@endpoints("GET /api/alerts", VIEWERS, gives=list[Alert])
async def list_alerts(context: RequestContext) -> list[dict[str, Any]]:
    """List the alerts."""
    return [context.visible(alert).shown() for alert in (await documents.current(context.actor)).alerts.values()]


@endpoints("GET /api/alerts/{name}", VIEWERS, gives=Alert)
async def get_alert(context: RequestContext) -> dict[str, Any]:
    """Read an alert."""
    return context.visible(await alerts.get(context.actor, context["name"])).shown()


@endpoints("PUT /api/alerts/{name}", ROOT, takes=Alert, gives=Alert)
async def put_alert(context: RequestContext) -> dict[str, Any]:
    """Create or replace an alert."""
    await alerts.put(context.actor, alert := read_alert(context["name"], context.fields()))
    return alert.shown()


@endpoints("DELETE /api/alerts/{name}", ROOT, status=204)
async def delete_alert(context: RequestContext) -> None:
    """Delete an alert, with its open incidents and the messages that wait."""
    await alerts.delete(context.actor, context["name"])


@endpoints("POST /api/alerts/{name}/test", ROOT, gives=Receipt)
async def test_alert(context: RequestContext) -> Receipt:
    """Send a message now, and say what its channel answered."""
    return await alerts.test(context.actor, context["name"])


@endpoints("GET /api/incidents", VIEWERS, gives=list[Incident], query=("all", *PAGING))
async def list_incidents(context: RequestContext) -> web.Response:
    """List the open incidents, newest first, or all that are within the retention."""
    page = await alerts.listed_incidents(context.actor, paging.wanted(context), with_resolved=context.switch("all"))
    return paging.response(context, page)
