"""meerkatctl report."""

import shutil
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import command, group
from meerkatctl.cli.framework.inputs import DueUntil, FilterFlags, OptionalRef
from meerkatctl.cli.output.printing import on_terminal, print_json, print_lines, print_table, say, wrapped
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, ReportRow
from meerkatctl.core.schedules.record import OUTCOMES
from meerkatctl.core.values.durations import DAY
from meerkatctl.display import report
from meerkatctl.display.columns import GAP, Column

app = group()

_ROOM_FOR_A_NAME = 20
_MINUTE_AND_ZONE = "%Y-%m-%d %H:%M %Z"


class ReportFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


@command(
    app,
    "report",
    """
    meerkatctl report
    meerkatctl report --since 7d --by meta.team
    meerkatctl report nightly --since 30d --by day
    meerkatctl report --route billing --by hour -o csv
    """,
)
def show_report(
    client: Client,
    filters: FilterFlags,
    ref: OptionalRef = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="How far back: a duration, or a moment. By default a day, or 7d by day."),
    ] = None,
    until: DueUntil = None,
    by: Annotated[
        str, typer.Option(metavar="WHAT", help="schedule, route, tenant, meta.KEY, or the hour or day in UTC.")
    ] = "schedule",
    output: Annotated[
        ReportFormat, typer.Option("--output", "-o", help="A table, the API's JSON, CSV or Markdown.")
    ] = ReportFormat.TABLE,
) -> None:
    """Count what became of the turns that fell due.

    Each turn has one outcome: done, undone, owed, open, skipped, cancelled, dismissed or unknown. The success rate is
    the share that is done, of those that are done, undone or dismissed.
    """
    timezone = client.context.timezone
    times, end = Times(timezone), inputs.ago_or_moment("--until", until, timezone)
    if (start := inputs.ago_or_moment("--since", since, timezone)) is None:
        start = max((times.now if end is None else end) - (7 if by == "day" else 1) * DAY // 1000, 0)
    schedule_id = None if ref is None else filters.find(client, ref).id
    found = client.turn_report(filters.beside(schedule_id), since=start, until=end, by=by, schedule_id=schedule_id)

    first, last = (times.exact(moment, _MINUTE_AND_ZONE) for moment in (start, times.now if end is None else end))
    window, gap = f"from {first} to {last}", ""
    if found.kept_since is not None:
        kept_since = times.exact(found.kept_since, _MINUTE_AND_ZONE)
        gap = f"reaches past the retention, so turns due before {kept_since} may be missing"
    if output is ReportFormat.JSON:
        print_json(found.rows)
    elif output is ReportFormat.CSV:
        print(report.as_csv(found.rows), end="", flush=True)
    elif output is ReportFormat.MARKDOWN:
        print_lines([f"Turns due {window}." + (gap and f" This {gap}."), "", *report.as_markdown(found.rows, by)])
    elif found.rows:
        say(f"turns due {window}")
        _print_table(found.rows, by)
    else:
        say(f"no turn that matches was due {window}")
    if gap:
        print(wrapped(f"warning: the window {gap}; see meerkatctl retention"), file=sys.stderr, flush=True)


def _print_table(rows: Sequence[ReportRow], by: str) -> None:
    """Prints every field in a pipe. A narrow terminal loses the timings, and then has rare outcomes as words."""
    if not on_terminal():
        print_table([], [report.values(row) for row in (*rows, report.total(rows))])
        return
    (heading, labels), *rest = report.columns(rows, by).items()
    numbers, others = dict(rest), dict[str, list[str]]()
    widths = {name: max(map(len, [name, *cells])) for name, cells in numbers.items()}
    room = shutil.get_terminal_size().columns - min(max(map(len, [heading, *labels])), _ROOM_FOR_A_NAME)

    def is_too_wide() -> bool:
        return sum(widths[name] + GAP for name in numbers) > room

    for name in reversed(report.TIMINGS):
        if is_too_wide():
            del numbers[name]
    if is_too_wide():
        others = {name: numbers.pop(name) for name in OUTCOMES if name in numbers and name not in ("done", "undone")}
    columns = [Column(heading if by.startswith("meta.") else heading.upper(), is_name=True)]
    columns += (Column(name.upper().rjust(widths[name])) for name in numbers)
    lines = [[label, *(it[at].rjust(widths[name]) for name, it in numbers.items())] for at, label in enumerate(labels)]
    if others:
        columns.append(Column("OTHERS", 1, overflows=True))
        for at, line in enumerate(lines):
            line.append(", ".join(f"{cells[at]} {name}" for name, cells in others.items() if cells[at] != "0"))
    print_table(columns, lines)
