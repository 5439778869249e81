"""meerkatctl alert."""

from typing import Annotated

import typer

from meerkatctl.cli.framework import declared_flags, inputs
from meerkatctl.cli.framework.declared_flags import with_flags_of
from meerkatctl.cli.framework.declaring import ExitCode, WrongUsage, Yes, command, confirm, noun
from meerkatctl.cli.framework.inputs import Limit, Note
from meerkatctl.cli.output.printing import (
    Format,
    Output,
    on_terminal,
    print_answer,
    print_fields,
    print_json,
    print_lines,
    print_list,
    print_result,
    say,
    warn,
)
from meerkatctl.cli.output.surprises import warn_of_unknown_routes
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Affected, Alert, AlertView, Client, Conflict, Incident
from meerkatctl.core.alerting.alerts import read_alert
from meerkatctl.core.routing.credentials import hidden
from meerkatctl.core.values import decoding
from meerkatctl.core.values.comparing import differing
from meerkatctl.core.values.text import counted
from meerkatctl.display import fields, wording
from meerkatctl.display.columns import Column

app, verbs = noun("alert", "Be told when schedules fail or fall silent, and when that is over.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The alert's name.")]
OneOrAll = Annotated[str | None, typer.Argument(metavar="[NAME]", help="One alert. Default: all.")]
OnRoute = Annotated[str | None, typer.Option(metavar="ID", help="Only about this route or target.")]


@with_flags_of(Alert)
class AlertFlags:
    pass


