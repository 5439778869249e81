"""Completes a command line: commands and flags from their declarations, and names from the daemon."""

import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, get_args

import typer

from meerkatctl.client import Client, Filters, Refusal, Unreachable
from meerkatctl.client.contexts import Contexts
from meerkatctl.core.schedules.filters import META, SCHEDULE_STATES
from meerkatctl.core.schedules.state import RunState
from meerkatctl.core.values.text import printable

_FILES = ":files"
_TIMEOUT = 0.5  # seconds
_MAX_CANDIDATES = 500


def complete(app: typer.Typer, arguments: Sequence[str]) -> int:
    shell, line = arguments
    words, open_quote = _split(line)
    try:
        found = sorted({each for each in _candidates(app, words[1:] or [""]) if each and each.startswith(words[-1])})
    except _WantsFiles:
        print(_FILES)
        return 0
    except (Refusal, Unreachable):
        return 0
    for candidate in found:
        if candidate == printable(candidate):
            print(_for_bash(candidate, words[-1], open_quote) if shell == "bash" else candidate)
    return 0


class _WantsFiles(Exception):
    pass


def _split(line: str) -> tuple[list[str], str]:
    """Splits a line into words, the last being under the cursor. Also returns the quotation mark left open, if any."""
    for closing in ("", "'", '"'):
        with suppress(ValueError):
            *words, last = shlex.split(f"{line}\0{closing}")
            return [*words, last.removesuffix("\0")], closing
    return ["", ""], ""


def _for_bash(candidate: str, typed: str, open_quote: str) -> str:
    """Escapes a candidate for bash, which inserts it as it is, in place of what follows the word's last = or :."""
    if open_quote == "'":
        return candidate.replace("'", r"'\''")
    if open_quote:
        return re.sub(r'([$`"\\])', r"\\\1", candidate).replace("!", '"\\!"')
    kept = max(typed.rfind("="), typed.rfind(":")) + 1
    return re.sub(r"([^\w./=:,@%+-])", r"\\\1", candidate[kept:])


def _candidates(app: typer.Typer, words: list[str]) -> Iterable[str]:
    *before, typed = words
    command: Any = typer.main.get_command(app)
    path: list[str] = []
    awaited = context = None
    for word in before:
        if awaited:
            if awaited.name == "context":
                context = word
            awaited = None
        elif option := _option(command, word):
            awaited = None if option.is_flag else option
        elif word in getattr(command, "commands", ()):
            command, path = command.commands[word], [*path, word]
    if awaited:
        return _values(awaited, path, typed, context)
    flag, has_value, value = typed.partition("=")
    if has_value and (option := _option(command, flag)):
        return (f"{flag}={each}" for each in _values(option, path, value, context))
    if typed.startswith("-"):
        options = (each for each in command.params if not each.hidden)
        return ["--help", *(name for each in options for name in each.opts + each.secondary_opts if name[:2] == "--")]
    if hasattr(command, "commands"):
        return list(command.commands)
    argument = next((each for each in command.params if each.param_type_name == "argument"), None)
    return _values(argument, path, typed, context) if argument else ()


def _option(command: Any, word: str) -> Any:
    return next((each for each in command.params if word.startswith("-") and word in each.opts), None)


def _values(parameter: Any, path: list[str], typed: str, context: str | None) -> Iterable[str]:
    name, noun = "refs" if parameter.name == "names" else parameter.name, path[0] if path else ""
    if choices := getattr(parameter.type, "choices", None):
        return map(str, choices)
    if re.search("FILE|DIR", parameter.metavar or "") or name in ("file", "more"):
        raise _WantsFiles
    if name == "state":
        return get_args(RunState) if noun == "runs" else SCHEDULE_STATES
    if name == "by" and not typed.startswith(META):
        return ("schedule", "route", "tenant", META, "hour", "day")
    if name == "context" or (noun, name) == ("context", "name"):
        return Contexts.load().contexts
    is_in_the_daemon = name in ("ref", "refs", "route", "route_id", "tenant", "tenant_id", "meta", "by")
    if not is_in_the_daemon or (noun, name) == ("token", "ref"):
        return ()
    with Client(context, timeout=_TIMEOUT) as client:
        return _from_the_daemon(client, name, typed)


def _from_the_daemon(client: Client, name: str, typed: str) -> list[str]:
    if name.startswith("ref"):
        views = client.schedules(Filters(q=typed or None), limit=_MAX_CANDIDATES, hide_bodies=True)
        return [view.id if typed.startswith("sch_") else view.name for view in views]
    if name not in ("meta", "by") and client.context.console_token:
        return [each.id for each in (client.routes() if name.startswith("route") else client.tenants())]
    views = client.schedules(limit=_MAX_CANDIDATES, hide_bodies=True)  # a sample, so that it stays quick
    if name == "by":
        return [META + key for view in views for key in view.metadata]
    if name == "meta":
        return [f"{key}={value if '=' in typed else ''}" for view in views for key, value in view.metadata.items()]
    return [view.route_id if name.startswith("route") else view.tenant_id or "" for view in views]
