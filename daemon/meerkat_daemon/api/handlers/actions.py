"""Acting on schedules: pause, resume, run, replay, cancel, and a service's report."""

from aiohttp import web

from meerkat_daemon.api import responses
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import (
    ACTORS,
    REPORTERS,
    Endpoints,
)
from meerkat_daemon.api.responses import schedule_response
from meerkat_daemon.services import (
    actions,
    batches,
    reports,
    upkeep,
)
from meerkatctl.core.lifecycle.requests import read_pause, read_report
from meerkatctl.core.schedules.filters import SCHEDULE_FILTERS
from meerkatctl.core.schedules.state import Pause
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values import decoding
from meerkatctl.core.wire import PauseRequest, Recheck, Report, ResumeRequest, RunRequest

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
    return await upkeep.recheck(context.actor)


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


@endpoints("POST /api/schedules/{id}/run", ACTORS, status=202, takes=RunRequest, gives=ScheduleView)
async def run_schedule(context: RequestContext) -> web.Response:
    """Run now, or replay a history row."""
    replay_of = decoding.read(context.optional_body, RunRequest).replay_of
    if replay_of is None:
        return schedule_response(context, await actions.run_now(context.actor, context["id"]), 202)
    return schedule_response(context, await batches.replay_row(context.actor, context["id"], replay_of), 202)


@endpoints("DELETE /api/schedules/{id}/run", ACTORS, status=204)
async def cancel_run(context: RequestContext) -> None:
    """Close the open runs as cancelled, and abandon their calls."""
    await actions.cancel(context.actor, context["id"])


@endpoints("PATCH /api/schedules/{id}/run", REPORTERS, status=204, takes=Report)
async def report_on_run(context: RequestContext) -> None:
    """Report on accepted work. A 410 tells the job to stop."""
    await reports.report(context.actor, context["id"], read_report(context.body))


def _pause(context: RequestContext) -> Pause:
    return read_pause(context.optional_body, context.actor.token.name, context.now)


def _skip_missed(context: RequestContext) -> bool:
    return decoding.read(context.optional_body, ResumeRequest).skip_missed
