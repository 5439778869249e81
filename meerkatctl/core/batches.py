"""A batch of replays: what may be asked for, which turns that names, and how it is shown."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.routing import rates
from meerkatctl.core.schedules.identifiers import split_row_id
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.timing import rules
from meerkatctl.core.values import decoding, moments
from meerkatctl.core.values.declarations import readable_by
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.core.values.structs import Open, Wire
from meerkatctl.core.values.text import check_count, quoted

MAX_TURNS = 100_000

Which = Literal["undone", "latest", "all", "calendar", "rows"]
OF_UNDONE_TURNS = ("undone", "latest")  # these leave out a turn that has been made good meanwhile
BatchState = Literal["running", "finished", "cancelled"]


class ReplayRequest(Wire, kw_only=True):
    """`since` and `until` are on when a turn was due, and both count; for `latest`, `since` is on when it ended.

    `rows` are history rows' ids."""

    which: Which
    since: str | float | None = None
    until: str | float | None = None
    rows: list[str] = []
    rate: str | None = None
    dry_run: bool = False


class ReplayBatch(Wire, kw_only=True):
    """Turns that are being sent again. `cancelled` counts those that will not be. A dry run has an empty `id`."""

    id: str
    state: Open[BatchState]
    total: int
    done: int
    failed: int
    waiting: int
    cancelled: int
    which: Open[Which]
    rate: str | None = None
    created_at: int
    created_by: str


class Replays(NamedTuple):
    """A checked request."""

    which: Which
    since: int
    until: int
    rows: list[tuple[str, int]]  # each a schedule's id and an ordinal
    rate: str | None
    dry_run: bool


def read_request(data: bytes, now: int) -> Replays:
    request = decoding.read(data, ReplayRequest, {"rate": readable_by(rates.parse)})
    with about("since"):
        if request.since is None and request.which in ("latest", "all", "calendar"):
            raise Invalid("it is required; give the earliest due time, such as 2030-01-31T09:00:00Z")
        since = moments.parse(request.since or 0)
        if since > now:
            raise Invalid("it is in the future, and only past turns can be sent again; give an earlier moment")
    with about("until"):
        until = now if request.until is None else moments.parse(request.until)
        if until < since:
            raise Invalid("it is before since; give a later moment")
        if until > now + MINUTE and request.which == "calendar":
            raise Invalid("it is in the future, and those turns will go by themselves; leave it out")
    with about("rows"):
        rows = _rows(request)
    return Replays(request.which, since, min(moments.end_of_second(until), now), rows, request.rate, request.dry_run)


def calendar_turns(schedule: Schedule, since: int, until: int) -> Iterator[int]:
    """When each turn that its calendar names was due, or would have been."""
    return takewhile(lambda due_at: due_at <= until, rules.calendar_turns_from(schedule, since))


def progress(state: BatchState, queued: int, sent: int) -> tuple[BatchState, int]:
    """A batch's state, and how many turns it waits for. Once cancelled, it waits only for those that were sent."""
    if state != "running":
        return state, sent
    return "running" if queued + sent else "finished", queued + sent


def too_many() -> Invalid:
    return Invalid(f"since: this names over {MAX_TURNS:,} turns; narrow the time or the filters", "since")


def _rows(request: ReplayRequest) -> list[tuple[str, int]]:
    if bool(request.rows) != (request.which == "rows"):
        raise Invalid("give ids if, and only if, which is rows")
    check_count(len(request.rows), MAX_TURNS)
    rows = []
    for text in request.rows:
        if (row := split_row_id(text)) is None:
            raise Invalid(f"{quoted(text)} is not a history row's id; see meerkatctl runs")
        rows.append(row)
    return rows
