"""Asking for past turns to be sent again or dismissed: which turns that names, and how a batch of them is shown."""

from typing import Literal, NamedTuple

from meerkatctl.core.errors import Invalid, about, in_field
from meerkatctl.core.routing import rates
from meerkatctl.core.schedules.identifiers import split_row_id
from meerkatctl.core.schedules.record import TurnOutcome
from meerkatctl.core.values import decoding, moments
from meerkatctl.core.values.declarations import readable_by
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.core.values.moments import LATEST
from meerkatctl.core.values.structs import Open, Wire
from meerkatctl.core.values.text import check_count, check_note, quoted
from meerkatctl.core.wire import Reason

MAX_TURNS = 100_000

Which = Literal["undone", "latest", "all", "calendar", "rows", "unknown"]
# What a turn's outcome must still be when it is taken. The other requests take it whatever became of it.
OUTCOME_WANTED: dict[Which, TurnOutcome] = {"undone": "undone", "latest": "undone", "unknown": "unknown"}
BatchState = Literal["running", "finished", "cancelled"]


class ReplayRequest(Wire, kw_only=True):
    """`since` and `until` are on when a turn was due, and both count; for `latest`, `since` is on when it ended.

    `rows` are history rows' ids. Of a row that stands for several turns the latest is sent, or with `each` all.
    A turn keeps its identifier unless it is done, or `again` is set.
    """

    which: Which
    since: str | float | None = None
    until: str | float | None = None
    rows: list[str] = []
    each: bool = False
    again: bool = False
    rate: str | None = None
    dry_run: bool = False


class DismissRequest(Wire, kw_only=True):
    """Turns that need nothing more. `since` and `until` are on when a turn was due. `rows` are history rows' ids."""

    which: Literal["undone", "unknown", "rows"] = "undone"
    since: str | float | None = None
    until: str | float | None = None
    rows: list[str] = []
    note: str | None = None
    dry_run: bool = False


class Dismissal(Wire, kw_only=True):
    """How many turns were dismissed, or would be."""

    total: int
    by_route: dict[str, int] = {}  # of a dry run that names no rows, the most first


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
    waiting_for: list[Reason] = []  # what holds it up. A list of batches leaves this out
    by_route: dict[str, int] = {}  # of a dry run: its turns by route or target, the most first


class Replays(NamedTuple):
    """A checked request."""

    which: Which
    since: int
    until: int
    rows: list[tuple[str, int]]  # each a schedule's id and an ordinal
    rate: str | None
    dry_run: bool
    each: bool
    again: bool


def read_request(data: bytes, now: int) -> Replays:
    return _checked(decoding.read(data, ReplayRequest, {"rate": readable_by(rates.parse)}), now)


def read_dismissal(data: bytes, now: int) -> tuple[Replays, str]:
    """The turns, as a replay would name them, and the note."""
    it = decoding.read(data, DismissRequest, {"note": check_note})
    which = "rows" if it.rows and it.which == "undone" else it.which
    request = ReplayRequest(which=which, since=it.since, until=it.until, rows=it.rows, dry_run=it.dry_run)
    return _checked(request, now), it.note or ""


def _checked(request: ReplayRequest, now: int) -> Replays:
    with about("since"):
        if request.since is None and request.which in ("latest", "all", "calendar"):
            raise Invalid("it is required; give the earliest due time, such as 2030-01-31T09:00:00Z")
        since = moments.parse(request.since or 0)
        if since > now:
            raise Invalid("it is in the future, and this is about past turns; give an earlier moment")
    with about("until"):
        until = now if request.until is None else moments.parse(request.until)
        if until < since:
            raise Invalid("it is before since; give a later moment")
        if until > now + MINUTE and request.which == "calendar":
            raise Invalid("it is in the future, and those turns will go by themselves; leave it out")
    with about("rows"):
        rows = _rows(request)
    if request.which == "calendar":
        until = min(moments.end_of_second(until), now)
    else:  # a run-now may be due a moment after it was asked for
        until = LATEST if request.until is None else moments.end_of_second(until)
    each = request.each or request.which == "all"
    return Replays(request.which, since, until, rows, request.rate, request.dry_run, each, request.again)


def progress(state: BatchState, queued: int, sent: int) -> tuple[BatchState, int]:
    """A batch's state, and how many turns it waits for. Once cancelled, it waits only for those that were sent."""
    if state != "running":
        return state, sent
    return "running" if queued + sent else "finished", queued + sent


def too_many() -> Invalid:
    return in_field("since", f"this names over {MAX_TURNS:,} turns; narrow the time or the filters")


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
