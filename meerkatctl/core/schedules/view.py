"""A schedule as the API shows it. Times are epoch seconds."""

from meerkatctl.core.errors import Invalid, in_field
from meerkatctl.core.schedules.fields import Draft, Fields, OnMissingTarget, Overlap, Spec, shared_values
from meerkatctl.core.schedules.owners import Owner
from meerkatctl.core.schedules.state import Cause, Phase, RunState, ScheduleState
from meerkatctl.core.values import moments
from meerkatctl.core.values.structs import Open


class ScheduleView(Fields, kw_only=True):
    """A schedule as read: its written fields, and where it stands."""

    # These are sent even at their defaults.
    path: str
    method: str
    roles: list[str]
    headers: dict[str, str]
    metadata: dict[str, str]
    catch_up: int
    timeout: str
    overlap: Open[Overlap]
    on_missing_target: Open[OnMissingTarget]

    start_at: int | float | None = None
    end_at: int | float | None = None
    id: str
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
    run_started_at: int | None = None
    run_moved_at: int | None = None  # when its progress or detail last changed
    claimed_by: str | None = None
    pause_note: str | None = None
    paused_by: str | None = None
    paused_until: int | None = None
    created_at: int
    updated_at: int
    created_by: str
    fault: str | None = None  # why it is set aside
    silent: bool = False
    slowness: int | None = None  # how many times its usual duration the last success took, if three or more
    owner: Owner | None = None
    alike: int | None = None  # in a folded list: how many fail alike, of which this one alone is listed
    body_hidden: bool = False  # it has a body, which was left out on request


class DeletedView(ScheduleView, kw_only=True):
    """A schedule in the trash, as it was when it was deleted."""

    deleted_at: int
    deleted_by: str


def draft_of(view: ScheduleView) -> Draft:
    """The payload that recreates a schedule."""
    if view.body_hidden:
        raise body_was_hidden()
    return Draft(**shared_values(view), start_at=view.start_at, end_at=view.end_at)


def spec_of(view: ScheduleView) -> Spec:
    """Its written fields, as the rules read them."""
    start_at, end_at = moments.parse_optional(view.start_at), moments.parse_optional(view.end_at)
    return Spec(**shared_values(view), start_at=start_at, end_at=end_at)


def body_was_hidden() -> Invalid:
    return in_field("bodyHidden", "it was read without its body, which this would erase; read it again, whole")
