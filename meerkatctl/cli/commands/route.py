"""meerkatctl route."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from meerkatctl.cli.framework import inputs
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
from meerkatctl.core.values.text import check_choice, quoted, suggestion
from meerkatctl.system.files import read_text

app, verbs = noun("route", "Say where calls go, and who may make them.")

RouteId = Annotated[str, typer.Argument(metavar="ID", help="The name that schedules use for it.")]
Many = list[str] | None


@dataclass
class RouteFlags:
    upstream: Annotated[str | None, typer.Option(metavar="URL", help="The service, with an optional base path.")] = None
    path: Annotated[Many, typer.Option(metavar="PATTERN", help="Take only such paths, as /jobs/**. Repeats.")] = None
    method: Annotated[Many, typer.Option(metavar="VERB", help="Take only these methods. Repeats.")] = None
    role: Annotated[Many, typer.Option(metavar="NAME", help="A call must hold one of these. Repeats.")] = None
    tenant: Annotated[Many, typer.Option(metavar="ID", help="Only these organisations. Repeats.")] = None
    endpoint: Annotated[
        Many, typer.Option(metavar="'[VERB] PATTERN=ROLES'", help="A further rule for some paths. Repeats, in order.")
    ] = None
    strip_prefix: Annotated[str | None, typer.Option(metavar="PATH", help="Cut this from each path's start.")] = None
    header: Annotated[
        Many, typer.Option("--header", "--set-header", "-H", metavar="'Name: value'", help="Set a header. Repeats.")
    ] = None
    host: Annotated[str | None, typer.Option(metavar="NAME", help="The Host header.")] = None
    identity: Annotated[str | None, typer.Option(metavar="MODE", help="headers (default), remote-user, jwt, none.")] = (
        None
    )
    timeout: Annotated[str | None, typer.Option(metavar="DURATION", help="Answer 504 after this long.")] = None
    max_concurrent: Annotated[int | None, typer.Option(metavar="N", help="Calls at once a node. Default 64.")] = None
    ca: Annotated[Path | None, typer.Option(metavar="FILE", help="A private authority's PEM certificate.")] = None

    def over(self, route: Route) -> Route:
        given: dict[str, Any] = {
            "upstream": self.upstream,
            "paths": self.path,
            "methods": self.method and inputs.names(self.method),
            "roles": self.role and inputs.names(self.role),
            "tenants": self.tenant and inputs.names(self.tenant),
            "endpoints": self.endpoint and [_endpoint(text) for text in self.endpoint],
            "strip_prefix": self.strip_prefix,
            "set_headers": self.header and dict(inputs.pairs("--header", self.header, ":")),
            "host": self.host,
            "identity": self.identity,
            "timeout": self.timeout and inputs.iso_duration("--timeout", self.timeout),
            "max_concurrent": self.max_concurrent,
            "ca": self.ca and read_text(self.ca),
        }
        return msgspec.structs.replace(route, **{name: value for name, value in given.items() if value is not None})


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
    if flags.upstream is None:
        raise WrongUsage("a route needs --upstream URL")
    route = flags.over(Route(id=route_id, upstream=flags.upstream))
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
        if name not in known and ":" not in name:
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
