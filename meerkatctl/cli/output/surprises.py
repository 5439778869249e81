"""Warns of what was accepted, but will probably not do what its writer meant."""

from collections.abc import Iterator, Sequence
from shlex import quote

from meerkatctl.cli.output.printing import warn
from meerkatctl.client import Client, Why
from meerkatctl.core.access import patterns
from meerkatctl.core.schedules.overlay import Payload
from meerkatctl.core.schedules.view import ScheduleView, spec_of
from meerkatctl.core.targets.destinations import is_route
from meerkatctl.core.timing import rules
from meerkatctl.core.values import durations, moments
from meerkatctl.core.values.text import listed, quoted, suggestion
from meerkatctl.display import wording

_LONG_PAST = 600  # seconds


def of_timing(view: ScheduleView, typed: Payload, now: int) -> Iterator[str]:
    """`typed` are the fields that flags gave, and `now` is in epoch seconds."""
    update = f"meerkatctl schedule update {view.id}"
    zone = f" --timezone {quote(typed['timezone'])}" if typed.get("timezone") else ""
    by_the_clock = f"for a time of day: {update} --cron '0 9 * * *'{zone}"
    if view.every and zone:
        yield f"--every counts from the end of the last turn, so it keeps to no zone's clock; {by_the_clock}"
    if view.every and typed.get("startAt") and view.start_at is not None and view.start_at < now - _LONG_PAST:
        yield f"--start-at is past, so the cadence does not line up with it; {by_the_clock}"
    if view.rrule and zone and not typed.keys() & {"startAt", "rrule"}:
        start = f"{rules.local_start(spec_of(view)):%Y-%m-%d %H:%M}"
        yield f"its rrule counts from the same moment, which is {start} there; to move that too: {update} --start-at"
    if view.at and typed.get("at") and (late := now - moments.parse(view.at) // 1000) > _LONG_PAST:
        if 0 < view.catch_up < late:
            fate = "is dropped"
        else:
            fate = "goes out when it is resumed" if view.paused else "goes out at once"
        yield (
            f"--at was {durations.roughly(late * 1000)} ago, so the call {fate}; "
            f"for a date to come: {update} --at 2030-01-31T09:00:00Z"
        )


def of_waiting(why: Why) -> Iterator[str]:
    """What keeps a call that is due from leaving, although nothing is wrong with its schedule."""
    for sentence, reason in zip(why.reasons, why.details, strict=True):
        if reason.kind in ("held", "breaker", "retryAfter", "noNode"):
            yield sentence


def of_name(view: ScheduleView, namesakes: Sequence[ScheduleView]) -> Iterator[str]:
    if first := next((each for each in namesakes if each.id != view.id), None):
        yield (
            f"this name is also that of {first.id} ({wording.rule(first)}), and each goes its own way; to change that "
            f"one instead: meerkatctl schedule delete {view.id}, then meerkatctl schedule update {first.id}; "
            "in a script, use --upsert KEY=VALUE"
        )


def of_replacing(view: ScheduleView, before: Sequence[ScheduleView]) -> Iterator[str]:
    """A key with too few pairs may have adopted a schedule that had no owner."""
    for old in before:
        if lost := old.metadata.keys() - view.metadata.keys():
            yield (
                f"it was {quoted(old.name)}, and has lost the metadata {listed(sorted(lost), 'and')}; "
                f"if that was another job: meerkatctl schedule revert {view.id}, and add a pair to the key"
            )


def warn_of_unknown_routes(client: Client, names: list[str]) -> None:
    known = [route.id for route in client.routes()] if names else []
    for name in names:
        if is_route(name) and not any(patterns.covers(name, each) for each in known):
            warn(f"there is no route {quoted(name)} yet; {suggestion(name, known, 'see meerkatctl route list')}")
