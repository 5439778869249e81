"""Turns and runs: the report, the history, dismissing, cancelling, and what a service says of a run."""

import asyncio

from aiohttp import web

from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ACTORS, MEBIBYTE, READERS, REPORTERS, SESSIONS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.api.responses import json_response
from meerkat_daemon.db.pages import Paging
from meerkat_daemon.schedules.use_cases import actions
from meerkat_daemon.turns.use_cases import answers, dismissing, history, report
from meerkatctl.core.batches import Dismissal, DismissRequest, read_dismissal
from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.explaining.report import check_grouping
from meerkatctl.core.lifecycle.requests import read_report
from meerkatctl.core.schedules.filters import REPORT_FILTERS, RUN_FILTERS, SCHEDULE_FILTERS, Filter
from meerkatctl.core.targets.sessions import ForwardedAnswer, read_answer
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.core.wire import Report, ReportRow, RunView

endpoints = Endpoints()


@endpoints(
    "GET /api/schedules/{id}/runs",
    READERS,
    gives=list[RunView],
    query=("state", "since", "until", "undone", "open", *PAGING),
)
async def list_schedule_runs(context: RequestContext) -> web.Response:
    """List a schedule's ended runs, newest first, or else its open ones."""
    page = await history.runs_of(context.actor, context["id"], *_page_wanted(context))
    return paging.response(context, page)


@endpoints("GET /api/runs", READERS, gives=list[RunView], query=(*RUN_FILTERS, *PAGING))
async def list_runs(context: RequestContext) -> web.Response:
    """List ended runs across schedules, newest first, or else the open ones."""
    page = await history.runs(context.actor, *_page_wanted(context))
    return paging.response(context, page)


@endpoints("GET /api/report", READERS, gives=list[ReportRow], query=(*REPORT_FILTERS, "by"))
async def get_report(context: RequestContext) -> web.Response:
    """Count what became of the turns that were due in a window. Meerkat-Kept-Since says if it begins too early."""
    with about("by"):
        by = check_grouping(context.request.query.get("by", "schedule"))
    rows, kept_since = await report.sum_up(context.actor, context.filter(), by)
    return json_response(rows, headers=None if kept_since is None else {"Meerkat-Kept-Since": rfc3339(kept_since)})


@endpoints(
    "POST /api/runs/dismiss",
    ACTORS,
    takes=DismissRequest,
    gives=Dismissal,
    query=(*SCHEDULE_FILTERS, "schedule", "all"),
    max_body=8 * MEBIBYTE,
)
async def dismiss_turns(context: RequestContext) -> Dismissal:
    """Say that undone or unknown turns need nothing more. Each can still be replayed by its row."""
    asked, note = await asyncio.to_thread(read_dismissal, context.optional_body, context.now)
    return await dismissing.dismiss(context.actor, context.bulk_filter(or_rows=bool(asked.rows)), asked, note)


@endpoints("GET /api/runs/{id}", READERS, gives=RunView)
async def get_run(context: RequestContext) -> RunView:
    """Read one history row, by its id or by the Meerkat-Job-Run of its call."""
    return await history.run(context.actor, context["id"])


@endpoints("GET /api/runs/{id}/output", ACTORS, gives=str, media_type="text/plain")
async def get_run_output(context: RequestContext) -> web.Response:
    """Read the kept output of a run, by its row's id or by its Meerkat-Job-Run."""
    text = await history.output(context.actor, context["id"])
    return web.Response(text=text, headers={"X-Content-Type-Options": "nosniff"})


def _page_wanted(context: RequestContext) -> tuple[Filter, Paging]:
    wanted = context.filter(of_runs=True)
    wanted.undone, wanted.open = context.switch("undone"), context.switch("open")
    if wanted.open and (wanted.states or wanted.undone or (wanted.since, wanted.until) != (None, None)):
        raise Invalid("open: state, since, until and undone are for runs that have ended; leave them out", "open")
    return wanted, paging.wanted(context, tuple[int, str] if wanted.open else tuple[int, int, int])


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
