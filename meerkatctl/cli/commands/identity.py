"""meerkatctl identity, mob and session."""

from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import Force, Yes, command, confirm, group, noun
from meerkatctl.cli.output.printing import Format, Output, print_answer, print_list, say
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Conflict, Identity, NotFound
from meerkatctl.core.values.text import quoted
from meerkatctl.display.columns import Column

app, identities = noun("identity", "Mint the names that listening processes attach as.")
mobs = group("Keep groups of identities.")
sessions = group("See who is attached.")
app.add_typer(mobs, name="mob")
app.add_typer(sessions, name="session")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What schedules call it.")]
Mobs = Annotated[list[str] | None, typer.Option("--mob", metavar="NAME", help="Make it a member. Repeats.")]
Roles = Annotated[
    list[str] | None, typer.Option("--role", metavar="NAME", help="A run must hold one of these. Repeats.")
]


@command(identities, "create", "meerkatctl identity create reports --mob ops --role reporter")
def create(client: Client, name: Name, mob: Mobs = None, role: Roles = None, output: Output = Format.TABLE) -> None:
    """Create an identity, and print its token this once."""
    if any(each.name == name for each in client.identities()):
        raise Conflict(
            f"the identity {name} exists; use identity update, or token create --identity {name} for a new token"
        )
    identity = client.put_identity(Identity(name=name, mobs=inputs.names(mob), roles=inputs.names(role)))
    print_answer(identity, output, identity.token or "")
    address = client.status().internal_url
    say(f"created {name}; attach with: MEERKAT_URL={address} MEERKAT_TOKEN=... meerkatctl listen -- COMMAND")


@command(identities, "update", "meerkatctl identity update reports --mob ops --mob night")
def update(client: Client, name: Name, mob: Mobs = None, role: Roles = None) -> None:
    """Replace an identity's mobs or its roles. An empty value clears them."""
    identity = next((each for each in client.identities() if each.name == name), None)
    if identity is None:
        raise NotFound(f"there is no identity {quoted(name)}; see meerkatctl identity list")
    identity.mobs = inputs.names(mob) if mob else identity.mobs
    identity.roles = inputs.names(role) if role else identity.roles
    client.put_identity(identity)
    say(f"updated {name}")


@command(identities, "list", "meerkatctl identity list")
def list_identities(client: Client, output: Output = Format.TABLE) -> None:
    """List the identities."""
    holders = {each.identity: each.id for each in reversed(client.sessions()) if each.state == "attached"}
    print_list(
        client.identities(),
        output,
        [Column("NAME"), Column("MOBS", 2), Column("ROLES", 1), Column("HELD BY", 3)],
        lambda it: [it.name, ",".join(it.mobs), ",".join(it.roles), holders.get(it.name, "")],
        "no identities yet; see meerkatctl identity create --help",
        identify=lambda identity: identity.name,
    )


@command(identities, "delete", "meerkatctl identity delete reports")
def delete(client: Client, name: Name, force: Force = False, yes: Yes = False) -> None:
    """Delete an identity, revoke its tokens and end its sessions."""
    confirm(f"Delete identity {name}?", yes)
    client.delete_identity(name, force=force)
    say(f"deleted identity {name}")


@command(mobs, "create", "meerkatctl mob create ops")
def create_mob(client: Client, name: Name) -> None:
    """Create a mob that has no member yet, as for helpers."""
    say(f"created mob {client.put_mob(name).name}")


@command(mobs, "list", "meerkatctl mob list")
def list_mobs(client: Client, output: Output = Format.TABLE) -> None:
    """List the mobs and their members."""
    columns = [Column("NAME"), Column("MEMBERS", 1)]
    print_list(
        client.mobs(),
        output,
        columns,
        lambda it: [it.name, ",".join(it.members)],
        "no mobs yet",
        identify=lambda it: it.name,
    )


@command(mobs, "delete", "meerkatctl mob delete ops")
def delete_mob(client: Client, name: Name, force: Force = False, yes: Yes = False) -> None:
    """Delete a mob. Its members stay as identities."""
    confirm(f"Delete mob {name}?", yes)
    client.delete_mob(name, force=force)
    say(f"deleted mob {name}")


@command(sessions, "list", "meerkatctl session list")
def list_sessions(client: Client, output: Output = Format.TABLE) -> None:
    """List the sessions that are attached or can be resumed, newest first."""
    times = Times(client.context.timezone)
    print_list(
        client.sessions(),
        output,
        [Column("ID"), Column("STATE"), Column("NODE", 2), Column("FLOWS", 1), Column("RUNS"), Column("SINCE")],
        lambda it: [it.id, it.state, it.node or "", ",".join(it.flows), str(it.open_runs), times.brief(it.seen_at)],
        "no sessions; see meerkatctl listen --help",
    )


@command(sessions, "end", "meerkatctl session end ses_6yq2kc3vjw4mnd5e_reports")
def end_session(client: Client, session: Annotated[str, typer.Argument(metavar="ID")], yes: Yes = False) -> None:
    """End a session for good. Its process exits, and it cannot be resumed."""
    confirm(f"End session {session}?", yes)
    client.end_session(session)
    say(f"ended {session}")
