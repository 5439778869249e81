"""Shows a plan: as text, as JSON, or as Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from logging import Logger

from meerkatctl.cli.output.printing import print_json, say, styled, warn
from meerkatctl.client.converging import Difference
from meerkatctl.core.values.structs import with_defaults
from meerkatctl.core.values.text import counted, listed, printable
from meerkatctl.display import wording
from meerkatctl.manifests.removal import Removal

_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "magenta"}


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def print_plan(difference: Difference, output: PlanFormat, *, is_done: bool) -> None:
    lines, summary = [printable(line) for line in _lines(difference)], _summary(difference, is_done)
    if output is PlanFormat.JSON:
        changes = difference.configuration
        beside = {"configuration": changes, "passedOver": [] if difference.may_configure else changes}
        print_json(with_defaults(difference.plan) | {name: items for name, items in beside.items() if items})
    elif output is PlanFormat.MARKDOWN:
        lines += (printable(f"! {warning}") for warning in _warnings(difference))
        _print_markdown(summary, lines)
    else:
        _print_text(lines)
    warn(*_warnings(difference))
    if output is not PlanFormat.MARKDOWN:
        say(summary)


def log_plan(done: Difference, log: Logger) -> None:
    for line in _lines(done):
        log.info("%s", line)
    for warning in _warnings(done):
        log.warning("%s", warning)
    log.info("applied: %s", _summary(done, is_done=True))


def print_removal(removal: Removal, output: PlanFormat, *, is_done: bool, seen: Removal | None = None) -> None:
    """Prints what a delete takes and leaves. As text, it does not repeat the lines of a plan that was `seen`."""
    counts = Counter(item.kind for item in removal.delete)
    taken = listed([counted(number, kind) for kind, number in counts.items()] or ["nothing"], "and")
    summary = f"deleted {taken}" if is_done else f"{taken} to delete"
    summary += f"; {len(removal.left):,} left" if removal.left else ""
    if output is PlanFormat.JSON:
        print_json(removal)
    elif output is PlanFormat.MARKDOWN:
        _print_markdown(summary, _removal_lines(removal))
    else:
        old = set(_removal_lines(seen or Removal()))
        _print_text([line for line in _removal_lines(removal) if line not in old])
    if output is not PlanFormat.MARKDOWN:
        say(summary)


def _removal_lines(removal: Removal) -> list[str]:
    lines = [f"- {item}" for item in removal.delete]
    lines += (f"  {item}: left, since {item.reason}" for item in removal.left)
    lines += (f"  {item}: {item.reason}" for item in removal.absent)
    return [printable(line) for line in lines]


def _print_text(lines: list[str]) -> None:
    for line in lines:
        print(styled(line, _COLOURS.get(line[0])), flush=True)


def _print_markdown(summary: str, lines: list[str]) -> None:
    # Inside a fence longer than any run of backquotes, names cannot become links, mentions or markup.
    fence = "`" * max([3, *(len(run) + 1 for line in lines for run in re.findall("`+", line))])
    print(f"**Schedules:** {summary}", *(["", f"{fence}diff", *lines, fence] if lines else []), sep="\n")


def _warnings(difference: Difference) -> list[str]:
    plan = difference.plan
    return [f"{item.name}: {warning}" for item in plan.create + plan.update + plan.delete for warning in item.warnings]


def _lines(difference: Difference) -> Iterator[str]:
    plan = difference.plan
    for change in difference.configuration:
        yield f"{'+' if change.is_new else '~'} {change.kind} {change.name}"
        yield from wording.changes(change.changes)
    for item in plan.create:
        yield f"+ {item.name}: {item.rule}, {item.path}" + (f" (restored: {item.id})" if item.restored else "")
        yield from wording.changes(item.changes)
    for item in plan.update:
        yield f"~ {item.name} ({item.id})"
        yield from wording.changes(item.changes)
    yield from (f"- {item.name} ({item.id})" for item in plan.delete)
    yield from (f"  {item.name}: expired, so it is not created" for item in plan.expired)
    yield from (f"  {item.name} ({item.id}): left alone, since this scope does not own it" for item in plan.left_alone)


def _summary(difference: Difference, is_done: bool) -> str:
    plan = difference.plan
    verbs = ("created", "updated", "deleted") if is_done else ("to create", "to update", "to delete")
    parts = zip((plan.create, plan.update, plan.delete, plan.unchanged), (*verbs, "unchanged"), strict=True)
    summary = ", ".join(f"{len(items):,} {verb}" for items, verb in parts)
    if restored := sum(item.restored for item in plan.create):
        summary += f"; of those {verbs[0]}, {restored:,} from the trash"
    if difference.configuration:
        summary += f"; {counted(len(difference.configuration), 'change')} of configuration"
    if not difference.may_configure:
        summary += ", which only root or an admin can apply"
    if plan.left_alone:
        summary += f"; {len(plan.left_alone):,} left alone, which --adopt would prune"
    return summary
