"""meerkatctl dashboard."""

import sys

import typer

from meerkatctl.cli.framework.declaring import WrongUsage, command, group
from meerkatctl.cli.framework.inputs import FilterFlags
from meerkatctl.cli.output.printing import on_terminal
from meerkatctl.client import Client

app = group()


@command(app, "dashboard", "meerkatctl dashboard\nmeerkatctl dashboard --context prod --route orders")
def dashboard(client: Client, filters: FilterFlags) -> None:
    """Watch schedules and act on them, in the terminal. Press ? there for the keys."""
    if not (on_terminal() and sys.stdin.isatty()):
        raise WrongUsage("the dashboard needs a terminal; in a pipe, use schedule list or runs --follow")
    from meerkat_tui import Dashboard

    shown = Dashboard(client.context, client.context_name, filters.filters())
    shown.run()
    raise typer.Exit(shown.return_code or 0)
