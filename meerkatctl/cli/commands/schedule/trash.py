"""Deleting and restoring."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from meerkatctl.cli.commands.schedule.choosing import Everything, Refs, find_named, summary
from meerkatctl.cli.framework.declaring import Yes, command, confirm, group
from meerkatctl.cli.framework.inputs import DeletionFlags, FilterFlags
from meerkatctl.cli.output import schedule_views, waiting
from meerkatctl.cli.output.printing import Format, Output, print_result, say
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Conflict, NotFound, ScheduleView
from meerkatctl.client.filters import Metadata
from meerkatctl.core.values.text import counted, quoted
from meerkatctl.display import wording

verbs = group()


@command(verbs, "delete", "meerkatctl schedule delete close\nmeerkatctl schedule delete --meta env=preview --dry-run")
def delete(
    client: Client,
    filters: FilterFlags,
    refs: Refs = None,
    everything: Everything = False,
    purge: Annotated[
        bool, typer.Option("--purge", help="Erase it for good with its history, also from the trash.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be deleted.")] = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Put schedules in the trash, from which schedule restore brings them back."""
    find = partial(_find_to_purge, client) if purge else client.find
    if not (doomed := find_named(find, refs, filters, everything)):
        doomed = [*client.schedules(filters.filters()), *(client.deleted(filters.filters()) if purge else ())]
    if dry_run:
        schedule_views.print_schedules(doomed, output, Times(client.context.timezone), "no schedule matches")
        say(f"this would {'purge' if purge else 'delete'} {counted(len(doomed), 'schedule')}")
        return
    if doomed:
        confirm(f"Erase {wording.naming(doomed)} for good?" if purge else f"Delete {wording.naming(doomed)}?", yes)
    one_by_one = doomed
    if doomed and filters and not refs:  # the daemon holds each against the filters again as it deletes
        deleted = client.delete_matching(filters.filters(), patterns=True)
        # A delete changes a state, so the filters may not find those in the trash.
        gone = {view.id for view in (*deleted, *client.deleted(filters.filters()))} if purge else set()
        one_by_one = [view for view in doomed if view.id in gone]
        doomed = list({view.id: view for view in (*deleted, *one_by_one)}.values())
    for view in waiting.with_progress(one_by_one, "deleting"):
        with suppress(NotFound):  # it is gone already, as where the trash is off
            client.delete(view.id, purge=purge)
    sentence = summary(doomed, "purged" if purge else "deleted", "none matches")
    print_result(doomed, output, (view.id for view in doomed), sentence)


@command(verbs, "restore", "meerkatctl schedule restore close\nmeerkatctl schedule restore --deleted-by bob --since 1h")
def restore(
    client: Client,
    filters: FilterFlags,
    deletion: DeletionFlags,
    refs: Refs = None,
    everything: Everything = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Bring schedules back from the trash, with their ids, history, versions and pauses."""
    if named := find_named(client.find_deleted, refs, filters, everything or bool(deletion)):
        restored = [client.restore(view.id) for view in named]
    else:
        confirm("Restore everything in the trash?", yes or bool(filters or deletion))
        wanted, since = filters.filters(), deletion.start(client.context.timezone)
        restored = client.restore_matching(wanted, deleted_by=deletion.deleted_by, since=since, everything=everything)
        for view in client.deleted(wanted, deleted_by=deletion.deleted_by, since=since, hide_bodies=True):
            say(f"passed over {quoted(view.name)} ({view.id}): a live schedule has taken its place")
    print_result(
        restored,
        output,
        (view.id for view in restored),
        summary(restored, "restored", "nothing was restored; see meerkatctl schedule list --deleted"),
    )
    for held in wording.pauses(restored):
        say(f"  still: {held}")


def _find_to_purge(client: Client, ref: str, *, meta: Metadata) -> ScheduleView:
    """A name that fits a live schedule and a deleted one is refused, since a purge cannot be undone."""
    found: list[ScheduleView] = []
    for find in (client.find, client.find_deleted):
        with suppress(NotFound):
            found.append(find(ref, meta=meta))
    if len(found) > 1:
        raise Conflict(f"{quoted(ref)} could be {found[0].id}, or {found[1].id} in the trash; use one id")
    return found[0] if found else client.find(ref, meta=meta)
