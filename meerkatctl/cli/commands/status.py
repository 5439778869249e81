"""meerkatctl status, audit and retention."""

from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import ExitCode, command, group
from meerkatctl.cli.framework.inputs import Limit, Since
from meerkatctl.cli.output.printing import Format, Output, print_fields, print_json, print_lines, print_list, say
from meerkatctl.cli.output.times import Times
from meerkatctl.client import AuditEntry, Backlog, Client, Incident, Status, Undelivered
from meerkatctl.core.retention import read_days
from meerkatctl.core.values.text import counted, quoted
from meerkatctl.core.wire import NodeView
from meerkatctl.display import wording
from meerkatctl.display.columns import Column

app = group()

_BACKLOGS = 10


@command(app, "status", "meerkatctl status\nmeerkatctl status --check")
def status(
    client: Client,
    check: Annotated[bool, typer.Option("--check", help="Exit 3 if anything needs attention.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Show the counts, the nodes, the backlog, and anything that needs attention."""
    found = client.status()
    if output is Format.JSON:
        print_json(found)
    else:
        _print_status(found, client.context_name, Times(client.context.timezone))
    if check and found.attention:
        raise typer.Exit(ExitCode.NEEDS_ATTENTION)


def _print_status(found: Status, context: str, times: Times) -> None:
    undone = f"{counted(found.undone, 'turn')} in the last 24 hours; see meerkatctl runs --undone"
    restored = f"from a backup, {times.full(found.restored_at)}"
    overdue = "; see meerkatctl schedule list --state overdue" if found.overdue else ""
    unknown = (
        f"{counted(found.unknown, 'turn')} that may have run before the restore; "
        "send with meerkatctl replay --unknown, or settle with meerkatctl dismiss --unknown"
    )
    print_fields(
        [
            ("context", context),
            ("daemon", f"meerkatctl {found.version} on {found.database}"),
            ("restored", restored if found.restored_at else ""),
            ("internal plane", found.internal_url),
            ("schedules", ", ".join(f"{count:,} {state}" for state, count in wording.counts(found).items())),
            ("failing on", ", ".join(f"{route} ({count:,})" for route, count in found.failing_by_route.items())),
            ("attached", ", ".join(found.attached)),
            ("overdue", counted(found.overdue, "turn") + overdue),
            *(("backlog", _backlog(each, times)) for each in found.backlog[:_BACKLOGS]),
            ("backlog", f"and on {len(found.backlog) - _BACKLOGS:,} more" if found.backlog[_BACKLOGS:] else ""),
            ("silent", f"{found.silent:,}; see meerkatctl schedule list --state silent" if found.silent else ""),
            ("alerts", found.alerts or "none is set up, so nobody is told of trouble; see meerkatctl alert add --help"),
            *(("muted", wording.mute(each, times.full)) for each in found.mutes),
            *(("incident", _incident(each)) for each in found.incidents),
            *(("not delivered", _undelivered(each, times)) for each in found.undelivered),
            ("undone", undone if found.undone else ""),
            ("unknown", unknown if found.unknown else ""),
            *(
                ("route", f"{route}: {wording.hold(hold, times.now, times.full)}")
                for route, hold in found.holds.items()
            ),
            *(("node", f"{node.name}: {_node(node, times)}") for node in found.nodes),
            *(("set aside", f"{row.id} {quoted(row.name)}: {row.error}") for row in found.faulty),
            ("needs attention", "; ".join(each.text for each in found.attention) or "nothing"),
        ]
    )


@command(app, "audit", "meerkatctl audit -n 20\nmeerkatctl audit --actor ci --action schedule.delete --since 12h")
def audit(
    client: Client,
    actor: Annotated[str | None, typer.Option(metavar="NAME", help="A token's name or id.")] = None,
    action: Annotated[
        str | None, typer.Option("--action", metavar="ACTION", help="Such as route.put, or route.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="ID", help="A schedule's id, or a route's or the like.")] = None,
    since: Since = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Only changes made by then.")] = None,
    limit: Limit = 100,
    output: Output = Format.TABLE,
) -> None:
    """List who changed what, newest first."""
    times = Times(client.context.timezone)
    start, end = inputs.window(since, until, client.context.timezone)

    def cells(entry: AuditEntry) -> list[str]:
        detail = "; ".join(filter(None, [entry.detail, *wording.changes(entry.changes, indent="")]))
        return [times.brief(entry.at), entry.actor, entry.action, entry.target, detail]

    print_list(
        client.audit(actor=actor, action=action, target=target, since=start, until=end, limit=limit),
        output,
        [Column("WHEN"), Column("ACTOR", 1), Column("ACTION"), Column("TARGET"), Column("DETAIL", 2, overflows=True)],
        cells,
        "no change matches",
        identify=lambda entry: entry.target,
    )


@command(app, "retention", "meerkatctl retention\nmeerkatctl retention 90\nmeerkatctl retention --trash 14 --audit 365")
def retention(
    client: Client,
    days: Annotated[str | None, typer.Argument(metavar="[DAYS]", help="From 1 to 3650.")] = None,
    trash: Annotated[str | None, typer.Option(metavar="DAYS", help="For deleted schedules. 0 keeps none.")] = None,
    audit: Annotated[str | None, typer.Option(metavar="DAYS", help="For the audit trail. 0 is for ever.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show or set how long history and finished single dates, the trash and the audit trail are kept."""
    if (days, trash, audit) == (None, None, None):
        kept = client.retention()
    else:
        kept = client.set_retention(
            retention_days=None if days is None else read_days(days),
            trash_days=None if trash is None else read_days(trash, least=0),
            audit_days=None if audit is None else read_days(audit, least=0),
        )
    if output is Format.JSON:
        print_json(kept)
        return
    print_lines([counted(kept.retention_days, "day")])
    audit_kept = f"for {counted(kept.audit_days, 'day')}" if kept.audit_days else "for ever"
    say(f"the trash is kept for {counted(kept.trash_days, 'day')}, and the audit trail {audit_kept}")


def _node(node: NodeView, times: Times) -> str:
    facts = f"{wording.node(node)}, version {node.version}, seen {times.brief(node.seen_at)}"
    return f"{facts}: {remark}" if (remark := node.trouble or node.notice) else facts


def _backlog(backlog: Backlog, times: Times) -> str:
    turns = ("at least " if backlog.at_least else "") + counted(backlog.turns, "turn")
    return f"{backlog.route}: {turns} owed, the oldest due {times.brief(backlog.oldest_due_at)}"


def _incident(incident: Incident) -> str:
    return f"{incident.alert}: {incident.text} ({incident.id}{wording.acknowledgement(incident)})"


def _undelivered(message: Undelivered, times: Times) -> str:
    fate = "given up" if message.given_up else "still being tried"
    return f"a message of {message.alert} from {times.brief(message.since)}, {fate}: {message.error}"
