"""What every command shares: how it is declared, how it connects, and how it asks before it destroys."""

import inspect
import sys
from collections.abc import Callable, Container
from contextlib import ExitStack, suppress
from dataclasses import MISSING, Field, fields, is_dataclass
from enum import IntEnum
from functools import partial
from typing import Annotated, Any, TypeVar

import typer

from meerkatctl.cli.framework.groups import Command, Group
from meerkatctl.core.errors import Refusal
from meerkatctl.core.values.text import printable

F = TypeVar("F", bound=Callable[..., None])

ContextOption = Annotated[
    str | None, typer.Option("--context", metavar="NAME", help="Use this saved context instead of the current one.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Required when there is no terminal to ask on.")]
Force = Annotated[bool, typer.Option("--force", help="Although schedules use it.")]


# Commands that only read. Any other names its context on standard error, when several are saved.
_ONLY_READ = (
    "list",
    "show",
    "history",
    "incidents",
    "status",
    "audit",
    "runs",
    "logs",
    "report",
    "why",
    "next",
    "diff",
    "export",
    "dashboard",
)
_NEVER_EMPTY = ("ID", "NAME", "REF", "PATH", "STATE", "RATE", "DURATION", "MOMENT", "WHEN")
WRITTEN = {"written": True}  # marks a flag that writes a field. As in the API, an empty one is the field's default


class ExitCode(IntEnum):
    REFUSED = 1
    USAGE = 2
    DIFFERENT = NEEDS_ATTENTION = 3
    UNREACHABLE = 4


class WrongUsage(typer.BadParameter):
    def format_message(self) -> str:
        return self.message


def group(summary: str | None = None) -> typer.Typer:
    # Plain help: rich's boxes triple the start-up time, and read examples' brackets as markup.
    return typer.Typer(
        cls=Group,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    )


def noun(name: str, summary: str) -> tuple[typer.Typer, typer.Typer]:
    """Makes a command group such as `route`. Returns the module's `app`, and the group to add verbs to."""
    app, verbs = group(), group(summary)
    app.add_typer(verbs, name=name)
    return app, verbs


def epilog(examples: str) -> str:
    lines = inspect.cleandoc(examples).splitlines()
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def command(app: typer.Typer, name: str, examples: str) -> Callable[[F], F]:
    """Declares a command. Two kinds of parameter are filled in for it:

    `client` gets a connected client (or `connect` a way to make one), and adds `--context`;
    one whose type is a dataclass adds that class's fields as options, so that commands can share them. If it
    has a `check`, that is first called with the client.
    """

    def declare(function: F) -> F:
        own = inspect.signature(function).parameters
        bundles: dict[str, Any] = {key: each.annotation for key, each in own.items() if is_dataclass(each.annotation)}
        connects = {"client", "connect"} & own.keys()
        written = {field.name for bundle in bundles.values() for field in fields(bundle) if field.metadata == WRITTEN}

        def call(typer_context: typer.Context, **values: Any) -> None:
            _refuse_empty_values(typer_context, but_for=written)
            for key, bundle in bundles.items():
                values[key] = bundle(**{field.name: values.pop(field.name) for field in fields(bundle)})
            with ExitStack() as stack:
                if connects:
                    context = values.pop("context") or typer_context.find_root().params["context"]
                    connect = partial(_connect, context, stack, may_write=name not in _ONLY_READ)
                    values |= {"client": connect()} if "client" in own else {"connect": connect}
                for key in bundles if "client" in own else ():
                    if hasattr(values[key], "check"):
                        values[key].check(values["client"])
                function(**values)

        parameters = [_keyword("typer_context", typer.Context)]
        for key, each in own.items():
            if key in bundles:
                parameters += [_keyword(field.name, field.type, _default(field)) for field in fields(bundles[key])]
            elif key not in connects:
                parameters.append(_keyword(key, each.annotation, each.default))
        if connects:
            parameters.append(_keyword("context", ContextOption, None))
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        text = inspect.getdoc(function) or ""
        summary = text.partition("\n")[0].partition(". ")[0].removesuffix(".") + "."
        app.command(name, cls=Command, help=text, short_help=summary, epilog=epilog(examples))(call)
        return function

    return declare


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not can_ask():
        raise WrongUsage(f"there is no terminal to ask on ({question}); add --yes")
    typer.confirm(printable(question), abort=True, err=True)


def _refuse_empty_values(context: typer.Context, but_for: Container[str]) -> None:
    """A script's unset variable must not stand for all, for ever, or for another context."""
    for level in (context.find_root(), context):
        for each in level.command.params:
            kind, value = (each.metavar or "").strip("[]."), level.params.get(each.name or "")
            is_listed = isinstance(value, list | tuple) and "" in value and kind != "NAME"  # which clears the names
            if (value == "" or is_listed) and kind in _NEVER_EMPTY and each.name not in but_for:
                shown = each.opts[0] if each.param_type_name == "option" else kind
                raise WrongUsage(f"{shown} is empty; give it a value, or leave it out")


def _keyword(name: str, annotation: object, default: object = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _default(field: Field[object]) -> object:
    return inspect.Parameter.empty if field.default is MISSING else field.default


def _connect(context: str | None, stack: ExitStack, *, may_write: bool) -> object:
    from meerkatctl.client import Client
    from meerkatctl.client.contexts import Contexts

    client = stack.enter_context(Client(context))
    with suppress(Refusal):  # MEERKAT_URL must work even if the file of contexts cannot be read
        if may_write and len(Contexts.load().contexts) > 1:
            print(printable(f"context: {client.context_name}"), file=sys.stderr, flush=True)
    return client
