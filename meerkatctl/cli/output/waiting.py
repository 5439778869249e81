"""Asking for runs, and waiting with progress."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, TypeVar

import typer

from meerkatctl.cli.framework.declaring import ExitCode
from meerkatctl.cli.output import schedule_views, surprises
from meerkatctl.cli.output.printing import Format, print_json, print_lines, print_result, say
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Conflict, NotFound, ReplayBatch, RunView, ScheduleView
from meerkatctl.client.following import Chain, follow_batch
from meerkatctl.core.values.text import quoted
from meerkatctl.display import wording

T = TypeVar("T")

Wait = Annotated[
    bool, typer.Option("--wait", help="Follow it through retries and deferrals. Exits 1 unless it ends as done.")
]


def request_runs(
    client: Client, wanted: Sequence[tuple[ScheduleView, str | None]], wait: bool, output: Format, *, many: bool = False
) -> None:
    """Runs each schedule now, or replays the row beside it. Among `many`, one that is not ready is passed over."""
    chains, asked = [], []
    for view, replay_of in wanted:
        chain = Chain(client, view, replay_of) if wait else None
        try:
            asked.append(client.run(view.id, replay_of=replay_of))
        except Conflict as refusal:
            if not many:
                raise
            say(f"passed over: {refusal.message}")
            continue
        say(f"replaying {replay_of} of {quoted(view.name)}" if replay_of else f"running {quoted(view.name)} now")
        if not many:
            _warn_if_it_must_wait(client, view)
        chains += [chain] if chain else []
    endings = [_await(chain, Times(client.context.timezone)) for chain in chains]
    results: Sequence[RunView | ScheduleView] = endings if wait else asked
    if output is Format.JSON:
        print_json(results if many else results[0])
    elif output is Format.IDS:
        print_lines(result.id for result in results)
    elif endings:
        schedule_views.print_runs(endings, output, Times(client.context.timezone))
    if len(asked) < len(wanted) or any(row.state != "done" for row in endings):
        raise typer.Exit(ExitCode.REFUSED)


def _warn_if_it_must_wait(client: Client, view: ScheduleView) -> None:
    with suppress(NotFound):  # its service may have deleted it on being called
        for warning in surprises.of_waiting(client.why(view.id)):
            say(f"warning: {warning}")


def tell_of_batch(client: Client, batch: ReplayBatch, wait: bool, output: Format) -> None:
    if wait and batch.waiting:
        say(f"waiting for batch {batch.id}; it goes on if you stop waiting")
        batch = _await_batch(client, batch)
    sentence = f"batch {batch.id} is {batch.state}: {wording.progress(batch)}"
    if output is Format.TABLE:
        print_lines([sentence])
    else:
        print_result(batch, output, [batch.id], sentence)
    if batch.waiting and batch.state == "running":
        say(f"follow it with: meerkatctl batch show {batch.id} --wait")
    if wait and (batch.failed or batch.state == "cancelled"):
        raise typer.Exit(ExitCode.REFUSED)


def _await_batch(client: Client, batch: ReplayBatch) -> ReplayBatch:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=batch.total)
        for latest in follow_batch(client, batch):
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
