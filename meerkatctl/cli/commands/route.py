"""meerkatctl route."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from meerkatctl.cli.framework import declared_flags, inputs
from meerkatctl.cli.framework.declared_flags import with_flags_of
from meerkatctl.cli.framework.declaring import Force, WrongUsage, Yes, command, confirm, noun
from meerkatctl.cli.output.printing import (
    Column,
    Format,
    Output,
    print_fields,
    print_json,
    print_list,
    print_result,
    say,
)
from meerkatctl.client import Client, Conflict, EndpointRule, Route
from meerkatctl.core.errors import about
from meerkatctl.core.targets.destinations import is_route
from meerkatctl.core.values.text import check_choice, quoted, suggestion
from meerkatctl.system.files import read_text

app, verbs = noun("route", "Say where calls go, and who may make them.")

RouteId = Annotated[str, typer.Argument(metavar="ID", help="The name that schedules use for it.")]
Many = list[str] | None


@with_flags_of(Route)
class RouteFlags:
    endpoint: Annotated[
        Many, typer.Option(metavar="'[VERB] PATTERN=ROLES'", help="A further rule for some paths. Repeats, in order.")
    ] = None
    ca: Annotated[Path | None, typer.Option(metavar="FILE", help="A private authority's PEM certificate.")] = None

    def over(self, route: Route) -> Route:
        given = {field.name: value for field, value in declared_flags.given(self, Route).items()}
        if self.endpoint:
            given["endpoints"] = [_endpoint(text) for text in self.endpoint]
        if self.ca:
            given["ca"] = read_text(self.ca)
        return msgspec.structs.replace(route, **given)


@command(
    verbs,
    "add",
    """
    meerkatctl route add orders --upstream http://127.0.0.1:8000
    meerkatctl route add billing --upstream https://billing.internal --identity jwt --role biller \\
        --endpoint 'POST /admin/**=purge' -H 'X-Key: ${billing-key}'
    """,
)
def add(
    client: Client,
    route_id: RouteId,
    flags: RouteFlags,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a route that has this id and differs.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Add a route."""
    route = flags.over(Route(id=route_id, upstream=""))
    if not route.upstream:
        raise WrongUsage("a route needs --upstream URL")
    old = next((each for each in client.routes() if each.id == route_id), None)
    if old and not replace and old != route:
        raise Conflict(f"route {route_id} exists, to {old.upstream}; change it with route update, or add --replace")
    _write(client, route, "replaced" if old else "added", output)


@command(verbs, "update", "meerkatctl route update orders --max-concurrent 8 --unset timeout")
def update(
    client: Client,
    route_id: RouteId,
    flags: RouteFlags,
    unset: Annotated[Many, typer.Option(metavar="FIELD", help="Remove a field, named as in route show.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Change only the fields given. A flag that repeats replaces its whole list."""
    fields = msgspec.to_builtins(client.route(route_id))
    with about("--unset"):
        for name in inputs.names(unset):
            fields.pop(check_choice(name, Route.__struct_encode_fields__[2:]), None)
    _write(client, flags.over(msgspec.convert(fields, Route)), "updated", output)


@command(verbs, "list", "meerkatctl route list")
def list_routes(client: Client, output: Output = Format.TABLE) -> None:
    """List the routes."""
    print_list(
        [route.shown() for route in client.routes()],
        output,
        [Column("ID"), Column("UPSTREAM", 2), Column("IDENTITY"), Column("ROLES", 1), Column("AT ONCE")],
        lambda it: [it["id"], it["upstream"], it["identity"], ",".join(it["roles"]), str(it["maxConcurrent"])],
        lambda route: route["id"],
        "no routes yet; see meerkatctl route add --help",
    )


@command(verbs, "show", "meerkatctl route show orders")
def show(client: Client, route_id: RouteId, output: Output = Format.TABLE) -> None:
    """Show one route."""
    route = client.route(route_id)
    if output is Format.JSON:
        print_json(route.shown())
        return
    fields = route.shown() | {
        "endpoints": [f"{rule.method} {rule.path}={','.join(rule.roles)}" for rule in route.endpoints],
        "setHeaders": [f"{name}: {value}" for name, value in route.set_headers.items()],
        "ca": route.ca and "a private authority",
    }
    print_fields((name, "; ".join(value) if isinstance(value, list) else value) for name, value in fields.items())


@command(verbs, "delete", "meerkatctl route delete orders")
def delete(
    client: Client,
    route_id: RouteId,
    force: Force = False,
    yes: Yes = False,
) -> None:
    """Delete a route."""
    confirm(f"Delete route {client.route(route_id).id}?", yes)
    client.delete_route(route_id, force=force)
    say(f"deleted route {route_id}")


def warn_of_unknown_routes(client: Client, names: list[str]) -> None:
    known = [route.id for route in client.routes()] if names else []
    for name in names:
        if name not in known and is_route(name):
            say(
                f"warning: there is no route {quoted(name)} yet; {suggestion(name, known, 'see meerkatctl route list')}"
            )


def _write(client: Client, route: Route, verb: str, output: Format) -> None:
    written = client.put_route(route)
    print_result(written.shown(), output, [written.id], f"{verb} route {written.id}, to {written.upstream}")
    for unknown in sorted(set(route.tenants) - {tenant.id for tenant in client.tenants()}):
        say(f"warning: there is no organisation {quoted(unknown)} yet; see meerkatctl tenant list")


def _endpoint(text: str) -> EndpointRule:
    target, has_roles, roles = text.rpartition("=")
    if not has_roles or not target.strip():
        raise WrongUsage(f"--endpoint {quoted(text)} names no roles; write 'POST /admin/**=purge,admin'")
    method, _, path = ("* " + target if target.startswith("/") else target).partition(" ")
    return EndpointRule(method=method, path=path.strip(), roles=inputs.names([roles]))
