"""meerkatctl context."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, command, noun
from meerkatctl.cli.output.printing import Format, Output, print_list, say
from meerkatctl.client.contexts import Context, Contexts
from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.values.text import check_word, quoted
from meerkatctl.display.columns import Column

app, verbs = noun("context", "Keep the addresses and tokens of several installations.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What you call the installation.")]


@command(
    verbs,
    "add",
    """
    meerkatctl context add prod --console-url https://meerkat.internal:9443 --console-token - --colour red
    meerkatctl context add local --timezone Europe/Paris
    """,
)
def add(
    name: Name,
    url: Annotated[str | None, typer.Option(metavar="ADDRESS", help="The internal plane.")] = None,
    token: Annotated[str | None, typer.Option(metavar="SECRET", help="A schedules token; - asks for it.")] = None,
    console_url: Annotated[str | None, typer.Option(metavar="ADDRESS", help="The console plane.")] = None,
    console_token: Annotated[str | None, typer.Option(metavar="SECRET", help="Its token; - asks for it.")] = None,
    ca: Annotated[Path | None, typer.Option(metavar="FILE", help="A private authority's PEM certificate.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="Show times in this zone.")] = None,
    colour: Annotated[
        Literal["red", "yellow", "green", "blue", "magenta", "cyan"] | None,
        typer.Option("--colour", "--color", help="Mark it, as for production."),
    ] = None,
) -> None:
    """Save a context, or change the given fields of one. The first one saved becomes the current one."""
    with about("NAME"):
        check_word(name, "a context's name")
    inputs.check_timezone(timezone)
    for address in filter(None, (url, console_url)):
        if not address.startswith(("http://", "https://")):
            raise WrongUsage(f"{quoted(address)} is not an address; write it like http://127.0.0.1:7070")
    given = {
        "url": url,
        "token": _secret(token, "Schedules token"),
        "console_url": console_url,
        "console_token": _secret(console_token, "Console token"),
        "ca": ca and _existing_file("--ca", ca),
        "timezone": timezone,
        "colour": colour,
    }
    with Contexts.editing() as saved:
        changes = {field: value for field, value in given.items() if value}
        context = msgspec.structs.replace(saved.contexts.get(name, Context()), **changes)
        pairs = [(bool(context.url), bool(context.token)), (bool(context.console_url), bool(context.console_token))]
        if (True, True) not in pairs or any(address != secret for address, secret in pairs):
            raise WrongUsage("give --url with --token, or --console-url with --console-token, or all four")
        saved.add(name, context)
    say(f"saved context {name}" + ("" if saved.current == name else f"; switch with: meerkatctl context use {name}"))


@command(verbs, "use", "meerkatctl context use prod")
def use(name: Name) -> None:
    """Make a context the current one."""
    with Contexts.editing() as saved:
        saved.named(name)
        saved.current = name
    say(f"using context {name}")


@command(verbs, "list", "meerkatctl context list")
def list_contexts(output: Output = Format.TABLE) -> None:
    """List the contexts, without their tokens."""
    saved = Contexts.load()

    def shown(name: str, it: Context) -> dict[str, Any]:
        held = {"url": it.url, "consoleUrl": it.console_url, "ca": it.ca, "timezone": it.timezone, "colour": it.colour}
        given = {field: value for field, value in held.items() if value is not None}
        return {"name": name, "current": name == saved.current, **given}

    print_list(
        [shown(name, context) for name, context in saved.contexts.items()],
        output,
        [Column("NAME"), Column("CURRENT"), Column("INTERNAL", 1), Column("CONSOLE", 2)],
        lambda it: [it["name"], "*" if it["current"] else "", it.get("url", ""), it.get("consoleUrl", "")],
        "no contexts yet; meerkatctl serve makes one, and so does meerkatctl context add",
        identify=lambda it: it["name"],
    )


@command(verbs, "remove", "meerkatctl context remove prod")
def remove(name: Name) -> None:
    """Forget a context. Its tokens are not revoked."""
    with Contexts.editing() as saved:
        saved.named(name)
        del saved.contexts[name]
        saved.current = None if saved.current == name else saved.current
    say(f"removed context {name}")


def _secret(value: str | None, prompt: str) -> str | None:
    if value == "-":
        value = typer.prompt(prompt, hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    return value and value.strip()


def _existing_file(flag: str, path: Path) -> str:
    if not path.is_file():
        raise Invalid(f"{flag}: there is no file {path}; check the path")
    return str(path.resolve())
