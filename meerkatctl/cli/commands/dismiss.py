"""meerkatctl dismiss."""

from typing import Annotated, Literal

import typer
from msgspec.structs import replace

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, can_ask, command, confirm, group
from meerkatctl.cli.framework.inputs import DueUntil, FilterFlags, NoQuestion, RowsOrRef, Since, Unknown
from meerkatctl.cli.output.printing import Format, Output, print_result, say
from meerkatctl.client import Client, Dismissal, DismissRequest, RunView
from meerkatctl.core.values.text import counted

app = group()


@command(
    app,
    "dismiss",
    """
    meerkatctl dismiss --route billing --until yesterday --note 'sent by hand'
    meerkatctl dismiss nightly --unknown
    meerkatctl dismiss run-6yq2kc3vjw4mnd5e-7
    meerkatctl runs --undone --state dropped -o ids | meerkatctl dismiss -
    """,
)
def dismiss(
    client: Client,
    filters: FilterFlags,
    names: RowsOrRef = None,
    since: Since = None,
    until: DueUntil = None,
    undone: Annotated[bool, typer.Option("--undone", help="The turns that are undone. This is the default.")] = False,
    unknown: Unknown = False,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the audit trail.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count them, and change nothing.")] = False,
    yes: NoQuestion = False,
    output: Output = Format.TABLE,
) -> None:
    """Say that undone turns need nothing more.

    They are then counted as dismissed, and replay --undone leaves them out. Each can still be replayed by its row.
    """
    inputs.at_most_one({"--undone": undone, "--unknown": unknown})
    names, schedule_id = names or [], None
    rows = inputs.rows_given(names)
    if len(names) == 1 and names != ["-"]:
        found = filters.find_schedule_or_run(client, names[0])
        rows, schedule_id = ([found.id], None) if isinstance(found, RunView) else ([], found.id)
    is_narrowed = bool(filters or since or until or undone or unknown)
    wanted = filters.beside(schedule_id)
    if names and not schedule_id and is_narrowed:
        raise WrongUsage("give ROW_IDs alone, or else one schedule or filters, with any times")
    if names == ["-"] and not rows:
        say("standard input names no row, so there is nothing to dismiss")
        return
    # A script whose list of rows came out empty must not dismiss everything.
    asks = not (yes or dry_run) and (can_ask() or not (names or is_narrowed))
    start, end = inputs.window(since, until, client.context.timezone)
    if asks and not rows and end is None:  # turns that fall due while the question stands are not what was agreed to
        end = inputs.now() // 1000
    which: Literal["rows", "unknown", "undone"] = "rows" if rows else "unknown" if unknown else "undone"
    request = DismissRequest(which=which, since=start, until=end, rows=rows, note=note)
    what = "turn" if rows else f"{which} turn"

    def send(*, dry_run: bool) -> Dismissal:
        return client.dismiss(replace(request, dry_run=dry_run), wanted, schedule_id=schedule_id, everything=True)

    agreed = 0
    while asks and (total := send(dry_run=True).total) > agreed:  # more may run out of attempts meanwhile
        confirm(f"Dismiss {counted(total, what)}?", yes=False)
        agreed = total
    result = send(dry_run=dry_run)
    verb = "this would dismiss" if dry_run else "dismissed"
    print_result(result, output, (), f"{verb} {counted(result.total, what)}")
