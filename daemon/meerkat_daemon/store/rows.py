"""The rows that are written a batch to a statement. A row's fields name its columns, so their order is its own."""

from typing import ClassVar

from msgspec import Struct


class Row(Struct, array_like=True, gc=False):
    """It is found by its first field, for an update."""

    table: ClassVar[str]


class Schedule(Row):
    table = "schedule"
    id: str
    name: str
    folded_name: str
    destination: str
    tenant_id: str | None
    roles: str
    created_at: int
    updated_at: int
    created_by: str
    spec: str
    owner: str | None
    body_size: int


class RestoredSchedule(Schedule):
    key: int


class Spec(Row):
    """What most edits change of a schedule's row. No index holds these columns."""

    table = "schedule"
    key: int
    updated_at: int
    spec: str
    owner: str | None
    body_size: int


class Metadata(Row):
    table = "metadata"
    schedule_key: int
    name: str
    value: str


class Standing(Row):
    table = "status"
    schedule_key: int
    destination: str
    state: str
    failing: int
    open_runs: int
    due_at: int | None
    next_at: int | None
    last_at: int | None
    resume_at: int | None
    finished_at: int | None
    written_at: int
    fault: str | None
    data: str
    undone: int | None
    silent: int | None
    slowness: int | None
    stamp: int


class Body(Row):
    table = "body"
    schedule_key: int
    content: str


class OpenRun(Row):
    table = "open_run"
    schedule_key: int
    id: str
    attempt: int
    owner: str | None
    lease_until: int | None
    session: str | None
    data: str


class History(Row):
    table = "history"
    schedule_key: int
    ordinal: int
    run_id: str | None
    state: str
    ended_at: int
    data: str


class Tally(Row):
    table = "tally"
    state: str
    change: int


class Audit(Row):
    table = "audit"
    at: int
    actor: str
    action: str
    target: str
    detail: str
    token_id: str | None
    changes: str | None


class Erasure(Row):
    table = "erasure"
    schedule_key: int


class Idempotency(Row):
    table = "idempotency"
    token_id: str
    name: str
    fingerprint: str
    schedule_id: str
    created_at: int


class RouteState(Row):
    table = "route_state"
    route_id: str
    paced_at: int
    paced_calls: int
    failures: int
    held_since: int | None
    tried_at: int
    probe_wait: int
    detail: str


class Undone(Row):
    table = "undone"
    schedule_key: int
    due_at: int
    ordinal: int
    ended_at: int
    taken_by: int | None


class ReplayTurn(Row):
    table = "replay_turn"
    schedule_key: int
    batch_key: int
    place: int
    state: str
    destination: str
    due_at: int
    ordinal: int | None


class Version(Row):
    table = "schedule_version"
    schedule_key: int
    number: int
    at: int
    actor: str
    action: str
    changes: str
