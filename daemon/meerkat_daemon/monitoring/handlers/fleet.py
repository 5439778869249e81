"""What is to come and what is going wrong, for all the schedules or for one."""

from aiohttp import web

from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import READERS, VIEWERS, Endpoints
from meerkat_daemon.monitoring.use_cases import fleet, why
from meerkat_daemon.schedules.handlers import responses as schedule_responses
from meerkatctl.core.errors import about
from meerkatctl.core.explaining import forecast
from meerkatctl.core.schedules.filters import SCHEDULE_FILTERS
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.wire import Failure, ForecastMinute, Traffic, Why

endpoints = Endpoints()


@endpoints("GET /api/forecast", READERS, gives=list[ForecastMinute], query=(*SCHEDULE_FILTERS, "within"))
async def get_forecast(context: RequestContext) -> list[ForecastMinute]:
    """Count the calls to come, by minute and route."""
    with about("within"):
        within = forecast.read_within(context.request.query.get("within", "PT1H"))
    return await fleet.calls_to_come(context.actor, context.filter(), within)


@endpoints("GET /api/forecast/schedules", READERS, gives=list[ScheduleView], query=(*SCHEDULE_FILTERS, "at", "limit"))
async def list_forecast_schedules(context: RequestContext) -> web.StreamResponse:
    """List the first schedules that the forecast counts in one minute, without their bodies."""
    with about("at"):
        minute = forecast.read_minute(context.parameter("at"), context.now)
    keys = await fleet.keys_due(context.actor, context.filter(), minute, paging.limit(context) or 100)
    return await schedule_responses.stream_schedules(context, keys, hide_bodies=True)


@endpoints("GET /api/failures", VIEWERS, gives=list[Failure])
async def list_failures(context: RequestContext) -> list[Failure]:
    """Sum up the failing schedules by route, the route with most first."""
    return await fleet.failures(context.actor)


@endpoints("GET /api/traffic", VIEWERS, gives=list[Traffic])
async def list_traffic(context: RequestContext) -> list[Traffic]:
    """Count each route's schedules and open runs, and its share of the last hour's newest 10,000 runs."""
    return await fleet.traffic(context.actor)


@endpoints("GET /api/schedules/{id}/why", READERS, gives=Why)
async def explain_schedule(context: RequestContext) -> Why:
    """Say why a schedule is not firing, or is failing."""
    return await why.explain(context.actor, context["id"])
