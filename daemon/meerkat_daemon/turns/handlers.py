"""Runs: their history, cancelling one, and what a service or a session says of one."""

from aiohttp import web

from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ACTORS, READERS, REPORTERS, SESSIONS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.db.pages import Paging
from meerkat_daemon.schedules.use_cases import actions
from meerkat_daemon.turns.use_cases import answers, history
from meerkatctl.core.lifecycle.requests import read_report
from meerkatctl.core.schedules.filters import RUN_FILTERS, Filter
from meerkatctl.core.targets.sessions import (
    ForwardedAnswer,
    read_answer,
)
from meerkatctl.core.wire import Report, RunView

endpoints = Endpoints()


@endpoints(
    "GET /api/schedules/{id}/runs", READERS, gives=list[RunView], query=("state", "since", "until", "undone", *PAGING)
)
async def list_schedule_runs(context: RequestContext) -> web.Response:
    """List a schedule's ended runs, newest first."""
    page = await history.runs_of(context.actor, context["id"], *_page_wanted(context))
    return paging.response(context, page)


@endpoints("GET /api/runs", READERS, gives=list[RunView], query=(*RUN_FILTERS, *PAGING))
async def list_runs(context: RequestContext) -> web.Response:
    """List ended runs across schedules, newest first."""
    page = await history.runs(context.actor, *_page_wanted(context))
    return paging.response(context, page)


@endpoints("GET /api/runs/{id}", READERS, gives=RunView)
async def get_run(context: RequestContext) -> RunView:
    """Read one history row, by its id or by the Meerkat-Job-Run of its call."""
    return await history.run(context.actor, context["id"])


def _page_wanted(context: RequestContext) -> tuple[Filter, Paging]:
    wanted = context.filter(of_runs=True)
    wanted.undone = context.switch("undone")
    return wanted, paging.wanted(context, tuple[int, int, int])


@endpoints("DELETE /api/schedules/{id}/run", ACTORS, status=204)
async def cancel_run(context: RequestContext) -> None:
    """Close the open runs as cancelled, and abandon their calls."""
    await actions.cancel(context.actor, context["id"])


@endpoints("PATCH /api/schedules/{id}/run", REPORTERS, status=204, takes=Report)
async def report_on_run(context: RequestContext) -> None:
    """Report on accepted work. A 410 tells the job to stop."""
    await answers.report(context.actor, context["id"], read_report(context.body))


@endpoints("PUT /api/schedules/{id}/run", SESSIONS, status=204, takes=ForwardedAnswer)
async def answer_run(context: RequestContext) -> None:
    """Give a local server's answer to a run, which counts as a route's would."""
    await answers.answer(context.actor, context["id"], read_answer(context.body))
