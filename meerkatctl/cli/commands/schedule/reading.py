"""Looking at schedules."""

from dataclasses import replace
from typing import Annotated

import typer

from meerkatctl.cli.framework.declaring import WrongUsage, command, noun
from meerkatctl.cli.framework.inputs import DeletionFlags, FilterFlags, Limit, OneSchedule
from meerkatctl.cli.output import schedule_views
from meerkatctl.cli.output.printing import Format, Output, print_json, print_lines
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, draft_of

app, verbs = noun("schedule", "Look at schedules.")  # these verbs are also loaded without the others


@command(
    verbs,
    "list",
    """
    meerkatctl schedule list --state failing
    meerkatctl schedule list --meta 'station=~^st-' -o ids
    meerkatctl schedule list --deleted --since 1h
    """,
)
def list_schedules(
    client: Client,
    filters: FilterFlags,
    deletion: DeletionFlags,
    search: Annotated[str | None, typer.Option("--search", "-q", metavar="TEXT", help="Part of a name.")] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="ORDER", help="name (default), next, last, attention, slow.")
    ] = None,
    limit: Limit = None,
    deleted: Annotated[bool, typer.Option("--deleted", help="List the trash instead.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """List schedules.

    The states are paused, running, finished, failing and waiting. --state also takes silent and overdue.
    """
    wanted = replace(filters.filters(), q=search)
    if deleted or deletion:
        if sort:
            raise WrongUsage("the trash is listed by the time of deletion; leave --sort out")
        trash = client.deleted(
            wanted,
            deleted_by=deletion.deleted_by,
            since=deletion.start(client.context.timezone),
            hide_bodies=output is not Format.JSON,
            limit=limit,
        )
        schedule_views.print_deleted(trash, output, Times(client.context.timezone))
        return
    found = client.schedules(wanted, sort=sort, limit=limit, hide_bodies=output is not Format.JSON)
    if_empty = "no schedule matches" if filters or search else "no schedules yet; see meerkatctl schedule create --help"
    schedule_views.print_schedules(found, output, Times(client.context.timezone), if_empty)


@command(verbs, "show", "meerkatctl schedule show close\nmeerkatctl schedule show close --payload > close.json")
def show(
    client: Client,
    schedule: OneSchedule,
    payload: Annotated[bool, typer.Option("--payload", help="Print the JSON that recreates it.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Show one schedule."""
    view = schedule.find(client)
    if payload or output is Format.JSON:
        print_json(draft_of(view) if payload else view)
    elif output is Format.IDS:
        print_lines([view.id])
    else:
        schedule_views.print_schedule(view, client.versions(view.id), Times(client.context.timezone))


@command(verbs, "history", "meerkatctl schedule history close")
def history(client: Client, schedule: OneSchedule, output: Output = Format.TABLE) -> None:
    """Show who changed or paused a schedule, and how. For its calls, see meerkatctl runs."""
    schedule_views.print_versions(client.versions(schedule.find(client).id), output, Times(client.context.timezone))
