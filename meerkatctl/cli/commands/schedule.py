"""meerkatctl schedule: write schedules, look at them, and act on them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, Yes, can_ask, command, confirm, noun
from meerkatctl.cli.framework.field_flags import FieldFlags, unset
from meerkatctl.cli.framework.inputs import DeletionFlags, FilterFlags, Limit, OneSchedule, Ref
from meerkatctl.cli.output import schedule_views, surprises, waiting
from meerkatctl.cli.output.printing import Format, Output, print_json, print_lines, print_result, say
from meerkatctl.cli.output.times import Times
from meerkatctl.cli.output.waiting import Wait
from meerkatctl.client import Client, Conflict, Draft, Filters, NotFound, ScheduleView, draft_of, json_body
from meerkatctl.client.filters import Metadata
from meerkatctl.core.schedules.filters import META, read_filter, upsert_key
from meerkatctl.core.schedules.overlay import TIMINGS, Payload, payload_of
from meerkatctl.core.schedules.versions import last_of_fields
from meerkatctl.core.values.text import counted, quoted
from meerkatctl.display import wording

app, verbs = noun("schedule", "Create, list, change, pause, run, delete and restore schedules.")

Refs = Annotated[list[str] | None, typer.Argument(metavar="[REF]...", help="Names, ids, or the starts of ids.")]
Everything = Annotated[bool, typer.Option("--all", help="Every schedule.")]
_PAUSES_SHOWN = 5


@command(
    verbs,
    "create",
    """
    meerkatctl schedule create close --route orders --path /jobs/close --every 1h --role closer
    meerkatctl schedule create nightly --route orders --cron '30 2 * * *' --timezone Europe/Paris
    meerkatctl schedule create remind --route mail --in 2h --body '{"user": 42}' --upsert user=42
    meerkatctl schedule create launch --route mail --at '2030-01-31 09:00' --timezone Europe/Paris
    meerkatctl schedule create -f schedule.json
    """,
)
def create(
    client: Client,
    flags: FieldFlags,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Need not be unique.")] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Repeating the command with this key, within a day, adds nothing.")
    ] = None,
    upsert: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Replace the schedule that has this metadata, if any. Repeats."),
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Create a schedule, and say when it will first fire.

    If the daemon does not answer, it is asked again under the same key, so a lost answer never makes two.
    """
    if upsert and idempotency_key:
        raise WrongUsage("--upsert and --idempotency-key are given together; keep one")
    if flags.file is None:
        given = flags.given().keys()
        for needed, is_there in (
            ("a NAME", name is not None),
            ("--route, or another target", given & {"routeId", "target"}),
            ("--every, --cron, --at or --in", given & set(TIMINGS)),
        ):
            if not is_there:
                raise WrongUsage(f"a schedule needs {needed}")
    payload = flags.over({}, client.context.timezone) | ({} if name is None else {"name": name})
    if upsert:
        key = upsert_key(read_filter((META + name, value) for name, value in inputs.pairs("--upsert", upsert)))
        before = client.schedules(Filters(meta=key), limit=1, hide_bodies=True)
        view = client.upsert(key, payload)
        _announce(client, view, *(("replaced", "next") if before else ("created", "first")), output, flags.given())
        warnings = surprises.of_replacing(view, before)
    else:
        view = client.create(payload, idempotency_key=idempotency_key)
        _announce(client, view, "created", "first", output, flags.given())
        warnings = surprises.of_name(view, client.schedules(Filters(name=view.name), limit=2, hide_bodies=True))
    for warning in warnings:
        say(f"warning: {warning}")


