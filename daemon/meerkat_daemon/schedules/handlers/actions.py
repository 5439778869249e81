"""Pausing, resuming and rechecking schedules."""

from aiohttp import web

from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ACTORS, Endpoints
from meerkat_daemon.schedules.handlers import responses
from meerkat_daemon.schedules.handlers.responses import schedule_response
from meerkat_daemon.schedules.use_cases import actions, recheck
from meerkatctl.core.lifecycle.requests import read_pause
from meerkatctl.core.schedules.filters import SCHEDULE_FILTERS
from meerkatctl.core.schedules.state import Pause
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values import decoding
from meerkatctl.core.wire import PauseRequest, Recheck, ResumeRequest

endpoints = Endpoints()

_BULK = (*SCHEDULE_FILTERS, "all")


@endpoints("POST /api/schedules/pause", ACTORS, takes=PauseRequest, gives=list[ScheduleView], query=_BULK)
async def pause_schedules(context: RequestContext) -> web.StreamResponse:
    """Pause every schedule that matches the filters. One that is paused already keeps its own pause."""
    pause = _pause(context)
    return await responses.stream_schedules(
        context, await actions.pause_matching(context.actor, context.bulk_filter(), pause)
    )


@endpoints("POST /api/schedules/resume", ACTORS, takes=ResumeRequest, gives=list[ScheduleView], query=_BULK)
async def resume_schedules(context: RequestContext) -> web.StreamResponse:
    """Resume every schedule that matches the filters."""
    keys = await actions.resume_matching(context.actor, context.bulk_filter(), skip_missed=_skip_missed(context))
    return await responses.stream_schedules(context, keys)


@endpoints("POST /api/schedules/recheck", ACTORS, gives=Recheck)
async def recheck_schedules(context: RequestContext) -> Recheck:
    """Try again every schedule that is set aside."""
    return await recheck.recheck(context.actor)


@endpoints("POST /api/schedules/{id}/pause", ACTORS, takes=PauseRequest, gives=ScheduleView)
async def pause_schedule(context: RequestContext) -> web.Response:
    """Stop new calls. A run in flight is left alone."""
    return schedule_response(context, await actions.pause(context.actor, context["id"], _pause(context)))


@endpoints("POST /api/schedules/{id}/resume", ACTORS, takes=ResumeRequest, gives=ScheduleView)
async def resume_schedule(context: RequestContext) -> web.Response:
    """End a pause. The latest missed turn goes out, unless it is skipped or too late."""
    return schedule_response(
        context, await actions.resume(context.actor, context["id"], skip_missed=_skip_missed(context))
    )


def _pause(context: RequestContext) -> Pause:
    return read_pause(context.optional_body, context.actor.token.name, context.now)


def _skip_missed(context: RequestContext) -> bool:
    return decoding.read(context.optional_body, ResumeRequest).skip_missed
