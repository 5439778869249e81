"""The files that are made from the code. `make generated` writes them."""

import json
from pathlib import Path

import typer

from meerkatctl.cli.commands.completion import SCRIPTS
from meerkatctl.cli.main import build
from meerkatctl.manifests.writing import json_schema
from tests.support import sdk_reference

PROJECT = Path(__file__).parents[2]


def generated():
    scripts = {"bash": "meerkatctl.bash", "zsh": "_meerkatctl", "fish": "meerkatctl.fish"}
    root = typer.main.get_command(build())
    heading = "# Command reference\n\n`make generated` writes this page from the commands' own `--help`.\n"
    return {PROJECT / "completions" / name: SCRIPTS[shell] for shell, name in scripts.items()} | {
        PROJECT / "docs/manifest.schema.json": json.dumps(json_schema(), indent=2) + "\n",
        PROJECT / "docs/sdk.md": sdk_reference.page(),
        PROJECT / "docs/commands.md": "\n".join([heading, *_sections(root, "meerkatctl", None)]),
    }


def _sections(command, name, parent):
    context = typer.Context(command, parent, name, terminal_width=110, **command.context_settings)
    if not hasattr(command, "commands"):
        yield f"## {context.command_path.removeprefix('meerkatctl ')}\n\n```\n{command.get_help(context)}\n```\n"
    for word, inner in getattr(command, "commands", {}).items():
        yield from _sections(inner, word, context)


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
