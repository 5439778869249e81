"""A schedule's life: what it owes, what is in flight, and what has ended.

These structs are stored as JSON without their defaults: a new field needs a default, and a default never changes.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.owners import Owner
from meerkatctl.core.schedules.record import BatchPlace, Turns
from meerkatctl.core.timing.retries import DEFAULT_ATTEMPTS
from meerkatctl.core.timing.rules import Place
from meerkatctl.core.values import moments

RunState = Literal["done", "failed", "lost", "dropped", "skipped", "cancelled"]
ScheduleState = Literal["paused", "running", "finished", "failing", "waiting"]
Cause = Literal["retry", "asked", "manual", "replay"]
Action = Literal["create", "update", "revert", "pause", "resume"]
Phase = Literal["calling", "accepted"]

FAILURES = ("failed", "lost")
TROUBLE = (*FAILURES, "dropped")  # the work was not done


class Claimant(Struct, frozen=True):
    """A process that makes calls. Two may share a `node` name, never an `id`."""

    id: str
    node: str
    new_run_id: Callable[["Schedule"], str]


class Try(Struct, omit_defaults=True, gc=False):
    """One try at a turn, waiting to leave or in flight."""

    due_at: int
    leaves_at: int
    catch_up_from: int
    attempt: int = 1
    cause: Cause | None = None
    of_run: str | None = None
    deferrals: int = 0
    requested: Literal["manual", "replay"] | None = None  # unlike `cause`, it lasts through retries
    disarmed: bool = False  # the timing changed under it, so nothing follows from how it ends
    id: str | None = None  # of a requested turn. The rule's own are told apart by when they are due
    first_tried_at: int | None = None  # set by the first retry
    batch: BatchPlace | None = None
    withdrawn: bool = False  # its batch was cancelled while it was in flight, so this try is its last
    spare: int = 0  # attempts that may never have left a node which died, and so count against no bound
    failed_in: str | None = None  # the row that it followed up, before someone brought it forward
    since: int | None = None  # of a replay that has a window of its own
    earlier_failures: int = 0  # before it was last given its attempts anew
    first_failed_at: int | None = None  # or deferred. It lasts through new attempts

    @property
    def failures(self) -> int:
        """How many attempts at its turn have failed."""
        return self.earlier_failures + self.attempt - 1 - self.spare

    def renew_attempts(self) -> None:
        self.earlier_failures, self.attempt, self.spare, self.first_tried_at = self.failures, 1, 0, None


class OpenRun(Struct, omit_defaults=True, gc=False):
    """A run that has not ended. It is held by its `owner`, or by the service's lease, or waits to be resent."""

    id: str
    turn: Try
    node: str
    started_at: int
    owner: str | None = None
    lease_until: int | None = None
    status: int | None = None
    progress: float | None = None
    detail: str | None = None
    moved_at: int | None = None  # when its progress or detail last changed
    session: str | None = None
    secrets: dict[str, str] = {}  # sealed, by label: what the call carried, so that a report's echo can be scrubbed
    unsent: bool = False  # it was handed back before its call left, so the next claim is the same attempt
    resends: int = 0
    has_reported: bool = False
    is_ahead: bool = False  # it was claimed ahead, and is not known to have left
    answer: str | None = None
    trace_id: str | None = None  # only where the schedule or its route writes its own traceparent. Empty if unreadable
    since: int | None = None  # where its window begins, under `cumulative`

    @property
    def phase(self) -> Phase:
        return "calling" if self.lease_until is None else "accepted"

    @property
    def awaits_resend(self) -> bool:
        return self.owner is None and self.lease_until is None


