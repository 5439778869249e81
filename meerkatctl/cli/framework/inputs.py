"""Shared flags, and readers for the values that people type into them."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from meerkatctl.cli.framework.declaring import WrongUsage
from meerkatctl.client import Client, Filters, NotFound, RunView
from meerkatctl.core.errors import about
from meerkatctl.core.schedules.filters import SCHEDULE_STATES
from meerkatctl.core.schedules.identifiers import RUN_ID, split_row_id
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values import durations, local_times, moments, zones
from meerkatctl.core.values.text import listed, quoted
from meerkatctl.system.files import read_text

_MOMENT = re.compile(r"[0-9]{4}[-/].*|0|[0-9]{9}[0-9.]*")  # a number too small for epoch seconds has lost its unit

RefMetadata = Annotated[
    list[str] | None, typer.Option("--meta", metavar="KEY=VALUE", help="Tell apart schedules of one name. Repeats.")
]
Ref = Annotated[str, typer.Argument(metavar="REF", help="A schedule's name, its id, or the start of its id.")]
Since = Annotated[
    str | None, typer.Option(metavar="WHEN", help="How far back: a duration such as 12h, yesterday, or a moment.")
]
DueUntil = Annotated[str | None, typer.Option(metavar="WHEN", help="Only turns that were due by then.")]
RowsOrRef = Annotated[
    list[str] | None,
    typer.Argument(metavar="[ROW_ID]... | [REF]", help="Ids from meerkatctl runs, or -. Or else one schedule."),
]
Unknown = Annotated[bool, typer.Option("--unknown", help="The turns that fell due between a backup and its restore.")]
OptionalRef = Annotated[str | None, typer.Argument(metavar="[REF]", help="One schedule's name or id.")]
NoQuestion = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for whoever looks next.")]
Limit = Annotated[int | None, typer.Option("--limit", "-n", min=1, metavar="N", help="Show at most this many.")]


@dataclass
class OneSchedule:
    ref: Ref
    meta: RefMetadata = None

    def find(self, client: Client) -> ScheduleView:
        return client.find(self.ref, meta=pairs("--meta", self.meta))


@dataclass
class FilterFlags:
    meta: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Metadata; KEY=~EXPRESSION searches. Repeats.")
    ] = None
    route: Annotated[str | None, typer.Option(metavar="ID", help="Only this route's.")] = None
    tenant: Annotated[str | None, typer.Option(metavar="ID", help="Only this organisation's.")] = None
    state: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STATE", help=f"Only these states, with commas. A schedule may be {listed(SCHEDULE_STATES)}."
        ),
    ] = None

    def __bool__(self) -> bool:
        return self != FilterFlags()

    @property
    def can_go_with_a_ref(self) -> bool:
        """Whether no filter but --meta is given, which tells apart schedules of one name."""
        return self == FilterFlags(meta=self.meta)

    def check(self, client: Client) -> None:
        client.check_filters(self.filters())

    def find(self, client: Client, ref: str) -> ScheduleView:
        return client.find(ref, meta=self.filters().meta)

    def beside(self, schedule_id: str | None) -> Filters:
        """The filters of a command that takes either them or one schedule."""
        if schedule_id and not self.can_go_with_a_ref:
            raise WrongUsage("name one schedule, or filter by --route, --tenant and --state, but not both")
        return Filters() if schedule_id else self.filters()

    def find_schedule_or_run(self, client: Client, ref: str) -> ScheduleView | RunView:
        try:
            return self.find(client, ref)
        except NotFound:
            if not (split_row_id(ref) or re.fullmatch(RUN_ID, ref)):
                raise
        return client.get_run(ref)

    def filters(self) -> Filters:
        meta, state = pairs("--meta", self.meta), ",".join(self.state) if self.state else None
        if any(value == "~" for _, value in meta):  # as from an unset variable
            raise WrongUsage("--meta is empty after its ~; give an expression, or write KEY=~.* for any value")
        return Filters(meta=meta, route=self.route, tenant=self.tenant, state=state)


@dataclass
class DeletionFlags:
    deleted_by: Annotated[str | None, typer.Option(metavar="NAME", help="Only those that this token deleted.")] = None
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="Only those deleted since then, as 1h.")] = None

    def __bool__(self) -> bool:
        return self != DeletionFlags()

    def start(self, timezone: str | None) -> int | None:
        return ago_or_moment("--since", self.since, timezone)


def rows_given(arguments: list[str]) -> list[str]:
    """The ids of rows: the arguments themselves, or for - the words of standard input."""
    return read_text(Path("-")).split() if arguments == ["-"] else arguments


def pairs(flag: str, texts: Iterable[str] | None, separator: str = "=") -> list[tuple[str, str]]:
    found = []
    for text in texts or ():
        key, has_separator, value = text.partition(separator)
        if not has_separator:
            example = "KEY=VALUE" if separator == "=" else "'Name: value'"
            raise WrongUsage(f"{flag} {quoted(text)} has no {separator}; write {example}")
        found.append((key.strip(), value if separator == "=" else value.strip()))
    return found


def at_most_one(flags: dict[str, object]) -> None:
    """Refuses flags that exclude each other, given by name with their values."""
    if len(given := [flag for flag, value in flags.items() if value]) > 1:
        raise WrongUsage(f"{listed(given, 'and')} are given together; keep one")


def check_timezone(name: str | None) -> None:
    with about("--timezone"):
        zones.zone(name or "UTC")


def names(texts: Iterable[str] | None) -> list[str]:
    """Collects the values of a flag that may be repeated, and may hold several with commas."""
    return [name.strip() for text in texts or () for name in text.split(",") if name.strip()]


def from_now(flag: str, text: str, start: str | None = None) -> str:
    """Returns the moment that lies a typed duration after `start`, or else after now."""
    with about(flag):
        return moments.rfc3339((moments.parse(start) if start else now()) + durations.parse(text))


def moment(flag: str, text: str | None, timezone: str | None) -> str | None:
    """Reads a typed moment into RFC 3339. One without an offset is in `timezone`, or else the machine's zone."""
    if not text:
        return None
    with about(flag):
        return moments.rfc3339(local_times.parse(text, zones.zone(timezone) if timezone else None, now()))


def end(length: str | None, until: str | None, timezone: str | None, start: str | None = None) -> str | None:
    """Reads --for, which counts from `start` or else from now, or --until."""
    at_most_one({"--for": length, "--until": until})
    return from_now("--for", length, start) if length else moment("--until", until, timezone)


def ago_or_moment(flag: str, text: str | None, timezone: str | None) -> int | None:
    """Reads a moment, or a duration such as `12h` as that long ago. Returns epoch seconds."""
    if not text:
        return None
    if local_times.is_local(text) or _MOMENT.fullmatch(text):
        return moments.parse(moment(flag, text, timezone) or "") // 1000
    with about(flag):
        return max(now() - durations.parse(text.removesuffix(" ago")), 0) // 1000


def window(since: str | None, until: str | None, timezone: str | None) -> tuple[int | None, int | None]:
    """Reads --since and --until into epoch seconds."""
    return ago_or_moment("--since", since, timezone), ago_or_moment("--until", until, timezone)


def now() -> int:
    return time.time_ns() // 1_000_000
