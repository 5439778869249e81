"""meerkatctl token."""

from typing import Annotated, Literal

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.database_flags import DatabaseFlags
from meerkatctl.cli.framework.declaring import WrongUsage, Yes, command, confirm, noun
from meerkatctl.cli.output.printing import Format, Output, print_answer, print_list, say
from meerkatctl.cli.output.surprises import warn_of_unknown_routes
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Conflict, NotFound, Token, TokenRequest
from meerkatctl.core.values.text import quoted
from meerkatctl.display.columns import Column

app, verbs = noun("token", "Mint, list and revoke tokens.")


@command(
    verbs,
    "create",
    """
    meerkatctl token create ci --perimeter schedules --route orders --role closer --expires-in 90d
    meerkatctl token create night-shift --perimeter operator --route 'pay-*'
    meerkatctl token create payments --perimeter admin --route 'pay-*' --upstream 'http://*.payments.svc:*'
    """,
)
def create(
    client: Client,
    name: Annotated[str, typer.Argument(metavar="NAME", help="What the audit trail calls its holder.")],
    perimeter: Annotated[
        Literal["schedules", "viewer", "operator", "admin", "root"], typer.Option(help="What it opens.")
    ] = "schedules",
    role: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Bound it to these roles. Repeats.")] = None,
    route: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Bound it to these routes, as pay-api or pay-*. Repeats.")
    ] = None,
    tenant: Annotated[str | None, typer.Option(metavar="ID", help="Bound it to this organisation.")] = None,
    upstream: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Where an admin's routes may lead. A * is one label, or the port. Repeats."),
    ] = None,
    identity: Annotated[
        str | None, typer.Option(metavar="NAME", help="Make it a token of this worker's identity.")
    ] = None,
    expires_in: Annotated[str | None, typer.Option(metavar="DURATION", help="Expire after this long.")] = None,
    expires_at: Annotated[str | None, typer.Option(metavar="MOMENT", help="Expire at this moment.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Mint a token, and print it this once."""
    inputs.at_most_one({"--expires-in": expires_in, "--expires-at": expires_at})
    if output is Format.IDS:
        raise WrongUsage("-o ids would leave out the token, which is shown only once; use -o json")
    if expires_in:
        expires_at = inputs.from_now("--expires-in", expires_in)
    request = TokenRequest(
        name=name,
        perimeter="identity" if identity else perimeter,
        identity=identity,
        roles=inputs.names(role) if role else None,
        routes=inputs.names(route) if route else None,
        tenant_id=tenant,
        upstreams=upstream,
        expires_at=inputs.moment("--expires-at", expires_at, client.context.timezone),
    )
    _hand_over(client.create_token(request), output)
    if perimeter != "admin":  # which makes its own
        warn_of_unknown_routes(client, request.routes or [])


@command(verbs, "list", "meerkatctl token list")
def list_tokens(client: Client, output: Output = Format.TABLE) -> None:
    """List the tokens that have not been revoked."""
    times = Times(client.context.timezone)
    print_list(
        client.tokens(),
        output,
        [
            Column("ID"),
            Column("NAME", is_name=True),
            Column("PERIMETER"),
            Column("BOUNDS", 1),
            Column("EXPIRES"),
            Column("LAST USED"),
        ],
        lambda it: [it.id, it.name, it.perimeter, _bounds(it), *map(times.brief, (it.expires_at, it.last_used_at))],
        "no tokens yet; see meerkatctl token create --help",
    )


@command(verbs, "revoke", "meerkatctl token revoke ci")
def revoke(
    client: Client, ref: Annotated[str, typer.Argument(metavar="REF", help="Its name or id.")], yes: Yes = False
) -> None:
    """Revoke a token, with those that it minted as an admin. The schedules that it wrote stay."""
    matches = [token for token in client.tokens() if token.name == ref or (len(ref) > 4 and token.id.startswith(ref))]
    if not matches:
        raise NotFound(f"no token is named {quoted(ref)} or has such an id; see meerkatctl token list")
    if len(matches) > 1:
        raise Conflict(f"{quoted(ref)} could be {', '.join(token.id for token in matches)}; use one id")
    [token] = matches
    confirm(f"Revoke the {token.perimeter} token {quoted(token.name)}?", yes)
    client.revoke_token(token.id)
    say(f"revoked {quoted(token.name)} ({token.id})")


@command(verbs, "recover", "meerkatctl token recover --data-dir /var/lib/meerkatctl")
def recover(database: DatabaseFlags, output: Output = Format.TABLE) -> None:
    """Mint a new root token, with the database instead of a token."""
    from meerkat_daemon.runtime.maintenance import recover_root_token

    _hand_over(recover_root_token(database.settings()), output)
    say("save it with: meerkatctl context add local --console-token -")


def _hand_over(token: Token, output: Format) -> None:
    print_answer(token, output, token.token or "")
    say(f"minted the {token.perimeter} token {quoted(token.name)} ({token.id}); it is not shown again")


def _bounds(token: Token) -> str:
    bounds = {"roles": token.roles, "routes": token.routes, "tenant": [token.tenant_id] if token.tenant_id else None}
    bounds["upstreams"] = token.upstreams
    return " ".join(f"{kind}={','.join(names)}" for kind, names in bounds.items() if names is not None)
