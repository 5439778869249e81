"""The entry point: loads the one command that was asked for, and turns errors into a line and an exit code."""

import gc
import sys
from collections.abc import Iterable, Sequence
from copy import copy
from importlib import import_module
from typing import Annotated

import typer

from meerkatctl.cli.framework import declaring
from meerkatctl.cli.framework.declaring import ContextOption, ExitCode
from meerkatctl.cli.output.printing import on_terminal, say
from meerkatctl.core.errors import Refusal, Unreachable, problems_of
from meerkatctl.core.values.text import one_line
from meerkatctl.version import __version__

_MODULES = {
    "daemon": ("serve", "demo", "backup", "migrate-db"),
    "dashboard": ("dashboard",),
    "schedule.every_verb": ("schedule",),
    "runs": ("runs",),
    "logs": ("logs",),
    "report": ("report",),
    "replay": ("replay", "backfill", "batch"),
    "dismiss": ("dismiss",),
    "explain": ("next", "why"),
    "manifests": ("apply", "diff", "delete", "validate", "export"),
    "importing": ("import",),
    "status": ("status", "audit", "retention"),
    "alert": ("alert",),
    "route": ("route",),
    "role": ("role",),
    "tenant": ("tenant",),
    "secret": ("secret",),
    "identity": ("identity", "mob", "session"),
    "listen": ("listen",),
    "mcp": ("mcp",),
    "token": ("token",),
    "keys": ("vault", "jwt"),
    "context": ("context",),
    "completion": ("completion",),
}
_EXAMPLES = """
    meerkatctl demo
    meerkatctl serve
    meerkatctl route add orders --upstream http://127.0.0.1:8000
    meerkatctl schedule create close --route orders --path /jobs/close --every 1h
    meerkatctl runs close
"""


def build(modules: Iterable[str] = _MODULES) -> typer.Typer:
    root = declaring.group()
    root.callback(epilog=declaring.epilog(_EXAMPLES))(_root)
    for module in modules:
        root.add_typer(import_module(f"meerkatctl.cli.commands.{module}").app)
    return root


def run(arguments: Sequence[str]) -> int:
    if arguments[:1] == ["__complete"]:
        from meerkatctl.cli.framework.completer import complete

        return complete(build(), arguments[1:])
    word, verb, *_ = *(arguments[2:] if arguments[:1] == ["--context"] else arguments), "", ""
    modules = [module for module, names in _MODULES.items() if word in names]
    if word == "schedule" and verb in ("list", "show", "history"):  # scripts run these in loops
        modules = ["schedule.reading"]
    root = _with_one_verb(build(modules or _MODULES), word, verb)
    try:
        return root(arguments, prog_name="meerkatctl", standalone_mode=False) or 0
    except Refusal as refusal:
        for problem in problems_of(refusal):
            say(f"error: {problem.message}")
        return ExitCode.REFUSED
    except Unreachable as error:
        say(f"error: {error}")
        return ExitCode.UNREACHABLE
    except OSError as error:
        say(f"error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
        sys.stdout = None  # or the interpreter would try the failed write again as it exits
        return ExitCode.REFUSED
    except typer.Abort:
        say("stopped; nothing was done")
        return ExitCode.REFUSED
    except typer.TyperException as error:
        _explain_usage(error)
        return ExitCode.USAGE


def main() -> None:
    # JSON and TOML are UTF-8 in any locale. A terminal that cannot show a name must not stop the list that holds it.
    encoding = None if on_terminal() else "utf-8"
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    # Imports and bursts of calls make many objects and few cycles, so the default of 700 collects for nothing.
    gc.set_threshold(100_000)
    # httpx loads its own command line, with rich, click and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    code = run(sys.argv[1:])
    gc.freeze()  # spares the interpreter a last walk through every module as it exits
    sys.exit(code)


def _with_one_verb(app: typer.Typer, noun: str, verb: str) -> typer.Typer:
    """A copy without the noun's other verbs, since typer would prepare the flags of them all."""
    app = copy(app)
    app.registered_groups = [*map(copy, app.registered_groups)]
    for group in app.registered_groups:
        assert group.typer_instance
        group.typer_instance = verbs = _with_one_verb(group.typer_instance, noun, verb)
        if group.name == noun and (asked := [each for each in verbs.registered_commands if each.name == verb]):
            verbs.registered_commands = asked
    return app


def _explain_usage(error: typer.TyperException) -> None:
    message, context = error.format_message(), getattr(error, "ctx", None)
    if message.startswith("Usage:"):  # a group was named without a command
        print(message, file=sys.stderr)
        return
    say(f"error: {one_line(message)}")
    say(f"see: {context.command_path if context else 'meerkatctl'} --help")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"meerkatctl {__version__}")
        raise typer.Exit


def _root(
    context: ContextOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Call your HTTP endpoints later: on a cadence, on a calendar, or once."""
