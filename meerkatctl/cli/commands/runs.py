"""meerkatctl runs, and replay."""

from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, command, group
from meerkatctl.cli.framework.inputs import FilterFlags, Limit
from meerkatctl.cli.output import schedule_views, waiting
from meerkatctl.cli.output.printing import Format, Output, say
from meerkatctl.cli.output.times import Times
from meerkatctl.cli.output.waiting import Wait
from meerkatctl.client import Client, RunView, ScheduleView
from meerkatctl.client.following import Tail
from meerkatctl.core.schedules.view import last_turn_went_wrong
from meerkatctl.core.values.text import counted

app = group()

Since = Annotated[str | None, typer.Option(metavar="WHEN", help="How far back: a duration such as 12h, or a moment.")]
_SHOWN_BY_DEFAULT, _SHOWN_BEFORE_FOLLOWING = 100, 10


@command(
    app,
    "runs",
    """
    meerkatctl runs close
    meerkatctl runs --route orders --state failed,lost --since 12h
    meerkatctl runs --follow
    """,
)
def list_runs(
    client: Client,
    filters: FilterFlags,
    ref: Annotated[str | None, typer.Argument(metavar="[REF]", help="One schedule's name or id.")] = None,
    since: Since = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Only runs that ended by then.")] = None,
    limit: Limit = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing runs as they end.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """List ended runs, newest first: the last 100, or all of them with --since.

    Here --state is the run's: done, failed, lost, dropped, skipped or cancelled. "retry of #3" names the row of the
    same schedule whose id ends in -3.
    """
    if ref is not None and (filters.meta or filters.route or filters.tenant):
        raise WrongUsage("name one schedule, or filter by --meta, --route and --tenant, but not both")
    if follow and until:
        raise WrongUsage("--follow and --until are given together; keep one")
    schedule_id, wanted = None if ref is None else client.find(ref).id, filters.filters()
    times = Times(client.context.timezone)
    tail = Tail(client, schedule_id, wanted) if follow else None
    most = limit or (None if since else _SHOWN_BEFORE_FOLLOWING if follow else _SHOWN_BY_DEFAULT)
    rows = client.runs(
        schedule_id,
        wanted,
        since=inputs.ago_or_moment("--since", since) if since else None,
        until=inputs.ago_or_moment("--until", until) if until else None,
        limit=most,
    )
    if tail is None:
        schedule_views.print_runs(rows, output, times, of_one_schedule=ref is not None)
        if limit is None and len(rows) == most:
            say(f"these are the newest {most}; see more with --limit or --since")
        return
    for row in reversed(rows):
        schedule_views.print_run_as_it_ends(row, output, times)
    shown = {row.id for row in rows}
    for row in tail.follow(lambda error: say(f"reconnecting: {error}")):
        if row.id not in shown:
            schedule_views.print_run_as_it_ends(row, output, times)


@command(app, "replay", "meerkatctl replay run-6yq2kc3vjw4mnd5e-7 --wait\nmeerkatctl replay --route orders --since 12h")
def replay(
    client: Client,
    filters: FilterFlags,
    row_id: Annotated[str | None, typer.Argument(metavar="[ROW_ID]", help="An id from meerkatctl runs.")] = None,
    since: Since = None,
    wait: Wait = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the rows that would be replayed.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,  # scripts add it to whatever acts in bulk
    output: Output = Format.TABLE,
) -> None:
    """Send a past turn again, with today's payload.

    With --since instead of a row, it replays each matching schedule whose latest turn failed, was lost or was dropped.
    """
    if (row_id is None) == (since is None) or (row_id is not None and filters):
        raise WrongUsage("give a ROW_ID, or else --since with any filters")
    if row_id is not None:
        rows = [client.get_run(row_id)]
        views = [client.get(rows[0].schedule_id)]
    else:
        cutoff = inputs.ago_or_moment("--since", since or "")
        listed = client.schedules(filters.filters(), hide_bodies=True)
        views = [view for view in listed if last_turn_went_wrong(view, cutoff)]
        latest = [(view, _last_result(client, view)) for view in waiting.with_progress(views, "reading history")]
        views, rows = [view for view, row in latest if row], [row for _, row in latest if row]
        say(f"found {counted(len(rows), 'schedule')} whose latest turn failed, was lost or was dropped")
    if dry_run:
        schedule_views.print_runs(rows, output, Times(client.context.timezone))
    else:
        wanted = [(view, row.id) for view, row in zip(views, rows, strict=True)]
        waiting.request_runs(client, wanted, wait, output, many=row_id is None)


def _last_result(client: Client, view: ScheduleView) -> RunView | None:
    return next((row for row in client.runs(view.id, limit=20) if row.turns is None), None)