@command(
    verbs,
    "add",
    """
    meerkatctl alert add oncall --url-secret slack
    meerkatctl alert add billing --route pager --path /page --match-meta team=billing --on undone,silent --after 2
    """,
)
def add(
    client: Client,
    name: Name,
    flags: AlertFlags,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace an alert that has this name and differs.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Add an alert. Its channel is an Apprise URL that is kept as a secret, or a route."""
    given = declared_flags.given(flags, Alert)
    if ("urlSecret" in given) == ("routeId" in given):
        raise WrongUsage("an alert needs one channel: --url-secret NAME, or else --route ID")
    alert = read_alert(name, decoding.as_fields(given))
    old = next((each for each in client.alerts() if each.name == name), None)
    if old and differing(old, alert) and not replace:
        raise Conflict(f"the alert {name} exists, and differs; add --replace")
    written = client.put_alert(alert)
    print_result(
        written.shown(),
        output,
        [name],
        f"{'replaced' if old else 'added'} alert {name}; try it with: meerkatctl alert test {name}",
    )
    _say_matches(name, written.matches)
    warn(*client.alert_warnings(name))
    if alert.match and alert.match.route:
        warn_of_unknown_routes(client, [alert.match.route])


@command(verbs, "list", "meerkatctl alert list")
def list_alerts(client: Client, output: Output = Format.TABLE) -> None:
    """List the alerts."""
    alerts = client.alerts()
    if output is Format.JSON:
        print_json([alert.shown() for alert in alerts])
        return

    def cells(alert: AlertView) -> list[str]:
        channel = (
            f"secret {alert.url_secret}" if alert.url_secret else f"route {alert.route_id} {hidden(alert).path or '/'}"
        )
        match = dict(fields.lines(alert, Alert, (), str)).get("match", "all")
        return [alert.name, ",".join(alert.on), match, channel, str(alert.matches)]

    columns = [Column("NAME"), Column("ON", 1), Column("MATCH", 3), Column("CHANNEL", 2), Column("SCHEDULES")]
    print_list(
        alerts,
        output,
        columns,
        cells,
        "no alerts yet; see meerkatctl alert add --help",
        identify=lambda alert: alert.name,
    )
    for alert in alerts:
        if not alert.matches:
            _say_matches(alert.name, 0)


@command(verbs, "show", "meerkatctl alert show oncall")
def show(client: Client, name: Name, output: Output = Format.TABLE) -> None:
    """Show one alert."""
    alert = client.alert(name)
    if output is Format.JSON:
        print_json(alert.shown())
    else:
        print_fields([*fields.lines(alert, Alert, (), str), ("watches", counted(alert.matches, "schedule"))])


@command(verbs, "test", "meerkatctl alert test oncall")
def test(client: Client, name: Name, output: Output = Format.TABLE) -> None:
    """Send a message now, and print what answered. Exits 1 if it was not delivered."""
    receipt = client.test_alert(name)
    print_answer(receipt, output, f"{'delivered' if receipt.delivered else 'not delivered'}: {receipt.detail}")
    _say_matches(name, receipt.matches or 0)
    if not receipt.delivered:
        raise typer.Exit(ExitCode.REFUSED)


@command(verbs, "remove", "meerkatctl alert remove oncall")
def remove(client: Client, name: Name, yes: Yes = False) -> None:
    """Remove an alert. Its open incidents are resolved as unwatched."""
    confirm(f"Remove the alert {client.alert(name).name}?", yes)
    client.delete_alert(name)
    say(f"removed alert {name}")


@command(verbs, "incidents", "meerkatctl alert incidents --all\nmeerkatctl alert incidents inc_6yq2kc3vjw4mnd5e")
def incidents(
    client: Client,
    incident_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one, and its schedules.")] = None,
    with_resolved: Annotated[bool, typer.Option("--all", help="The resolved ones too.")] = False,
    limit: Limit = 100,
    output: Output = Format.TABLE,
) -> None:
    """List the open incidents, newest first, or show one."""
    times = Times(client.context.timezone)
    if incident_id is not None:
        _print_incident(client, client.incident(incident_id), times, limit, output)
        return

    def cells(it: Incident) -> list[str]:
        state = wording.incident_state(it) if on_terminal() else it.state
        return [it.id, it.alert, it.kind, state, times.brief(it.since), it.text]

    columns = [
        Column("ID"),
        Column("ALERT", is_name=True),
        Column("KIND"),
        Column("STATE"),
        Column("SINCE"),
        Column("TEXT", 2, overflows=True),
    ]
    found = client.incidents(with_resolved=with_resolved, limit=limit)
    print_list(found, output, columns, cells, "no incidents" if with_resolved else "no open incidents")


@command(verbs, "ack", "meerkatctl alert ack inc_6yq2kc3vjw4mnd5e")
def acknowledge(
    client: Client,
    incident_id: Annotated[str, typer.Argument(metavar="INCIDENT", help="An id from meerkatctl alert incidents.")],
    output: Output = Format.TABLE,
) -> None:
    """Acknowledge an incident. Its reminders end, until something new happens in it."""
    it = client.acknowledge(incident_id)
    print_result(it, output, [it.id], f"acknowledged {it.id}; you will still hear of anything new, and of its end")


@command(
    verbs,
    "mute",
    """
    meerkatctl alert mute --for 2h --route billing --note 'ledger migration'
    meerkatctl alert mute oncall --until 'tomorrow 07:00'
    """,
)
def mute(
    client: Client,
    name: OneOrAll = None,
    length: Annotated[str | None, typer.Option("--for", metavar="DURATION", help="For this long, up to 30d.")] = None,
    until: Annotated[str | None, typer.Option(metavar="MOMENT", help="Or until this moment.")] = None,
    route: OnRoute = None,
    note: Note = None,
    output: Output = Format.TABLE,
) -> None:
    """Keep alerts from paging for a while. What is still wrong afterwards is told then."""
    if not (end := inputs.end(length, until, client.context.timezone)):
        raise WrongUsage("a mute needs an end: --for DURATION, or else --until MOMENT")
    muted = client.mute(end, alert=name, route=route, note=note)
    print_result(muted, output, (), f"muted {wording.mute(muted, Times(client.context.timezone).full)}")


@command(verbs, "unmute", "meerkatctl alert unmute\nmeerkatctl alert unmute --route billing")
def unmute(client: Client, name: OneOrAll = None, route: OnRoute = None, output: Output = Format.TABLE) -> None:
    """End the mutes that name this alert and this route, or all of them."""
    ended, times = client.unmute(alert=name, route=route), Times(client.context.timezone)
    print_result(ended, output, (), f"ended {counted(len(ended), 'mute')}")
    for left in client.status().mutes:
        say(f"  still muted: {wording.mute(left, times.full)}")


def _say_matches(name: str, count: int) -> None:
    if count:
        say(f"it watches {counted(count, 'schedule')}")
    else:
        warn(f"the alert {name} matches no schedule; compare its match with meerkatctl schedule list")


def _print_incident(client: Client, it: Incident, times: Times, limit: int | None, output: Format) -> None:
    """Its ids are those of its schedules, to pass to another command."""
    if output is Format.JSON:
        print_json(it)
        return
    if output is Format.TABLE:
        print_fields(
            [
                ("id", it.id),
                ("alert", it.alert),
                ("kind", it.kind),
                ("route", it.route),
                ("state", it.state),
                ("reason", it.reason),
                ("acknowledged by", it.acknowledged_by),
                ("since", times.full(it.since)),
                ("ended", times.full(it.resolved_at)),
                ("text", it.text),
            ]
        )
        print_lines([""])

    def cells(member: Affected) -> list[str]:
        return [member.id, member.name, member.detail]

    members = client.incident_schedules(it.id, limit=limit)
    columns = [Column("SCHEDULE"), Column("NAME", is_name=True), Column("WHY", 1, overflows=True)]
    print_list(members, output, columns, cells, "it names no schedule")
    if len(members) == limit and it.count > len(members):
        say(f"these are the first {limit:,} of {it.count:,}; raise --limit for more")
