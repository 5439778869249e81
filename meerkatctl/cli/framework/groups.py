"""How `--help` groups commands and flags, everyday ones first, and what to say of a command that does not exist."""

from collections.abc import Collection
from typing import Any

from typer.core import TyperCommand, TyperGroup

from meerkatctl.core.values.text import listed, nearest, quoted

TASKS = {
    "Get started": ("demo", "serve", "dashboard"),
    "Schedule calls": ("schedule", "route", "next"),
    "See what happened": ("status", "runs", "logs", "report", "why", "audit"),
    "Deal with failures": ("alert", "replay", "backfill", "dismiss", "batch"),
    "Keep schedules in files": ("apply", "diff", "delete", "validate", "export", "import"),
    "Control access": ("token", "secret", "role", "tenant", "jwt", "vault", "mcp"),
    "Look after an installation": ("context", "retention", "backup", "migrate-db", "completion"),
    "Run scripts and workers that have no endpoint": ("listen", "identity", "session", "mob"),
}
_COMMANDS = [name for names in TASKS.values() for name in names]
_SYNONYMS = (
    ("list", "ls"),
    ("create", "add", "set", "new"),
    ("delete", "remove", "rm", "revoke"),
    ("show", "get", "describe", "inspect"),
    ("update", "edit"),
    ("pause", "hold", "stop", "disable"),
    ("resume", "release", "unpause", "enable"),
)
_OF_A_SCHEDULE = ("list", "create", "delete", "show", "update", "pause", "resume", "run", "cancel", "restore", "revert")
_ELSEWHERE = {
    "log": "logs",
    "history": "schedule history",
    "incidents": "alert incidents",
    "identities": "identity list",
    "batches": "batch list",
    "start": "serve",
    "plan": "diff",
    "version": "--version",
    "help": "--help",
}


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Lists a flag that has a `rich_help_panel` under that heading, which plain help would ignore."""
        panels: dict[str, list[tuple[str, str]]] = {}
        for each in self.get_params(ctx):
            if record := each.get_help_record(ctx):
                usual = "Arguments" if each.param_type_name == "argument" else "Options"
                panels.setdefault(getattr(each, "rich_help_panel", None) or usual, []).append(record)
        for heading in sorted(panels, key=lambda name: (name != "Arguments", name != "Options")):
            with formatter.section(heading):
                formatter.write_dl(panels[heading])


class Group(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands and not args[0].startswith("-"):
            noun = ctx.info_name if ctx.parent else None
            meant = _meant_verb(noun, args[0], self.commands) if noun else _meant_command(args[0])
            advice = f"did you mean: meerkatctl {meant}" if meant else f"use {listed(self.commands)}"
            ctx.fail(f"there is no command {quoted(args[0])}" + (f"; {advice}" if meant or noun else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        if ctx.parent:
            super().format_commands(ctx, formatter)
            return
        width = max(map(len, self.commands))
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(100)) for name in names])


def _meant_command(word: str) -> str | None:
    if word in _ELSEWHERE:
        return _ELSEWHERE[word]
    if verb := _synonym(word, _OF_A_SCHEDULE):
        return f"schedule {verb}"
    if word.removesuffix("s") in ("schedule", "route", "alert", "token", "secret", "role", "tenant", "mob", "session"):
        return f"{word.removesuffix('s')} list"
    return nearest(word, _COMMANDS)


def _meant_verb(noun: str, word: str, verbs: Collection[str]) -> str | None:
    if verb := _synonym(word, verbs):
        return f"{noun} {verb}"
    if (word in _COMMANDS and word != "delete") or word == "log":
        return _ELSEWHERE.get(word, word)
    verb = nearest(word, verbs)
    return verb and f"{noun} {verb}"


def _synonym(word: str, verbs: Collection[str]) -> str | None:
    same = next((words for words in _SYNONYMS if word in words), (word,))
    return next((verb for verb in same if verb in verbs), None)
