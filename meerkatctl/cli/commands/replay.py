"""meerkatctl replay, backfill and batch."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import typer
from msgspec.structs import replace

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, can_ask, command, confirm, noun
from meerkatctl.cli.framework.inputs import (
    DueUntil,
    FilterFlags,
    Limit,
    NoQuestion,
    OptionalRef,
    RowsOrRef,
    Since,
    Unknown,
)
from meerkatctl.cli.output import schedule_views, waiting
from meerkatctl.cli.output.printing import Format, Output, print_list, print_result, say
from meerkatctl.cli.output.times import Times
from meerkatctl.cli.output.waiting import Wait
from meerkatctl.client import Client, Invalid, ReplayBatch, ReplayRequest
from meerkatctl.core.batches import Which
from meerkatctl.core.values.text import counted
from meerkatctl.display import wording
from meerkatctl.display.columns import Column

app, verbs = noun("batch", "Follow and cancel the batches that replay and backfill make.")

BatchId = Annotated[str, typer.Argument(metavar="ID", help="From meerkatctl batch list.")]
_COLUMNS = (Column("ID"), Column("MADE"), Column("BY", 1), Column("OF"), Column("STATE"), Column("TURNS", 2))


@dataclass
class BatchFlags:
    since: Since = None
    until: DueUntil = None
    rate: Annotated[str | None, typer.Option("--rate", metavar="RATE", help="No faster than this, as 5/s.")] = None
    again: Annotated[
        bool, typer.Option("--again", help="Under new identifiers, so that a service does the work once more.")
    ] = False
    wait: Wait = False
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be sent, and send nothing.")] = False
    yes: NoQuestion = False
    output: Output = Format.TABLE

    def request(self, which: Which, timezone: str | None, *, each: bool = False) -> ReplayRequest:
        since, until = inputs.window(self.since, self.until, timezone)
        return ReplayRequest(which=which, since=since, until=until, each=each, again=self.again, rate=self.rate)


@command(
    app,
    "replay",
    """
    meerkatctl replay --undone --route billing --since 2h --wait
    meerkatctl replay nightly --undone --each
    meerkatctl replay --unknown
    meerkatctl replay nightly --all --since 7d --rate 1/m
    meerkatctl replay run-6yq2kc3vjw4mnd5e-7 --wait
    meerkatctl runs --undone --state lost -o ids | meerkatctl replay -
    """,
)
def replay(
    client: Client,
    filters: FilterFlags,
    flags: BatchFlags,
    names: RowsOrRef = None,
    undone: Annotated[bool, typer.Option("--undone", help="The turns that are undone.")] = False,
    unknown: Unknown = False,
    every_turn: Annotated[
        bool, typer.Option("--all", help="Every turn of the rule, also those that were done.")
    ] = False,
    each: Annotated[
        bool, typer.Option("--each", help="Of turns that were missed together, send all and not just the latest.")
    ] = False,
) -> None:
    """Send past turns again, with today's payload.

    They go as a stored batch: a schedule's one at a time, oldest first. A turn that is not done keeps its
    identifier, so a service that did its work after all can tell. One that is done gets a new one.

    With --since alone, it replays each matching schedule whose latest turn failed, was lost or was dropped.
    """
    names, timezone = names or [], client.context.timezone
    flagged: dict[Which, bool] = {"undone": undone, "unknown": unknown, "all": every_turn}
    inputs.at_most_one({f"--{which}": is_given for which, is_given in flagged.items()})
    if chosen := [which for which, is_given in flagged.items() if is_given]:
        _send_matching(client, flags.request(chosen[0], timezone, each=each), names, filters, flags)
    elif bool(names) == bool(flags.since) or (names and filters) or flags.until:
        raise WrongUsage("give ROW_IDs alone, or else --undone, --unknown or --all with any filters and times")
    elif not names:
        _send(client, flags.request("latest", timezone, each=each), None, filters, flags)
    elif len(names) == 1 and names != ["-"]:
        row = client.get_run(names[0])
        if each:
            _send(client, replace(flags.request("rows", timezone, each=True), rows=[row.id]), None, filters, flags)
        elif flags.dry_run:
            schedule_views.print_runs([row], flags.output, Times(timezone))
        else:
            view = client.get(row.schedule_id)
            waiting.request_run(client, view, row.id, flags.wait, flags.output, again=flags.again)
    elif rows := inputs.rows_given(names):
        _send(client, replace(flags.request("rows", timezone, each=each), rows=rows), None, filters, flags)
    else:
        say("standard input names no row, so there is nothing to send")


@command(
    app, "backfill", "meerkatctl backfill nightly --since 2030-01-01T00:00:00Z --until 2030-01-08T00:00:00Z --wait"
)
def backfill(
    client: Client,
    filters: FilterFlags,
    flags: BatchFlags,
    ref: OptionalRef = None,
) -> None:
    """Send every turn that a calendar names in a past range, even from before the schedule was made."""
    _send_matching(client, flags.request("calendar", client.context.timezone), [ref] if ref else [], filters, flags)


@command(verbs, "list", "meerkatctl batch list")
def list_batches(client: Client, limit: Limit = 100, output: Output = Format.TABLE) -> None:
    """List the batches, newest first."""
    times = Times(client.context.timezone)

    def cells(it: ReplayBatch) -> list[str]:
        return [it.id, times.brief(it.created_at), it.created_by, it.which, it.state, wording.progress(it)]

    if_empty = "no batches yet; see meerkatctl replay --help"
    print_list(client.batches(limit=limit), output, _COLUMNS, cells, if_empty)


@command(verbs, "show", "meerkatctl batch show rpl_6yq2kc3vjw4mnd5e --wait")
def show(client: Client, batch_id: BatchId, wait: Wait = False, output: Output = Format.TABLE) -> None:
    """Say how far a batch has come, and what it waits for."""
    waiting.tell_of_batch(client, client.batch(batch_id), wait, output)


@command(verbs, "cancel", "meerkatctl batch cancel rpl_6yq2kc3vjw4mnd5e")
def cancel(client: Client, batch_id: BatchId, output: Output = Format.TABLE) -> None:
    """Cancel what is left of a batch. Calls in flight finish, and are not retried."""
    waiting.tell_of_batch(client, client.cancel_batch(batch_id), False, output)


def _send_matching(
    client: Client, request: ReplayRequest, refs: list[str], filters: FilterFlags, flags: BatchFlags
) -> None:
    is_unsettled = request.which in ("undone", "unknown")
    if len(refs) > 1 or (refs and not filters.can_go_with_a_ref) or not (refs or filters or is_unsettled):
        raise WrongUsage("name one schedule, or give filters (--meta, --route, --tenant, --state); one of these")
    if not (is_unsettled or flags.since):
        raise WrongUsage("say how far back with --since, such as --since 7d")
    schedule_id = filters.find(client, refs[0]).id if refs else None
    _send(client, request, schedule_id, filters, flags)


def _send(
    client: Client, request: ReplayRequest, schedule_id: str | None, filters: FilterFlags, flags: BatchFlags
) -> None:
    wanted = filters.beside(schedule_id)

    def create(**changes: bool) -> ReplayBatch:
        return client.create_batch(replace(request, **changes), wanted, schedule_id=schedule_id, everything=True)

    def tell_of_the_skipped(sent: int) -> None:
        if sent and not request.each and request.which not in ("all", "calendar"):
            with suppress(Invalid):  # they are more than a batch may hold
                if (skipped := create(dry_run=True, each=True).total - sent) > 0:
                    say(f"{counted(skipped, 'earlier missed turn')} would be skipped; --each sends them too")

    if flags.dry_run:
        planned = create(dry_run=True)
        print_result(planned, flags.output, (), f"this would send {counted(planned.total, 'turn')}")
        tell_of_the_skipped(planned.total)
        return
    if can_ask() and not flags.yes and (total := create(dry_run=True).total):
        tell_of_the_skipped(total)
        anew = " and new identifiers" if request.again else ""
        confirm(f"Send {counted(total, 'turn')}, with today's payload{anew}?", yes=False)
    waiting.tell_of_batch(client, create(), flags.wait, flags.output)
