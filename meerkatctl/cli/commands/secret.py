"""meerkatctl secret."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import Force, WrongUsage, Yes, command, confirm, noun
from meerkatctl.cli.output.printing import Format, Output, print_list, print_result, say
from meerkatctl.cli.output.surprises import warn_of_unknown_routes
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client
from meerkatctl.display.columns import Column
from meerkatctl.system.files import read_text

app, verbs = noun("secret", "Keep the values that routes, headers and queries refer to as ${name}.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Letters, digits, _ and -.")]
Scope = Annotated[
    str | None, typer.Option("--tenant", metavar="ID", help="This organisation's, not the application's.")
]


@command(verbs, "set", "meerkatctl secret set billing-key --route billing\npass show key | meerkatctl secret set key")
def set_secret(
    client: Client,
    name: Name,
    stray: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="[< FILE]")] = None,
    tenant: Scope = None,
    route: Annotated[list[str] | None, typer.Option(metavar="ID", help="Release it to these only. Repeats.")] = None,
    any_route: Annotated[bool, typer.Option("--any-route", help="Release it to every route.")] = False,
    force: Force = False,
    output: Output = Format.TABLE,
) -> None:
    """Store a secret, read from a prompt or from standard input. A new value keeps the old one's routes."""
    if stray:  # caught here, so that the error does not repeat it
        raise WrongUsage("a value is never an argument, where other users and shell history see it; pipe it in")
    inputs.at_most_one({"--route": route, "--any-route": any_route})
    if route and not inputs.names(route):
        raise WrongUsage("--route is empty; name a route, or give --any-route")
    routes = inputs.names(route) or ([] if any_route else None)
    value = typer.prompt("Value", hide_input=True, err=True) if sys.stdin.isatty() else read_text(Path("-"))
    secret = client.put_secret(name, value.rstrip("\r\n"), tenant=tenant, routes=routes, force=force)
    of_whom = f" of {tenant}" if tenant else ""
    print_result(secret, output, [name], f"stored {name}{of_whom}, for {', '.join(secret.routes) or 'every route'}")
    warn_of_unknown_routes(client, secret.routes)


@command(verbs, "list", "meerkatctl secret list")
def list_secrets(client: Client, tenant: Scope = None, output: Output = Format.TABLE) -> None:
    """List the secrets. Their values cannot be read back."""
    times = Times(client.context.timezone)
    print_list(
        client.secrets(tenant=tenant),
        output,
        [Column("NAME"), Column("ORGANISATION"), Column("ROUTES", 1), Column("SET")],
        lambda it: [it.name, it.tenant_id or "", ",".join(it.routes) or "any", times.brief(it.updated_at)],
        "no secrets yet; see meerkatctl secret set --help",
        identify=lambda secret: secret.name,
    )


@command(verbs, "delete", "meerkatctl secret delete billing-key")
def delete(client: Client, name: Name, tenant: Scope = None, force: Force = False, yes: Yes = False) -> None:
    """Delete a secret that no schedule or route uses."""
    confirm(f"Delete secret {name}?", yes)
    client.delete_secret(name, tenant=tenant, force=force)
    say(f"deleted secret {name}")
