"""meerkatctl tenant."""

import re
from typing import Annotated

import typer

from meerkatctl.cli.framework.declaring import Force, WrongUsage, Yes, command, confirm, noun
from meerkatctl.cli.output.printing import Format, Output, print_list, print_result, say
from meerkatctl.client import Client, Hours, Tenant
from meerkatctl.core.errors import about
from meerkatctl.core.timing import cron
from meerkatctl.core.values.text import quoted
from meerkatctl.display.columns import Column

app, verbs = noun("tenant", "Keep organisations and their opening hours.")

TenantId = Annotated[str, typer.Argument(metavar="ID", help="The name that schedules use for it.")]


@command(verbs, "add", "meerkatctl tenant add acme --timezone Europe/Paris --hours 'MON-FRI 08:00-18:00'")
def add(
    client: Client,
    tenant_id: TenantId,
    name: Annotated[str, typer.Option(metavar="TEXT", help="Its full name.")] = "",
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="The zone of its hours.")] = "UTC",
    hours: Annotated[
        list[str] | None, typer.Option(metavar="'DAYS FROM-TO'", help="When it is open. Repeats. Default: always.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Add an organisation, or replace it."""
    tenant = client.put_tenant(Tenant(id=tenant_id, name=name, timezone=timezone, hours=[*map(_hours, hours or ())]))
    print_result(tenant, output, [tenant.id], f"organisation {tenant.id} is open {_opening(tenant)}")


@command(verbs, "list", "meerkatctl tenant list")
def list_tenants(client: Client, output: Output = Format.TABLE) -> None:
    """List the organisations."""
    print_list(
        client.tenants(),
        output,
        [Column("ID"), Column("NAME", is_name=True), Column("OPEN", 2)],
        lambda tenant: [tenant.id, tenant.name, _opening(tenant)],
        "no organisations yet; see meerkatctl tenant add --help",
    )


@command(verbs, "delete", "meerkatctl tenant delete acme")
def delete(client: Client, tenant_id: TenantId, force: Force = False, yes: Yes = False) -> None:
    """Delete an organisation with its secrets."""
    confirm(f"Delete organisation {tenant_id}, with its secrets?", yes)
    client.delete_tenant(tenant_id, force=force)
    say(f"deleted organisation {tenant_id}")


def _opening(tenant: Tenant) -> str:
    return f"{'; '.join(map(str, tenant.hours))} ({tenant.timezone})" if tenant.hours else "always"


def _hours(text: str) -> Hours:
    match = re.fullmatch(r"\s*([A-Za-z, -]+?)\s+([0-9:]+)\s*-\s*([0-9:]+)\s*", text)
    if not match:
        raise WrongUsage(f"--hours {quoted(text)} cannot be read; write 'MON-FRI 08:00-18:00' or 'SAT,SUN 22:00-06:00'")
    with about("--hours"):
        days = cron.parse(f"* * * * {match[1].replace(' ', '')}").weekdays or ()
    return Hours(days=[cron.WEEKDAYS[day] for day in days], opens=match[2], closes=match[3])
