"""meerkatctl runs."""

from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, command, group
from meerkatctl.cli.framework.inputs import FilterFlags, Limit, Since
from meerkatctl.cli.output import schedule_views
from meerkatctl.cli.output.printing import Format, Output, on_terminal, say
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Filters, RunView
from meerkatctl.client.following import Tail, with_open_runs
from meerkatctl.core.values.text import counted

app = group()

_SHOWN_BY_DEFAULT, _SHOWN_BEFORE_FOLLOWING = 100, 10


@command(
    app,
    "runs",
    """
    meerkatctl runs close
    meerkatctl runs --route orders --state failed,lost --since 12h
    meerkatctl runs --undone
    meerkatctl runs Zk3v9QbT0c1xW8yA
    meerkatctl runs --follow
    """,
)
def list_runs(
    client: Client,
    filters: FilterFlags,
    ref: Annotated[
        str | None, typer.Argument(metavar="[REF]", help="A schedule's name or id, a row's id, or a Meerkat-Job-Run.")
    ] = None,
    since: Since = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Only runs that ended by then.")] = None,
    undone: Annotated[bool, typer.Option("--undone", help="The last row of each undone turn.")] = False,
    only_open: Annotated[bool, typer.Option("--open", help="Only the runs that have not ended.")] = False,
    limit: Limit = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing runs as they end.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """List runs, newest first: the last 100, or all of them with --since.

    A table on a terminal begins with the open runs. A script gets only ended ones, unless it says --open.

    Here --state is the run's: done, failed, lost, dropped, skipped or cancelled. "retry of #3" names the row of the
    same schedule whose id ends in -3.

    With --undone, --since and --until are on when a turn was due, and not on when its run ended.
    """
    if ref is not None and (filters.route or filters.tenant):
        raise WrongUsage("name one schedule, or filter by --route and --tenant, but not both")
    if follow and (until or undone):
        raise WrongUsage(f"--follow and {'--until' if until else '--undone'} are given together; keep one")
    if only_open and (since or until or undone or follow or filters.state):
        raise WrongUsage(
            "--since, --until, --state, --undone and --follow are for ended runs; leave them or --open out"
        )
    found = None if ref is None else filters.find_schedule_or_run(client, ref)
    times = Times(client.context.timezone)
    if isinstance(found, RunView):
        _print_one(found, output, times)
        return
    schedule_id, wanted = (found.id, Filters(state=filters.filters().state)) if found else (None, filters.filters())
    if only_open:
        _print_open(client.open_runs(schedule_id, wanted, limit=limit), output, times)
        return
    tail = Tail(client, schedule_id, wanted) if follow else None
    most = limit or (None if since else _SHOWN_BEFORE_FOLLOWING if follow else _SHOWN_BY_DEFAULT)
    is_plain = output is Format.TABLE and not (follow or until or undone or wanted.state)
    still_open = client.open_runs(schedule_id, wanted, limit=most) if is_plain else []
    start, end = inputs.window(since, until, client.context.timezone)
    rows = client.runs(schedule_id, wanted, since=start, until=end, undone=undone, limit=most)
    if tail is None:
        listed = with_open_runs(still_open, rows) if on_terminal() else rows
        schedule_views.print_runs(listed, output, times, of_one_schedule=ref is not None, of_turns=undone)
        if still_open and not on_terminal():
            say(f"this leaves out {counted(len(still_open), 'open run')}; see --open")
        if limit is None and len(rows) == most:
            say(f"these are the newest {most}; see more with --limit or --since")
        return
    for row in reversed(rows):
        schedule_views.print_run_as_it_ends(row, output, times)
    shown = {row.id for row in rows}
    for row in tail.follow(lambda error: say(f"reconnecting: {error}")):
        if row.id not in shown:
            schedule_views.print_run_as_it_ends(row, output, times)


def _print_open(rows: list[RunView], output: Format, times: Times) -> None:
    if rows or output is not Format.TABLE:
        schedule_views.print_runs(rows, output, times)
    else:
        say("no run is open that matches")


def _print_one(row: RunView, output: Format, times: Times) -> None:
    if output is Format.TABLE:
        schedule_views.print_run(row, times)
    else:
        schedule_views.print_runs([row], output, times)
