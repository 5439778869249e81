"""Creating and changing a schedule."""

from contextlib import suppress
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, command, group
from meerkatctl.cli.framework.field_flags import FieldFlags, unset
from meerkatctl.cli.framework.inputs import OneSchedule, Ref
from meerkatctl.cli.output import schedule_views, surprises
from meerkatctl.cli.output.printing import Format, Output, print_lines, print_result, warn
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Conflict, Draft, Filters, NotFound, ScheduleView, json_body
from meerkatctl.core.schedules.filters import META, read_filter, upsert_key
from meerkatctl.core.schedules.overlay import TIMINGS, Payload, payload_of
from meerkatctl.core.schedules.versions import last_of_fields
from meerkatctl.core.values.text import quoted

verbs = group()


@command(
    verbs,
    "create",
    """
    meerkatctl schedule create close --route orders --path /jobs/close --every 1h --role closer
    meerkatctl schedule create nightly --route orders --cron '30 2 * * *' --timezone Europe/Paris
    meerkatctl schedule create water --route garden --rrule 'FREQ=DAILY;INTERVAL=3' --start-at 2030-03-25T09:00:00Z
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
    if flags.file is None:
        given = flags.given().keys()
        for needed, is_there in (
            ("a NAME", name is not None),
            ("--route, or another target", given & {"routeId", "target"}),
            ("--every, --cron, --rrule, --at or --in", given & set(TIMINGS)),
        ):
            if not is_there:
                raise WrongUsage(f"a schedule needs {needed}")
    payload = flags.over({}, client.context.timezone) | ({} if name is None else {"name": name})
    if upsert:
        key = upsert_key(read_filter((META + name, value) for name, value in inputs.pairs("--upsert", upsert)))
        matches = client.schedules(Filters(meta=key), limit=50, hide_bodies=True)
        view = client.upsert(key, payload, idempotency_key=idempotency_key)
        before = [each for each in matches if each.id == view.id]
        _announce(client, view, *(("replaced", "next") if before else ("created", "first")), output, flags.given())
        warnings = surprises.of_replacing(view, before)
    else:
        view = client.create(payload, idempotency_key=idempotency_key)
        _announce(client, view, "created", "first", output, flags.given())
        warnings = surprises.of_name(view, client.schedules(Filters(name=view.name), limit=2, hide_bodies=True))
    warn(*warnings)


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


def _announce(client: Client, view: ScheduleView, verb: str, which: str, output: Format, typed: Payload) -> None:
    coming = schedule_views.coming_call(view, which, times := Times(client.context.timezone))
    if output is Format.TABLE:
        print_lines([f"{verb} {view.id} {quoted(view.name)}; {coming}"])
    else:
        print_result(view, output, [view.id], f"{verb} {quoted(view.name)}; {coming}")
    warn(*schedule_views.rule_warnings(view), *surprises.of_timing(view, typed, times.now))
    with suppress(NotFound):  # its service may have deleted it on being called
        why = client.why(view.id)
        warn(*surprises.of_waiting(why), *why.warnings)
