"""The JSON that the API takes and gives, apart from drafts and configuration. Times are epoch seconds."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from meerkatctl.core.schedules.fields import OnMissingTarget, Overlap
from meerkatctl.core.schedules.state import Cause, Phase, RunState, ScheduleState
from meerkatctl.core.targets.kinds import Target

if TYPE_CHECKING:
    T = TypeVar("T")
    Open = Annotated[T, "open"]
else:

    class Open:
        """Today's values of a field, to which a later daemon may add. Any text is decoded."""

        def __class_getitem__(cls, known):
            return Annotated[str, Meta(extra_json_schema={"enum": sorted(get_args(known))})]


class Wire(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """What has no value is left out."""


class ScheduleView(Wire, kw_only=True):
    """A schedule as read: its written fields, and where it stands."""

    id: str
    name: str
    description: str | None = None
    route_id: str = ""
    target: Target | None = None
    path: str
    method: str
    roles: list[str]
    tenant_id: str | None = None
    headers: dict[str, str]
    body: Raw | UnsetType = UNSET
    content_type: str | None = None
    metadata: dict[str, str]
    every: str | None = None
    cron: str | None = None
    at: str | None = None
    timezone: str | None = None
    start_at: int | float | None = None
    end_at: int | float | None = None
    jitter: str | None = None
    catch_up: int
    timeout: str
    overlap: Open[Overlap]
    on_missing_target: Open[OnMissingTarget]
    paused: bool
    state: Open[ScheduleState]
    next_at: int
    next_cause: Open[Cause] | None = None
    last_state: Open[RunState] | None = None
    last_detail: str | None = None
    last_at: int | None = None
    failing_since: int | None = None
    recent: list[Open[RunState]] = []
    run_id: str | None = None
    run_state: Open[Phase] | None = None
    attempts: int | None = None
    progress: int | float | None = None
    run_detail: str | None = None
    claimed_by: str | None = None
    pause_note: str | None = None
    paused_by: str | None = None
    paused_until: int | None = None
    created_at: int
    updated_at: int
    created_by: str
    fault: str | None = None  # why it is set aside


class RunView(Wire, kw_only=True):
    """A history row: a run that has ended, or turns that never became one."""

    id: str
    schedule_id: str
    schedule_name: str
    run_id: str | None = None
    attempt: int
    node: str | None = None
    due_at: int
    started_at: int
    ended_at: int
    late_ms: int
    duration_ms: int
    state: Open[RunState]
    status: int | None = None
    detail: str
    cause: Open[Cause] | None = None
    of_run: str | None = None
    turns: int | None = None
    session: str | None = None


class Occurrence(Wire, kw_only=True):
    """An open run, or a turn to come."""

    due_at: int
    phase: Open[Literal["calling", "accepted", "planned"]]
    estimated: bool = False
    cause: Open[Cause] | None = None
    of_run: str | None = None
    run_id: str | None = None


class Why(Wire, kw_only=True):
    """`warnings` are those of the reasons that will spoil the next call."""

    reasons: list[str]
    warnings: list[str] = []


class Report(Wire, kw_only=True):
    """What a service says about work that it accepted."""

    run: str
    state: Literal["running", "done", "failed"] = "running"
    progress: int | float | None = None
    detail: str | None = None
    retry_in: str | None = None
    session: str | None = None  # from a session: it is refused if the run has been resent to another


class PauseRequest(Wire, kw_only=True):
    note: str | None = None
    until: str | float | None = None


class ResumeRequest(Wire, kw_only=True):
    skip_missed: bool = False


class RunRequest(Wire, kw_only=True):
    replay_of: str | None = None


class NodeView(Wire, kw_only=True):
    name: str
    firing: bool
    seen_at: int
    version: str | None = None  # 0.1.0 does not say
    trouble: str | None = None  # why it cannot claim or record anything


class FaultyRow(Wire, kw_only=True):
    """A schedule that is set aside, because it cannot be read or a rule failed on it."""

    id: str
    name: str
    error: str


class Recheck(Wire, kw_only=True):
    """How many of the schedules that were set aside are back, and how many still cannot be read."""

    restored: int
    unreadable: int


class Status(Wire, kw_only=True, omit_defaults=False):
    """`failing` also counts finished schedules whose last run failed, which `counts` has under `finished`."""

    version: str
    database: str
    internal_url: str
    perimeter: str  # of the token that asks
    counts: dict[str, int]
    nodes: list[NodeView]
    attached: list[str]  # identities and launchers that have a session attached
    overdue: int
    faulty: list[FaultyRow]
    failing: int = 0
    failing_by_route: dict[str, int] = {}


class AuditEntry(Wire, kw_only=True):
    at: int
    actor: str
    action: str
    target: str
    detail: str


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
