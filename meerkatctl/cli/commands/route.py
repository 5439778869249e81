"""meerkatctl route."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from meerkatctl.cli.framework import declared_flags, inputs
from meerkatctl.cli.framework.declared_flags import with_flags_of
from meerkatctl.cli.framework.declaring import Force, WrongUsage, Yes, command, confirm, noun
from meerkatctl.cli.framework.inputs import Note
from meerkatctl.cli.output.printing import Format, Output, print_fields, print_json, print_list, print_result, say, warn
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Conflict, EndpointRule, Route, json_body
from meerkatctl.core.routing import credentials, holds
from meerkatctl.core.routing.breaker import BREAKER
from meerkatctl.core.routing.retry_after import RETRY_AFTER
from meerkatctl.core.routing.routes import EXTERNAL, read_route
from meerkatctl.core.values import moments
from meerkatctl.core.values.comparing import differing
from meerkatctl.core.values.decoding import fields_of
from meerkatctl.core.values.text import quoted
from meerkatctl.display import fields, wording
from meerkatctl.display.columns import Column
from meerkatctl.system.files import read_text

app, verbs = noun("route", "Say where calls go, and who may make them.")

RouteId = Annotated[str, typer.Argument(metavar="ID", help="The name that schedules use for it.")]
Many = list[str] | None
_EXTERNAL_HELP = "For someone else's server: --identity none --on202 done --idempotency-header Idempotency-Key."
_BY_ITSELF = (BREAKER, RETRY_AFTER)  # a person's hold does not replace these
_COLUMNS = (
    Column("ID"),
    Column("UPSTREAM", 2),
    Column("IDENTITY"),
    Column("ROLES", 1),
    Column("AT ONCE"),
    Column("RATE"),
    Column("HOLD", 3, overflows=True),
)


@with_flags_of(Route)
class RouteFlags:
    endpoint: Annotated[
        Many, typer.Option(metavar="'[VERB] PATTERN=ROLES'", help="A further rule for some paths. Repeats, in order.")
    ] = None
    ca: Annotated[Path | None, typer.Option(metavar="FILE", help="A private authority's PEM certificate.")] = None

    def over(self, stored: dict[str, Any]) -> Route:
        given = declared_flags.given(self, Route)
        if "retry" in given:
            given["retry"] = stored.get("retry", {}) | given["retry"]
        if "auth" in given:
            given["auth"] = {
                kind: _merged(stored.get("auth", {}).get(kind), new) for kind, new in given["auth"].items()
            }
        if self.endpoint:
            given["endpoints"] = msgspec.to_builtins([_endpoint(text) for text in self.endpoint])
        if self.ca:
            given["ca"] = read_text(self.ca)
        return msgspec.convert(stored | given, Route)


@command(
    verbs,
    "add",
    """
    meerkatctl route add orders --upstream http://127.0.0.1:8000
    meerkatctl route add billing --upstream https://billing.internal --identity jwt --role biller \\
        --endpoint 'POST /admin/**=purge' -H 'X-Key: ${billing-key}'
    meerkatctl route add mail --upstream https://mail.example --rate 5/s --retry-within 24h --hold-after 3
    meerkatctl route add pay --upstream https://api.pay.example --external --auth-bearer '${pay-key}'
    """,
)
def add(
    client: Client,
    route_id: RouteId,
    flags: RouteFlags,
    external: Annotated[bool, typer.Option("--external", help=_EXTERNAL_HELP)] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a route that has this id and differs.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Add a route."""
    route = flags.over({"id": route_id, "upstream": ""} | (EXTERNAL if external else {}))
    if not route.upstream:
        raise WrongUsage("a route needs --upstream URL")
    old = next((each for each in client.routes() if each.id == route_id), None)
    if old and not replace and differing(old.written(), read_route(route_id, fields_of(json_body(route)))):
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
    stored = msgspec.to_builtins(client.route(route_id).written())
    for name in inputs.names(unset):
        declared_flags.unset(stored, Route, name, kept=("id", "upstream"))
    _write(client, flags.over(stored), "updated", output)


@command(verbs, "list", "meerkatctl route list")
def list_routes(client: Client, output: Output = Format.TABLE) -> None:
    """List the routes."""
    times = Times(client.context.timezone)

    def cells(shown: dict[str, Any]) -> list[str]:
        hold = wording.hold(shown["hold"], times.now, times.brief) if "hold" in shown else ""
        limits = [str(shown["maxConcurrent"]), shown.get("rate", ""), hold]
        return [shown["id"], shown["upstream"], shown["identity"], ",".join(shown["roles"]), *limits]

    if_empty = "no routes yet; see meerkatctl route add --help"
    print_list(
        [route.shown() for route in client.routes()], output, _COLUMNS, cells, if_empty, identify=lambda it: it["id"]
    )


