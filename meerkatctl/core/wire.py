"""The JSON that the API takes and gives, apart from drafts and configuration. Times are epoch seconds."""

from typing import Any, Literal, NamedTuple

from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Undelivered
from meerkatctl.core.alerting.mutes import Mute
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.schedules.state import Cause, RunState
from meerkatctl.core.values.structs import Open, Wire

MAX_OCCURRENCES = 2000


class RunView(Wire, kw_only=True):
    """A history row: a run that has ended, or turns that never became one.

    Only a list of open runs has the state `open`. There `id` is the run's, and `endedAt` is 0.
    """

    id: str
    schedule_id: str
    schedule_name: str
    route_id: str | None = None
    tenant_id: str | None = None
    run_id: str | None = None
    attempt: int
    node: str | None = None
    due_at: int
    started_at: int
    ended_at: int
    late_ms: int
    duration_ms: int
    state: Open[Literal[RunState, "open"]]
    status: int | None = None
    detail: str
    cause: Open[Cause] | None = None
    of_run: str | None = None
    turns: int | None = None
    session: str | None = None
    turn_id: str | None = None
    trace_id: str | None = None
    answer: str | None = None  # the start of the body, where the route keeps answers
    has_output: bool = False
    # These two are of an open run.
    progress: int | float | None = None
    moved_at: int | None = None  # when its progress or detail last changed


class Occurrence(Wire, kw_only=True):
    """An open run, or a turn to come."""

    due_at: int
    phase: Open[Literal["calling", "accepted", "planned"]]
    estimated: bool = False
    cause: Open[Cause] | None = None
    of_run: str | None = None
    run_id: str | None = None


class Reason(Wire, kw_only=True):
    """One of `why`'s sentences, for a program: `kind` names the matter, and in `parts` a number is a moment."""

    kind: str
    parts: list[str | int]
    is_warning: bool = False


class Why(Wire, kw_only=True):
    """`warnings` are those of the reasons that will spoil the next call. `details` has a `Reason` for each reason."""

    reasons: list[str]
    warnings: list[str] = []
    details: list[Reason] = []


class Report(Wire, kw_only=True):
    """What a service says about work that it accepted."""

    run: str
    state: Literal["running", "done", "failed"] = "running"
    progress: int | float | None = None
    detail: str | None = None
    retry_in: str | None = None
    session: str | None = None  # from a session: it is refused if the run has been resent to another
    output: str | None = None  # with the report that ends the run. Its last 32 KiB are kept


class PauseRequest(Wire, kw_only=True):
    note: str | None = None
    until: str | float | None = None


class ResumeRequest(Wire, kw_only=True):
    skip_missed: bool = False


class RunRequest(Wire, kw_only=True):
    replay_of: str | None = None
    again: bool = False  # a new identifier, although the turn is not done


class RevertRequest(Wire, kw_only=True):
    version: int


class RotateRequest(Wire, kw_only=True):
    now: bool = False


class Rotation(Wire, kw_only=True):
    """A new signing key: its id, when it begins to sign, and until when the key before it is published."""

    kid: str
    signs_from: int
    old_key_until: int


class NodeView(Wire, kw_only=True):
    """A daemon that shares the database."""

    name: str
    firing: bool
    seen_at: int
    version: str = ""
    trouble: str | None = None  # why it cannot claim or record anything
    notice: str | None = None  # what slows it down


class FaultyRow(Wire, kw_only=True):
    """A schedule that is set aside, because it cannot be read or a rule failed on it."""

    id: str
    name: str
    error: str


class Recheck(Wire, kw_only=True):
    """How many of the schedules that were set aside are back, and how many still cannot be read."""

    restored: int
    unreadable: int


class Backlog(Wire, kw_only=True):
    """The turns that a route or a target owes, whatever they wait for."""

    route: str
    turns: int
    oldest_due_at: int
    at_least: bool = False  # too many calendars owe several turns for those to be counted


class Concern(Wire, kw_only=True):
    """One thing that needs attention. `kind` names it for a program, and `text` says it with its `count`."""

    kind: str
    count: int
    text: str


