"""meerkatctl logs."""

from typing import Annotated

import typer

from meerkatctl.cli.framework.declaring import command, group
from meerkatctl.cli.framework.inputs import FilterFlags, RefMetadata
from meerkatctl.cli.output.printing import say
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Filters, NotFound, RunView, ScheduleView
from meerkatctl.core.schedules.state import FAILURES
from meerkatctl.core.values.text import printable_lines, quoted

app = group()


@command(
    app,
    "logs",
    """
    meerkatctl logs extract
    meerkatctl logs Zk3v9QbT0c1xW8yA
    """,
)
def logs(
    client: Client,
    ref: Annotated[
        str, typer.Argument(metavar="REF|ROW", help="A schedule's name or id, a row's id, or a Meerkat-Job-Run.")
    ],
    meta: RefMetadata = None,
) -> None:
    """Print what a listener's command wrote: the last 32 KiB of a run, or of a schedule's latest run that kept any.

    A run that did not succeed keeps its output. Under listen --keep-output a success does too.
    """
    found = FilterFlags(meta=meta).find_schedule_or_run(client, ref)
    row = found if isinstance(found, RunView) else _latest_with_output(client, found)
    text = client.run_output(row.id)
    say(f"{row.id}: {row.state}, {Times(client.context.timezone).full(row.ended_at)}")
    print(printable_lines(text), flush=True)


def _latest_with_output(client: Client, view: ScheduleView) -> RunView:
    if view.run_id:
        say(f"run {view.run_id} is open, and has its output stored only when it ends")
    for filters in (Filters(), Filters(state=",".join([*FAILURES, "cancelled"]))):  # many successes may have followed
        for row in client.runs(view.id, filters):
            if row.has_output:
                return row
    raise NotFound(
        f"no recent run of {quoted(view.name)} has kept output; a listener keeps a failure's, "
        "and with --keep-output a success's"
    )