@command(
    verbs,
    "list",
    """
    meerkatctl schedule list --state failing
    meerkatctl schedule list --meta 'station=~^st-' -o ids
    meerkatctl schedule list --deleted --since 1h
    """,
)
def list_schedules(
    client: Client,
    filters: FilterFlags,
    deletion: DeletionFlags,
    search: Annotated[str | None, typer.Option("--search", "-q", metavar="TEXT", help="Part of a name.")] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="ORDER", help="name (default), next, last, attention, slow.")
    ] = None,
    limit: Limit = None,
    deleted: Annotated[bool, typer.Option("--deleted", help="List the trash instead.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """List schedules. The states are paused, running, finished, failing and waiting; --state also takes silent."""
    wanted = replace(filters.filters(), q=search)
    if deleted or deletion:
        if sort:
            raise WrongUsage("the trash is listed by the time of deletion; leave --sort out")
        trash = client.deleted(
            wanted,
            deleted_by=deletion.deleted_by,
            since=deletion.start(client.context.timezone),
            hide_bodies=output is not Format.JSON,
            limit=limit,
        )
        schedule_views.print_deleted(trash, output, Times(client.context.timezone))
        return
    found = client.schedules(wanted, sort=sort, limit=limit, hide_bodies=output is not Format.JSON)
    if_empty = "no schedule matches" if filters or search else "no schedules yet; see meerkatctl schedule create --help"
    schedule_views.print_schedules(found, output, Times(client.context.timezone), if_empty)


@command(verbs, "show", "meerkatctl schedule show close\nmeerkatctl schedule show close --payload > close.json")
def show(
    client: Client,
    schedule: OneSchedule,
    payload: Annotated[bool, typer.Option("--payload", help="Print the JSON that recreates it.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Show one schedule."""
    view = schedule.find(client)
    if payload or output is Format.JSON:
        print_json(draft_of(view) if payload else view)
    elif output is Format.IDS:
        print_lines([view.id])
    else:
        schedule_views.print_schedule(view, client.versions(view.id), Times(client.context.timezone))


@command(
    verbs,
    "update",
    """
    meerkatctl schedule update close --every 30m
    meerkatctl schedule update close --meta team=sales --unset header.X-Debug --unset end-at
    """,
)
def update(
    client: Client,
    ref: Ref,
    flags: FieldFlags,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Rename it.")] = None,
    unset_fields: Annotated[
        list[str] | None, typer.Option("--unset", metavar="FIELD", help="Remove a field, meta.KEY or header.NAME.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Change only the fields given.

    --meta and --header add to what is there; --role replaces the roles. It is refused if someone else writes first.
    """
    if flags == FieldFlags() and name is None and not unset_fields:
        raise WrongUsage("nothing to change; give a flag, such as --every 30m")

    def change(draft: Draft) -> Payload:
        payload = payload_of(json_body(draft))
        for field in unset_fields or ():
            unset(payload, field)
        return flags.over(payload, client.context.timezone) | ({} if name is None else {"name": name})

    _announce(
        client, client.update(_to_update(client, ref, flags).id, change), "updated", "next", output, flags.given()
    )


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
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for whoever looks next.")] = None,
    length: Annotated[str | None, typer.Option("--for", metavar="DURATION", help="Resume after this long.")] = None,
    until: Annotated[str | None, typer.Option(metavar="MOMENT", help="Resume at this moment.")] = None,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Stop new calls, retries included. A run in flight is left alone."""
    if length and until:
        raise WrongUsage("--for and --until are given together; keep one")
    until = inputs.from_now("--for", length) if length else inputs.moment("--until", until, client.context.timezone)
    if named := _named(client.find, refs, filters, everything):
        earlier, matches = [], [client.pause(each.id, note=note, until=until) for each in named]
    else:
        confirm("Pause every schedule?", yes or bool(filters))
        earlier = _paused_among(client, filters.filters())
        matches = client.pause_matching(filters.filters(), everything=everything, note=note, until=until)
    left_alone = {view.id for view in earlier}
    paused = [view for view in matches if view.id not in left_alone]
    ends = paused and paused[0].paused_until
    sentence = _sentence(paused, "paused", "all that match were paused already" if earlier else "none matches")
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
    if named := _named(client.find, refs, filters, everything or (paused_by is not None and not refs)):
        lifted = [view for view in named if view.paused and paused_by in (None, view.paused_by)]
        shown = [client.resume(view.id, skip_missed=skip_missed) if view in lifted else view for view in named]
    else:
        wanted = replace(filters.filters(), paused_by=paused_by)
        lifted = _paused_among(client, wanted)
        pauses = wording.pauses(lifted)
        if len(pauses) > 1 and can_ask():
            confirm(f"These pauses differ ({'; '.join(pauses[:_PAUSES_SHOWN])}). Lift them all?", yes)
        else:
            confirm("Resume every schedule?", yes or bool(filters) or paused_by is not None)
        shown = client.resume_matching(replace(wanted, state="paused"), skip_missed=skip_missed) if lifted else []
    sentence = _sentence(lifted, "resumed", "none that matches is paused" + (f" by {paused_by}" if paused_by else ""))
    print_result(shown, output, (view.id for view in shown), sentence)
    for held in wording.pauses(lifted):
        say(f"  lifted: {held}")


@command(verbs, "recheck", "meerkatctl schedule recheck")
def recheck(client: Client, output: Output = Format.TABLE) -> None:
    """Try again the schedules that status lists as set aside. Exits 1 if any still cannot be read."""
    result = client.recheck()
    print_result(result, output, (), f"restored {counted(result.restored, 'schedule')}")
    if result.unreadable:
        raise Conflict(f"{counted(result.unreadable, 'schedule')} still cannot be read; see meerkatctl status")


@command(verbs, "run", "meerkatctl schedule run close --wait")
def run(client: Client, schedule: OneSchedule, wait: Wait = False, output: Output = Format.TABLE) -> None:
    """Bring the next turn forward to now. It uses up a single date, and leaves a calendar's next turn in place."""
    waiting.request_runs(client, [(schedule.find(client), None)], wait, output)


@command(verbs, "cancel", "meerkatctl schedule cancel close")
def cancel(client: Client, schedule: OneSchedule) -> None:
    """End the run in flight as cancelled, and arm the next turn."""
    view = schedule.find(client)
    client.cancel(view.id)
    say(f"cancelled the run of {quoted(view.name)}")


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
    if not (doomed := _named(find, refs, filters, everything)):
        doomed = [*client.schedules(filters.filters()), *(client.deleted(filters.filters()) if purge else ())]
    if dry_run:
        schedule_views.print_schedules(doomed, output, Times(client.context.timezone), "no schedule matches")
        say(f"this would {'purge' if purge else 'delete'} {counted(len(doomed), 'schedule')}")
        return
    if doomed:
        confirm(f"Erase {wording.naming(doomed)} for good?" if purge else f"Delete {wording.naming(doomed)}?", yes)
    for view in waiting.with_progress(doomed, "deleting"):
        client.delete(view.id, purge=purge)
    sentence = _sentence(doomed, "purged" if purge else "deleted", "none matches")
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
    if named := _named(client.find_deleted, refs, filters, everything or bool(deletion)):
        restored = [client.restore(view.id) for view in named]
    else:
        confirm("Restore everything in the trash?", yes or bool(filters or deletion))
        wanted, since = filters.filters(), deletion.start(client.context.timezone)
        restored = client.restore_matching(wanted, deleted_by=deletion.deleted_by, since=since, everything=everything)
    print_result(restored, output, (view.id for view in restored), _sentence(restored, "restored", "none matches"))
    for held in wording.pauses(restored):
        say(f"  still: {held}")


@command(verbs, "history", "meerkatctl schedule history close")
def history(client: Client, schedule: OneSchedule, output: Output = Format.TABLE) -> None:
    """Show who changed or paused a schedule, and how. For its calls, see meerkatctl runs."""
    schedule_views.print_versions(client.versions(schedule.find(client).id), output, Times(client.context.timezone))


@command(verbs, "revert", "meerkatctl schedule revert close\nmeerkatctl schedule revert close --to 3")
def revert(
    client: Client,
    schedule: OneSchedule,
    to: Annotated[int | None, typer.Option(min=1, metavar="N", help="A version from schedule history.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Undo the last change to a schedule's fields, or go back to a version. The pause stays as it is."""
    view = schedule.find(client)
    if to is None:
        if (last := last_of_fields(client.versions(view.id))) is None:
            raise Conflict(f"{quoted(view.name)} has no change to undo; see meerkatctl schedule history")
        to = last.version - 1
    _announce(client, client.revert(view.id, to), f"went back to version {to} of", "next", output, {})


def _to_update(client: Client, ref: str, flags: FieldFlags) -> ScheduleView:
    """Here --meta writes, so it narrows only a name that needs it."""
    try:
        return client.find(ref)
    except Conflict:
        with suppress(NotFound):
            return client.find(ref, meta=flags.given().get("metadata", {}))
        raise


def _find_to_purge(client: Client, ref: str, *, meta: Metadata) -> ScheduleView:
    """A name that fits a live schedule and a deleted one is refused, since a purge cannot be undone."""
    found: list[ScheduleView] = []
    for find in (client.find, client.find_deleted):
        with suppress(NotFound):
            found.append(find(ref, meta=meta))
    if len(found) > 1:
        raise Conflict(f"{quoted(ref)} could be {found[0].id}, or {found[1].id} in the trash; use one id")
    return found[0] if found else client.find(ref, meta=meta)


def _named(
    find: Callable[..., ScheduleView], refs: list[str] | None, filters: FilterFlags, everything: bool
) -> list[ScheduleView]:
    """All are found before any is touched, so one bad reference does nothing."""
    if (everything or not filters.only_narrow) if refs else not (filters or everything):
        raise WrongUsage("name schedules, or give filters (--meta, --route, --tenant, --state) or --all; one of these")
    found = (find(ref, meta=filters.filters().meta) for ref in refs or ())
    return list({view.id: view for view in found}.values())


def _paused_among(client: Client, filters: Filters) -> list[ScheduleView]:
    if filters.state and "paused" not in inputs.names([filters.state]):
        client.schedules(filters, limit=1)  # a state that is misspelt is still refused
        return []
    return client.schedules(replace(filters, state="paused"))


def _sentence(views: list[ScheduleView], verb: str, if_none: str) -> str:
    return f"{verb} {wording.naming(views)}" if views else f"{verb} 0 schedules: {if_none}"


def _announce(client: Client, view: ScheduleView, verb: str, which: str, output: Format, typed: Payload) -> None:
    coming = schedule_views.coming_call(view, which, times := Times(client.context.timezone))
    if output is Format.TABLE:
        print_lines([f"{verb} {view.id} {quoted(view.name)}; {coming}"])
    else:
        print_result(view, output, [view.id], f"{verb} {quoted(view.name)}; {coming}")
    for warning in (
        *schedule_views.rule_warnings(view),
        *surprises.of_timing(view, typed, times.now),
        *client.why(view.id).warnings,
    ):
        say(f"warning: {warning}")
