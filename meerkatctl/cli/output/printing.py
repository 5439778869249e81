"""Data goes to standard output, and everything else to standard error. Outside text is never obeyed."""

import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any, TypeVar

import msgspec
import typer

from meerkatctl.core.values.text import escaped_json, printable
from meerkatctl.display.columns import GAP, Column, cut_in_the_middle, share

T = TypeVar("T")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    IDS = "ids"


Output = Annotated[Format, typer.Option("--output", "-o", help="A table, the API's JSON, or one id a line.")]

_COLOURS = {
    **dict.fromkeys(("failing", "failed", "lost"), "red"),
    **dict.fromkeys(("paused", "dropped", "skipped", "cancelled"), "yellow"),
    "done": "green",
    **dict.fromkeys(("running", "open"), "cyan"),
}


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def warn(*warnings: str) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


def on_terminal() -> bool:
    return sys.stdout.isatty()


def print_json(value: object, indent: int = 2) -> None:
    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    print(escaped_json(text), flush=True)


def print_list(
    items: Sequence[T],
    output: Format,
    columns: Sequence[Column],
    cells: Callable[[T], Sequence[str]],
    if_empty: str,
    identify: Callable[[Any], str] = lambda item: item.id,
) -> None:
    if output is Format.JSON:
        print_json(items)
    elif output is Format.IDS:
        print_lines(map(identify, items))
    elif items:
        print_table(columns, [cells(item) for item in items])
    else:
        say(if_empty)


def print_result(value: object, output: Format, ids: Iterable[str], sentence: str) -> None:
    """The end of a command that changed something."""
    if output is Format.JSON:
        print_json(value)
    elif output is Format.IDS:
        print_lines(ids)
    say(sentence)


def print_answer(value: object, output: Format, line: str) -> None:
    """Prints a value as JSON if that is asked for, and otherwise the one line that stands for it."""
    if output is Format.JSON:
        print_json(value)
    else:
        print_lines([line])


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{printable(line)}\n" for line in lines)
    sys.stdout.flush()


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    shown = [(label, str(value)) for label, value in fields if value not in (None, "")]
    width = max(len(label) for label, _ in shown)
    for label, value in shown:
        print(wrapped(printable(value), f"{label:{width}}  ", " " * (width + 2)), flush=True)


def print_table(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> None:
    """In a pipe: no heading, nothing cut, and a tab between columns."""
    rows = [[printable(cell) or "-" for cell in row] for row in rows]
    if not on_terminal():
        sys.stdout.writelines("\t".join(row) + "\n" for row in rows)
        sys.stdout.flush()
        return
    from rich.cells import cell_len

    rows = [[column.heading for column in columns], *rows]
    wanted = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    widths = share(columns, wanted, shutil.get_terminal_size().columns)
    for number, row in enumerate(rows):
        below = row[-1] if columns[-1].overflows and cell_len(row[-1]) > widths[-1] else ""
        cells = []
        for column, text, width in zip(columns, [*row[:-1], "" if below else row[-1]], widths, strict=True):
            if width:
                colour = _COLOURS.get(text) if column.heading == "STATE" else None
                shown = cut_in_the_middle(text, width, cell_len) if column.is_name else text
                cells.append(styled(_fit(shown, width), colour, bold=number == 0))
        print((" " * GAP).join(cells).rstrip())
        if below:
            print(wrapped(below, "    ", "    "))


def wrapped(text: str, first_indent: str = "", indent: str = "  ") -> str:
    """Broken between words on a terminal, and whole in a pipe."""
    if not on_terminal():
        return first_indent + text
    width = shutil.get_terminal_size().columns
    return textwrap.fill(text, width, initial_indent=first_indent, subsequent_indent=indent, break_on_hyphens=False)


def _fit(text: str, width: int) -> str:
    from rich.cells import cell_len, set_cell_size

    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    if not (colour or bold) or os.environ.get("NO_COLOR") or not on_terminal():
        return text
    return typer.style(text, fg=colour, bold=bold or None)
