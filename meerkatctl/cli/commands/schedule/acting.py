"""Pausing, resuming, running and cancelling."""

from dataclasses import replace
from typing import Annotated

import typer

from meerkatctl.cli.commands.schedule.choosing import Everything, Refs, find_named, summary
from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import Yes, can_ask, command, confirm, group
from meerkatctl.cli.framework.inputs import FilterFlags, Note, OneSchedule
from meerkatctl.cli.output import waiting
from meerkatctl.cli.output.printing import Format, Output, print_result, say
from meerkatctl.cli.output.times import Times
from meerkatctl.cli.output.waiting import Wait
from meerkatctl.client import Client, Conflict, Filters, ScheduleView
from meerkatctl.core.values.text import counted, quoted
from meerkatctl.display import wording

verbs = group()


@command(
    verbs,
    "pause",
    """
    meerkatctl schedule pause close
    meerkatctl schedule pause --route orders --note 'database upgrade' --for 2h
    """,
)
def pause(
    client: Client,
    filters: FilterFlags,
    refs: Refs = None,
    everything: Everything = False,
    note: Note = None,
    length: Annotated[str | None, typer.Option("--for", metavar="DURATION", help="Resume after this long.")] = None,
    until: Annotated[str | None, typer.Option(metavar="MOMENT", help="Resume at this moment.")] = None,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Stop new calls, retries included. A run in flight is left alone."""
    until = inputs.end(length, until, client.context.timezone)
    if named := find_named(client.find, refs, filters, everything):
        earlier, matches = [], [client.pause(each.id, note=note, until=until) for each in named]
    else:
        confirm("Pause every schedule?", yes or bool(filters))
        earlier = _paused_among(client, _where_to_look_for_pauses(filters.filters()))
        matches = client.pause_matching(filters.filters(), everything=everything, note=note, until=until)
    left_alone = {view.id for view in earlier}
    paused = [view for view in matches if view.id not in left_alone]
    ends = paused and paused[0].paused_until
    sentence = summary(paused, "paused", "all that match were paused already" if earlier else "none matches")
    sentence += f" until {Times(client.context.timezone).full(ends)}" if ends else ""
    print_result(matches, output, (view.id for view in matches), sentence)
    for held in wording.pauses(earlier):
        say(f"  left alone: {held}")


@command(
    verbs,
    "resume",
    """
    meerkatctl schedule resume close
    meerkatctl schedule resume --route orders --paused-by night-shift --skip-missed
    """,
)
def resume(
    client: Client,
    filters: FilterFlags,
    refs: Refs = None,
    everything: Everything = False,
    skip_missed: Annotated[bool, typer.Option("--skip-missed", help="Drop what is owed instead.")] = False,
    paused_by: Annotated[str | None, typer.Option(metavar="NAME", help="Lift only this token's pauses.")] = None,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """End a pause. The latest missed turn goes out, if it is within the schedule's catch-up.

    On a terminal it asks first if a filter matches pauses that differ in who made them, or why.
    """
    if named := find_named(client.find, refs, filters, everything or (paused_by is not None and not refs)):
        lifted = [view for view in named if view.paused and paused_by in (None, view.paused_by)]
        shown = [client.resume(view.id, skip_missed=skip_missed) if view in lifted else view for view in named]
    else:
        wanted = _where_to_look_for_pauses(replace(filters.filters(), paused_by=paused_by))
        lifted = _paused_among(client, wanted)
        if (question := wording.lifting_question(lifted)) and can_ask():
            confirm(question, yes)
        else:
            confirm("Resume every schedule?", yes or bool(filters) or paused_by is not None)
        matches = client.resume_matching(wanted, skip_missed=skip_missed) if lifted else []
        were_paused = {view.id for view in lifted}
        shown = [view for view in matches if view.id in were_paused]
    sentence = summary(lifted, "resumed", "none that matches is paused" + (f" by {paused_by}" if paused_by else ""))
    print_result(shown, output, (view.id for view in shown), sentence)
    for held in wording.pauses(lifted):
        say(f"  lifted: {held}")


@command(verbs, "run", "meerkatctl schedule run close --wait")
def run(client: Client, schedule: OneSchedule, wait: Wait = False, output: Output = Format.TABLE) -> None:
    """Send the turn that is owed now, or else a new one.

    A waiting retry is brought forward. It uses up a single date, and leaves a calendar's next turn in place.
    """
    waiting.request_run(client, schedule.find(client), None, wait, output)


@command(verbs, "cancel", "meerkatctl schedule cancel close")
def cancel(client: Client, schedule: OneSchedule) -> None:
    """End the run in flight as cancelled, and arm the next turn."""
    view = schedule.find(client)
    client.cancel(view.id)
    say(f"cancelled the run of {quoted(view.name)}")


@command(verbs, "recheck", "meerkatctl schedule recheck")
def recheck(client: Client, output: Output = Format.TABLE) -> None:
    """Try again the schedules that status lists as set aside. Exits 1 if any still cannot be read."""
    result = client.recheck()
    print_result(result, output, (), f"restored {counted(result.restored, 'schedule')}")
    if result.unreadable:
        raise Conflict(f"{counted(result.unreadable, 'schedule')} still cannot be read; see meerkatctl status")


def _where_to_look_for_pauses(filters: Filters) -> Filters:
    """A state that is given stays, since a paused schedule can also be silent."""
    return replace(filters, state=filters.state or "paused")


def _paused_among(client: Client, filters: Filters) -> list[ScheduleView]:
    return [view for view in client.schedules(filters) if view.paused]