@command(verbs, "show", "meerkatctl route show orders")
def show(client: Client, route_id: RouteId, output: Output = Format.TABLE) -> None:
    """Show one route."""
    route = client.route(route_id)
    if output is Format.JSON:
        print_json(route.shown())
        return
    route, times = credentials.hidden(route), Times(client.context.timezone)
    in_words = dict(fields.lines(route, Route, (), times.full))
    shown = route.shown() | {
        "endpoints": [f"{rule.method} {rule.path}={','.join(rule.roles)}" for rule in route.endpoints],
        "setHeaders": [f"{name}: {value}" for name, value in route.set_headers.items()],
        "setQuery": [f"{name}={value}" for name, value in route.set_query.items()],
        "ca": route.ca and "a private authority",
        "retry": in_words.get("retry"),
        "auth": in_words.get("auth"),
        "hold": route.hold and wording.hold(route.hold, times.now, times.full),
    }
    print_fields((name, "; ".join(value) if isinstance(value, list) else value) for name, value in shown.items())


@command(
    verbs,
    "hold",
    """
    meerkatctl route hold orders --note 'database upgrade'
    meerkatctl route hold orders --from 2030-01-31T02:00:00Z --for 2h
    """,
)
def hold(
    client: Client,
    route_id: RouteId,
    start: Annotated[str | None, typer.Option("--from", metavar="MOMENT", help="Book it, instead of now.")] = None,
    until: Annotated[str | None, typer.Option(metavar="MOMENT", help="Release it at this moment.")] = None,
    length: Annotated[str | None, typer.Option("--for", metavar="DURATION", help="Release it after this long.")] = None,
    note: Note = None,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Make a route's turns wait, those of later schedules too. Calls in flight are left alone.

    A route has one hold, so this replaces an earlier one.
    """
    start = inputs.moment("--from", start, client.context.timezone)
    until = inputs.end(length, until, client.context.timezone, start)
    earlier, times = client.route(route_id).hold, Times(client.context.timezone)
    is_booking = start is not None and moments.parse(start) > inputs.now()
    if is_booking and earlier and earlier.by not in _BY_ITSELF and holds.is_in_force(earlier, inputs.now()):
        confirm(f"Route {route_id} is held now, and this booking would let its calls go until then. Go on?", yes)
    route = client.hold_route(route_id, start=start, until=until, note=note)
    held = wording.hold(route.hold, Times().now, times.full) if route.hold else "no longer held"
    print_result(route.shown(), output, [route.id], f"route {route.id} is {held}")
    if earlier and earlier.by not in _BY_ITSELF:
        say(f"  replaced: {wording.hold(earlier, times.now, times.full)}")


@command(verbs, "release", "meerkatctl route release orders")
def release(client: Client, route_id: RouteId) -> None:
    """End a route's hold, also a booked one, the breaker's or a Retry-After's. The turns that waited then leave."""
    held, times = client.route(route_id).hold, Times(client.context.timezone)
    client.release_route(route_id)
    if held:
        say(f"released route {route_id}, which was {wording.hold(held, times.now, times.full)}")
    else:
        say(f"route {route_id} was not held")


@command(verbs, "delete", "meerkatctl route delete orders")
def delete(client: Client, route_id: RouteId, force: Force = False, yes: Yes = False) -> None:
    """Delete a route."""
    confirm(f"Delete route {client.route(route_id).id}?", yes)
    client.delete_route(route_id, force=force)
    say(f"deleted route {route_id}")


def _write(client: Client, route: Route, verb: str, output: Format) -> None:
    written = client.put_route(route)
    print_result(written.shown(), output, [written.id], f"{verb} route {written.id}, to {written.upstream}")
    for unknown in sorted(set(route.tenants) - {tenant.id for tenant in client.tenants()}):
        warn(f"there is no organisation {quoted(unknown)} yet; see meerkatctl tenant list")


def _merged(stored: object, given: object) -> object:
    return stored | given if isinstance(stored, dict) and isinstance(given, dict) else given


def _endpoint(text: str) -> EndpointRule:
    target, has_roles, roles = text.rpartition("=")
    if not has_roles or not target.strip():
        raise WrongUsage(f"--endpoint {quoted(text)} names no roles; write 'POST /admin/**=purge,admin'")
    method, _, path = ("* " + target if target.startswith("/") else target).partition(" ")
    return EndpointRule(method=method, path=path.strip(), roles=inputs.names([roles]))
