"""Asking for runs, and waiting with progress."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, TypeVar

import typer

from meerkatctl.cli.framework.declaring import ExitCode
from meerkatctl.cli.output import schedule_views, surprises
from meerkatctl.cli.output.printing import Format, print_json, print_lines, print_result, say, warn
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, NotFound, ReplayBatch, RunView, ScheduleView
from meerkatctl.client.following import Chain, follow_batch
from meerkatctl.core.values.text import quoted
from meerkatctl.display import wording

T = TypeVar("T")

# These waits pass from turn to turn of a batch, so each is told of the first turn only.
_PASSING = ("retry", "asked", "accepted", "target")

Wait = Annotated[
    bool, typer.Option("--wait", help="Follow it through retries and deferrals. Exits 1 unless it ends as done.")
]


def request_run(
    client: Client, view: ScheduleView, replay_of: str | None, wait: bool, output: Format, *, again: bool = False
) -> None:
    """Runs a schedule now, or replays one of its rows."""
    chain = Chain(client, view, replay_of) if wait else None
    asked = client.run(view.id, replay_of=replay_of, again=again)
    say(f"replaying {replay_of} of {quoted(view.name)}" if replay_of else f"running {quoted(view.name)} now")
    with suppress(NotFound):  # its service may have deleted it on being called
        warn(*surprises.of_waiting(client.why(view.id)))
    times = Times(client.context.timezone)
    ending = chain and _await(chain, times)
    if output is Format.JSON:
        print_json(ending or asked)
    elif output is Format.IDS:
        print_lines([(ending or asked).id])
    elif ending:
        schedule_views.print_runs([ending], output, times)
    if ending and ending.state != "done":
        raise typer.Exit(ExitCode.REFUSED)


def tell_of_batch(client: Client, batch: ReplayBatch, wait: bool, output: Format) -> None:
    if wait and batch.waiting:
        say(f"waiting for batch {batch.id}; it goes on if you stop waiting")
        batch = _await_batch(client, batch)
    sentence = f"batch {batch.id} is {batch.state}: {wording.progress(batch)}"
    if output is Format.TABLE:
        print_lines([sentence])
    else:
        print_result(batch, output, [batch.id], sentence)
    _Waits(client).tell(batch)
    if batch.waiting and batch.state == "running":
        say(f"follow it with: meerkatctl batch show {batch.id} --wait")
    if wait and (batch.failed or batch.state == "cancelled"):
        raise typer.Exit(ExitCode.REFUSED)


class _Waits:
    """Says what a batch waits for, each reason once."""

    def __init__(self, client: Client) -> None:
        self._timezone, self._told = client.context.timezone, set[object]()

    def tell(self, batch: ReplayBatch) -> None:
        for reason in batch.waiting_for:
            key = reason.kind if reason.kind in _PASSING else (reason.kind, *reason.parts)
            if key not in self._told:
                from meerkatctl.core.explaining.why import sentence  # it brings the whole lifecycle with it

                self._told.add(key)
                times = Times(self._timezone)
                say(f"waiting: {sentence(reason, times.now * 1000, times.exact)}")


def _await_batch(client: Client, batch: ReplayBatch) -> ReplayBatch:
    from rich.console import Console
    from rich.progress import Progress

    waits = _Waits(client)
    waits.tell(batch)
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=batch.total)
        for latest in follow_batch(client, batch):
            waits.tell(latest)
            bar.update(task, completed=latest.total - latest.waiting, description=wording.progress(latest))
    return latest


def with_progress(items: Sequence[T], doing: str) -> Iterable[T]:
    if len(items) < 50 or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, doing, console=Console(stderr=True), transient=True)


def _await(chain: Chain, times: Times) -> RunView:
    said = ""

    def tell(view: ScheduleView) -> None:
        nonlocal said
        doing = wording.activity(view) if view.run_state else wording.pause(view) if view.paused else ""
        if not doing and view.next_cause in ("retry", "asked"):
            doing = f"{wording.cause(view.next_cause)} at {times.exact(view.next_at, '%H:%M:%S %Z')}"
        if doing and doing != said:
            say(said := doing)

    def note_failure(row: RunView) -> None:
        if row.state != "done":
            say(schedule_views.run_line(row, times))

    return chain.follow(note_failure, tell)
