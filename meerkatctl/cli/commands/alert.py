"""meerkatctl alert."""

from typing import Annotated

import typer

from meerkatctl.cli.framework import declared_flags
from meerkatctl.cli.framework.declared_flags import with_flags_of
from meerkatctl.cli.framework.declaring import ExitCode, WrongUsage, Yes, command, confirm, noun
from meerkatctl.cli.framework.inputs import Limit
from meerkatctl.cli.output.printing import (
    Format,
    Output,
    print_fields,
    print_json,
    print_lines,
    print_list,
    print_result,
    say,
)
from meerkatctl.cli.output.surprises import warn_of_unknown_routes
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Alert, Client, Conflict, Incident
from meerkatctl.core.alerting.alerts import read_alert
from meerkatctl.core.routing.credentials import hidden
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.values import decoding
from meerkatctl.core.values.comparing import differing
from meerkatctl.display import fields
from meerkatctl.display.columns import Column

app, verbs = noun("alert", "Be told when schedules fail or fall silent, and when that is over.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The alert's name.")]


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
    alert = read_alert(name, decoding.fields_of(json_body(given)))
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
    for warning in client.alert_warnings(name):
        say(f"warning: {warning}")
    if alert.match and alert.match.route:
        warn_of_unknown_routes(client, [alert.match.route])


@command(verbs, "list", "meerkatctl alert list")
def list_alerts(client: Client, output: Output = Format.TABLE) -> None:
    """List the alerts."""
    alerts = client.alerts()
    if output is Format.JSON:
        print_json([alert.shown() for alert in alerts])
        return

    def cells(alert: Alert) -> list[str]:
        channel = (
            f"secret {alert.url_secret}" if alert.url_secret else f"route {alert.route_id} {hidden(alert).path or '/'}"
        )
        return [alert.name, ",".join(alert.on), dict(fields.lines(alert, Alert, (), str)).get("match", "all"), channel]

    columns = [Column("NAME"), Column("ON"), Column("MATCH", 1), Column("CHANNEL", 2)]
    print_list(
        alerts, output, columns, cells, lambda alert: alert.name, "no alerts yet; see meerkatctl alert add --help"
    )


@command(verbs, "show", "meerkatctl alert show oncall")
def show(client: Client, name: Name, output: Output = Format.TABLE) -> None:
    """Show one alert."""
    alert = client.alert(name)
    if output is Format.JSON:
        print_json(alert.shown())
    else:
        print_fields(fields.lines(alert, Alert, (), str))


@command(verbs, "test", "meerkatctl alert test oncall")
def test(client: Client, name: Name, output: Output = Format.TABLE) -> None:
    """Send a message now, and print what answered. Exits 1 if it was not delivered."""
    receipt = client.test_alert(name)
    if output is Format.JSON:
        print_json(receipt)
    else:
        print_lines([f"{'delivered' if receipt.delivered else 'not delivered'}: {receipt.detail}"])
    if not receipt.delivered:
        raise typer.Exit(ExitCode.REFUSED)


@command(verbs, "remove", "meerkatctl alert remove oncall")
def remove(client: Client, name: Name, yes: Yes = False) -> None:
    """Remove an alert. Its open incidents end untold."""
    confirm(f"Remove the alert {client.alert(name).name}?", yes)
    client.delete_alert(name)
    say(f"removed alert {name}")


@command(verbs, "incidents", "meerkatctl alert incidents --all")
def incidents(
    client: Client,
    with_resolved: Annotated[bool, typer.Option("--all", help="The resolved ones too.")] = False,
    limit: Limit = 100,
    output: Output = Format.TABLE,
) -> None:
    """List the open incidents, newest first."""
    times = Times(client.context.timezone)

    def cells(it: Incident) -> list[str]:
        return [it.id, it.alert, it.kind, it.state, times.brief(it.since), it.text]

    columns = [
        Column("ID", 1),
        Column("ALERT"),
        Column("KIND"),
        Column("STATE"),
        Column("SINCE"),
        Column("TEXT", 2, overflows=True),
    ]
    found = client.incidents(with_resolved=with_resolved, limit=limit)
    print_list(
        found, output, columns, cells, lambda it: it.id, "no incidents" if with_resolved else "no open incidents"
    )
