"""meerkatctl role."""

from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import Yes, command, confirm, noun
from meerkatctl.cli.output.printing import Format, Output, print_list, print_result, say
from meerkatctl.client import Client, Role
from meerkatctl.core.access.roles import effective
from meerkatctl.display.columns import Column

app, verbs = noun("role", "Say which roles imply others.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The role.")]


@command(verbs, "add", "meerkatctl role add admin --implies fetch,purge")
def add(
    client: Client,
    name: Name,
    implies: Annotated[list[str] | None, typer.Option(metavar="ROLE", help="A role that it grants. Repeats.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Add a role to the catalogue, or replace what it implies."""
    role = client.put_role(Role(name=name, implies=inputs.names(implies)))
    print_result(role, output, [name], f"role {name} implies {', '.join(role.implies) or 'nothing'}")


@command(verbs, "list", "meerkatctl role list")
def list_roles(client: Client, output: Output = Format.TABLE) -> None:
    """List the catalogue, with all that each role grants."""
    catalogue = {role.name: role for role in client.roles()}
    print_list(
        list(catalogue.values()),
        output,
        [Column("NAME"), Column("IMPLIES", 2), Column("GRANTS", 1)],
        lambda role: [role.name, ",".join(role.implies), ",".join(sorted(effective([role.name], catalogue)))],
        "the catalogue is empty; a role needs an entry only to imply others",
        identify=lambda role: role.name,
    )


@command(verbs, "delete", "meerkatctl role delete admin")
def delete(client: Client, name: Name, yes: Yes = False) -> None:
    """Take a role out of the catalogue. Schedules keep it, without what it implied."""
    confirm(f"Delete role {name}?", yes)
    client.delete_role(name)
    say(f"deleted role {name}")
