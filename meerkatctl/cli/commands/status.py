"""meerkatctl status, audit and retention."""

from typing import Annotated

import typer

from meerkatctl.cli.framework.declaring import command, group
from meerkatctl.cli.framework.inputs import Limit
from meerkatctl.cli.output.printing import Column, Format, Output, print_fields, print_json, print_lines, print_list
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client
from meerkatctl.core.configuration import Retention, read_days
from meerkatctl.core.values.text import counted, quoted
from meerkatctl.core.wire import NodeView
from meerkatctl.display import wording

app = group()


@command(app, "status", "meerkatctl status")
def status(client: Client, output: Output = Format.TABLE) -> None:
    """Show the counts, the nodes, and anything that needs attention."""
    found, times = client.status(), Times(client.context.timezone)
    if output is Format.JSON:
        print_json(found)
        return
    undone = f"{counted(found.undone, 'turn')} in the last 24 hours; see meerkatctl runs --undone"
    print_fields(
        [
            ("context", client.context_name),
            ("daemon", f"meerkatctl {found.version} on {found.database}"),
            ("internal plane", found.internal_url),
            ("schedules", ", ".join(f"{count:,} {state}" for state, count in wording.counts(found).items())),
            ("failing on", ", ".join(f"{route} ({count:,})" for route, count in found.failing_by_route.items())),
            ("attached", ", ".join(found.attached)),
            ("overdue", counted(found.overdue, "turn")),
            ("undone", undone if found.undone else ""),
            *(
                ("route", f"{route}: {wording.hold(hold, times.now, times.full)}")
                for route, hold in found.holds.items()
            ),
            *(("node", f"{node.name}: {_node(node, times)}") for node in found.nodes),
            *(("set aside", f"{row.id} {quoted(row.name)}: {row.error}") for row in found.faulty),
        ]
    )


@command(app, "audit", "meerkatctl audit -n 20")
def audit(client: Client, limit: Limit = 100, output: Output = Format.TABLE) -> None:
    """List who changed what, newest first."""
    times = Times(client.context.timezone)
    print_list(
        client.audit(limit=limit),
        output,
        [Column("WHEN"), Column("ACTOR", 1), Column("ACTION"), Column("TARGET"), Column("DETAIL", 2)],
        lambda entry: [times.brief(entry.at), entry.actor, entry.action, entry.target, entry.detail],
        lambda entry: entry.target,
        "nothing has been changed yet",
    )


@command(app, "retention", "meerkatctl retention\nmeerkatctl retention 90")
def retention(
    client: Client,
    days: Annotated[str | None, typer.Argument(metavar="[DAYS]", help="From 1 to 3650.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show or set how long history and finished single dates are kept."""
    if days is not None:
        client.set_retention_days(read_days(days))
    kept = client.retention_days()
    if output is Format.JSON:
        print_json(Retention(retention_days=kept))
    else:
        print_lines([counted(kept, "day")])


def _node(node: NodeView, times: Times) -> str:
    facts = f"{wording.node(node)}, version {node.version or '0.1.0'}, seen {times.brief(node.seen_at)}"
    return f"{facts}: {node.trouble}" if node.trouble else facts