class Status(Wire, kw_only=True, omit_defaults=False):
    """`failing` also counts finished schedules that never recovered, which `counts` has under `finished`."""

    version: str
    database: str
    internal_url: str
    perimeter: str  # of the token that asks
    token_id: str = ""  # likewise
    counts: dict[str, int]
    nodes: list[NodeView]
    attached: list[str]  # identities and launchers that have a session attached
    overdue: int
    faulty: list[FaultyRow]
    failing: int = 0
    failing_by_route: dict[str, int] = {}
    undone: int = 0  # turns, of the last 24 hours
    unknown: int = 0  # turns that fell due between a backup and its restore
    restored_at: int | None = None  # when the daemon started on a backup, if that is within the retention
    holds: dict[str, Hold] = {}  # by route, booked or in force
    silent: int = 0
    undone_by_route: dict[str, int] = {}
    backlog: list[Backlog] = []  # the oldest first
    alerts: int = 0  # how many are set up
    mutes: list[Mute] = []
    incidents: list[Incident] = []  # the open ones, up to 100
    undelivered: list[Undelivered] = []
    attention: list[Concern] = []  # the gravest first. It is empty when all is well


class ForecastMinute(Wire, kw_only=True):
    """The calls that one route can expect in the minute that begins `at`."""

    at: int
    route: str
    calls: int


class Failure(Wire, kw_only=True):
    """A route's failing schedules: how many, since when, and their commonest last answer.

    `tenant` is given if it is one organisation's trouble: `ofTenant` of them are its own, and hardly any other fails.
    """

    route: str
    count: int
    since: int
    answer: str
    tenant: str | None = None
    of_tenant: int = 0


class Traffic(Wire, kw_only=True):
    """What a route has in hand, and how its recent runs went. The durations are of those that succeeded."""

    route: str
    schedules: int
    failing: int
    in_flight: int
    runs: int
    failed_runs: int
    median_ms: int | None = None
    longest_ms: int | None = None


class Percentiles(Wire, kw_only=True, omit_defaults=False):
    """The median and the 95th percentile. They are null without a run."""

    p50: int | None = None
    p95: int | None = None


class ReportRow(Wire, kw_only=True):
    """What became of some turns. The outcomes add up to `due`.

    `lateMs` is of each turn's first run, and `durationMs` of its last. `name` is given for a schedule.
    """

    key: str
    name: str | None = None
    due: int
    done: int
    undone: int
    owed: int
    open: int
    skipped: int
    cancelled: int
    dismissed: int
    unknown: int
    runs: int
    late_ms: Percentiles
    duration_ms: Percentiles


class ListPosition(Wire, kw_only=True):
    """A schedule's place in a list, from 1, if it is in the list; and the list's length."""

    place: int | None = None
    total: int


class AuditEntry(Wire, kw_only=True):
    """A change made through the API: who made it, when, and to what. Configuration has its old and new values."""

    at: int
    actor: str
    action: str
    target: str
    detail: str
    token_id: str | None = None
    changes: dict[str, tuple[Any, Any]] = {}


class AuditSearch(NamedTuple):
    """All that is given must hold. Its times are milliseconds."""

    actor: str | None = None  # a token's name or id
    action: str | None = None  # whole, or up to its dot
    target: str | None = None
    since: int | None = None
    until: int | None = None


class Event(Wire, kw_only=True):
    """`change` names schedules, `config` says that the configuration changed, and `reload` that anything may have."""

    kind: Open[Literal["change", "config", "reload"]]
    changed: list[str] = []
    deleted: list[str] = []


class KeySet(Wire, kw_only=True):
    """The public keys that verify a call's JWT."""

    keys: list[dict[str, Any]]


class Probe(Wire, kw_only=True):
    status: str


class Problem(Wire, kw_only=True):
    """A refusal. `problems` lists each fault where there are several."""

    error: str
    field: str | None = None
    entry: int | None = None
    stop: str | None = None
    problems: "list[Problem]" = []