class EndedRun(Struct, omit_defaults=True, kw_only=True, gc=False):
    """A history row. `ordinal` counts a schedule's rows from 1."""

    ordinal: int
    state: RunState
    detail: str
    due_at: int
    started_at: int
    ended_at: int
    late: int
    attempt: int = 1
    run_id: str | None = None
    node: str | None = None
    status: int | None = None
    cause: Cause | None = None
    of_run: str | None = None
    turns: int | None = None  # for a row that stands for calendar turns passed over
    session: str | None = None
    reported: bool = False
    turn_id: str | None = None  # of a requested turn
    answer: str | None = None
    trace_id: str | None = None  # as an open run's
    has_output: bool = False  # which is stored apart


class Change(NamedTuple):
    """What becomes a version."""

    at: int
    actor: str
    action: Action
    fields: dict[str, tuple[Any, Any]]  # each with its old and its new value


class Pause(Struct, omit_defaults=True, gc=False):
    by: str
    note: str | None = None
    until: int | None = None


class ScheduleStatus(Struct, omit_defaults=True, gc=False):
    """Where a schedule stands between runs."""

    next_at: int | None = None  # the rule's own next turn
    waiting: list[Try] = []  # retries, deferrals, and requests to run or replay
    pause: Pause | None = None
    recent: list[RunState] = []  # oldest first
    last_detail: str | None = None
    last_at: int | None = None
    last_turn_end: int | None = None  # what a cadence counts from; a replay does not move it
    failing_since: int | None = None
    outage_at: int | None = None  # when the previous turn ended, if it ended on a retryable failure
    unreported_at: int | None = None  # when a run was last lost without one report, unless one has come since
    rows: int = 0
    undone_from: int | None = None  # the first row since the last success at which a turn was left undone
    trouble: str | None = None  # what last went wrong, in a word or two, unless a run has succeeded since
    last_due: int = 0  # the latest due moment of a turn that has been taken, so that a run-now gets another
    place: Place | None = None  # of the last turn that was taken from this calendar
    usual: int | None = None  # how long its successes take
    slowness: int | None = None  # how many times that the last one took, if it was slow
    done_until: int | None = None  # the latest due moment of a turn that is done
    # These two are kept only under `cumulative`.
    windows_from: int | None = None  # where the first window begins
    tried_until: int = 0  # where the latest one ends
    # These three are kept only under `expectWithin`.
    expected_from: int | None = None
    last_success_at: int | None = None
    is_silent: bool = False

    @property
    def last_state(self) -> RunState | None:
        return self.recent[-1] if self.recent else None


class Schedule(Struct, kw_only=True, gc=False):
    """The lifecycle's functions change a schedule in place, and leave what is to be recorded in its lists."""

    id: str
    spec: Spec
    created_at: int
    updated_at: int
    created_by: str
    status: ScheduleStatus
    owner: Owner | None = None
    runs: list[OpenRun] = []
    ended: list[EndedRun] = []
    recorded: list[Turns] = []
    changes: list[Change] = []
    fault: str | None = None  # why it is set aside, so that nothing of it leaves

    @property
    def state(self) -> ScheduleState:
        status = self.status
        if status.pause:
            return "paused"
        if self.runs:
            return "running"
        if status.next_at is None and not status.waiting:
            return "finished"
        return "waiting" if status.failing_since is None else "failing"

    @property
    def retained_from(self) -> int | None:
        """When a finished single date's retention starts. A scope keeps its own, or its next apply would send it."""
        if not self.spec.at:
            return None
        if self.owner and self.owner.scope:
            return moments.LATEST
        return max(self.status.last_at or 0, moments.parse(self.spec.at))

    @property
    def open_turns(self) -> list[Try]:
        return self.status.waiting + [run.turn for run in self.runs]

    @property
    def is_struggling(self) -> bool:
        """Whether a turn has failed three attempts, and is still being retried."""
        return self.status.trouble is not None and any(turn.failures >= DEFAULT_ATTEMPTS for turn in self.open_turns)

    def find_run(self, run_id: str) -> OpenRun | None:
        for run in self.runs:
            if run.id == run_id:
                return run
        return None
