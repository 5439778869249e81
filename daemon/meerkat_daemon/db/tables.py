"""The tables as they are today. Each is described once, as its row; the migrations say how it came to be so.

Rows are written many to a statement. The model that is made from a row builds queries, and is bound to no
database. Times are milliseconds. `spec`, `data`, `owner` and `changes` hold JSON, and the columns beside them repeat
what queries need. Whoever writes any row of a schedule has locked its `status` row, so there are no foreign keys.
"""

from typing import Any, ClassVar, NamedTuple

from msgspec import Struct, structs
from peewee import SQL, BigIntegerField, Model, TextField

Query = Any  # peewee cannot type a query, or a condition, of a model that is made at run time
Condition = Any

ANY: Condition = SQL("true")
# Only turns that are not done are indexed by schedule, and only this very condition lets a planner know that. It is an
# expression, or Postgres would expect as few of them as before an outage, and go through them all for each schedule.
NOT_DONE_SQL = "outcome || '' != 'done'"

ALL: list[Any] = []  # the models


class Row(Struct, array_like=True, gc=False):
    """An update finds a row by its first field."""

    table: ClassVar[str]

    @classmethod
    def columns(cls) -> tuple[tuple[str, type], ...]:
        return tuple((each.name, int if each.type in (int, int | None) else str) for each in structs.fields(cls))


def _model(row: type[Row], *, is_numbered: bool = False) -> Any:
    """A table that `is_numbered` also has the column `key`, which the database fills."""
    columns = (("key", int), *row.columns()) if is_numbered else row.columns()
    fields = {name: BigIntegerField() if kind is int else TextField() for name, kind in columns}
    meta = type("Meta", (), {"table_name": row.table, "primary_key": False})
    ALL.append(model := type(row.table, (Model,), fields | {"Meta": meta}))
    return model


class _Written(Row):
    key: int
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
    body_size: int  # 0 unless the body is too large for the spec, and has a `BodyRow`


class ScheduleRow(_Written):
    """What a schedule's writer said. Runs never touch it, so they pay for none of its indexes."""

    table = "schedule"
    has_catch_up: int
    expects_success: int
    may_use_secrets: int


class SpecRow(Row):
    """The columns of `schedule` that most edits change. No index holds them."""

    table = "schedule"
    key: int
    updated_at: int
    spec: str
    owner: str | None
    body_size: int


class BodyRow(Row):
    table = "body"
    schedule_key: int
    content: str


class MetadataRow(Row):
    table = "metadata"
    schedule_key: int
    name: str
    value: str


class StatusRow(Row):
    """Where a schedule stands. Its `ScheduleStatus` is in `data`."""

    table = "status"
    schedule_key: int
    destination: str
    state: str
    needs_attention: int  # it is failing or silent
    open_runs: int
    due_at: int | None  # when a claim next has work
    next_at: int | None  # what people are shown
    last_at: int | None
    timer_at: int | None  # when a pause ends, a run has taken too long, or it falls silent
    retained_from: int | None  # of a finished single date. It never comes for one that a scope owns
    written_at: int
    fault: str | None
    data: str
    undone_from: int | None  # a history row. This and the next are null when all is well, and so in no index
    silent: int | None
    slowness: int | None
    stamp: int  # new with each write
    is_busy: int  # it takes no replay
    paused_by: str | None
    owed_since: int | None  # when its first owed turn is due. Null if that is simply `due_at`
    owes_more_at: int | None  # when a second is
    trouble: str | None  # its cause, while it has turns undone since its last success, or is struggling
    is_struggling: int
    retried_since: int | None  # the first failure of a turn that it still retries or defers


class TrashRow(_Written):
    """A deleted schedule's two rows, as one. Its history, versions and body stay under its key."""

    table = "trash"
    state: str
    needs_attention: int
    silent: int | None
    paused_by: str | None
    data: str
    deleted_at: int
    deleted_by: str
    pruned_from: str | None  # a digest of the scope whose apply deleted it


class TrashMetadataRow(MetadataRow):
    table = "trash_metadata"


class ErasureRow(Row):
    """A purged schedule whose history is still to be removed."""

    table = "erasure"
    schedule_key: int


class VersionRow(Row):
    table = "schedule_version"
    schedule_key: int
    number: int
    at: int
    actor: str
    action: str
    changes: str


class TallyRow(Row):
    """A change in the number of schedules that are alike to every token. Writers append, so none waits for another."""

    table = "tally"

    tenant_id: str  # empty for none
    destination: str
    roles: str
    state: str
    change: int


class TallySumRow(TallyRow):
    """The changes that have been added up. Under the organisation `*` they are counted once more, all together."""

    table = "tally_sum"


class IdempotencyRow(Row):
    table = "idempotency"
    token_id: str
    name: str
    fingerprint: str
    schedule_id: str
    created_at: int


class OpenRunRow(Row):
    table = "open_run"
    schedule_key: int
    id: str
    attempt: int
    owner: str | None  # a node's id
    lease_until: int | None
    stuck_at: int | None  # null until it is accepted, so a quick call is in no index
    session: str | None
    data: str


class HistoryRow(Row):
    table = "history"
    schedule_key: int
    ordinal: int
    run_id: str | None
    state: str
    ended_at: int
    data: str


class OutputRow(Row):
    """What the run of a history row wrote. It goes when that row has gone."""

    table = "run_output"
    schedule_key: int
    ordinal: int
    ended_at: int
    content: str


class TurnRow(Row):
    """The record: what became of a turn, as `Turns` has it. Its key leads with `due_at`, so new rows come last."""

    table = "turn"

    due_at: int
    schedule_key: int
    first_due_at: int
    outcome: Any
    ordinal: int
    ended_at: int
    runs: int
    late: int | None
    duration: int | None
    turns: int
    series: str | None
    own_id: str | None
    in_hand: int
    is_date: int  # it is of a single date, so it is not swept until it is settled
    since: int | None


class BatchRow(Row):
    """`done` and `failed` are written when it closes. Until then they are counted from its turns."""

    table = "replay_batch"
    key: int
    id: str
    state: Any
    which: Any
    rate: str | None
    token_id: str
    created_by: str
    created_at: int
    paced_at: int  # while it is filling: when it last gained turns
    paced_calls: int
    closed_at: int | None
    total: int
    done: int
    failed: int
    again: int


class BatchTurnRow(Row):
    table = "replay_turn"
    schedule_key: int
    batch_key: int
    place: int  # among the turns that the batch has of this schedule
    state: str
    destination: str
    due_at: int
    ordinal: int | None  # of the history row that it replays
    seen: int  # the record's ordinal when it was asked for. With another, the turn has been sent since


class RouteStateRow(Row):
    """A route's rate and breaker, and the wait that its service asked for. It is made when a step first needs it."""

    table = "route_state"
    route_id: str
    paced_at: int
    paced_calls: int
    failures: int
    held_since: int | None
    tried_at: int
    probe_wait: int
    detail: str
    asked_at: int
    asked_until: int
    asked_detail: str


class IncidentRow(Row):
    """`data` is the incident as the API shows it."""

    table = "incident"

    id: str
    alert: str
    kind: str
    destination: str
    messages: int  # so far
    progress: str
    resolved_at: int | None
    data: str


class MemberRow(Row):
    """A schedule's part in the last incident of a subject that it was in, as `Member` has it."""

    table = "incident_member"

    alert: str
    kind: str
    destination: str
    schedule_key: int
    incident_id: str
    causes: str
    joined_at: int
    news: int
    is_known: int
    stays_until: int
    reason: Any
    row_count: int
    is_flapping: int
    label: str | None


class MishapRow(Row):
    """Something that alerts may have to tell, and that leaves no other trace. It goes once they have looked at it."""

    table = "mishap"

    data: str


class MarkRow(Row):
    """A moment or a count that the nodes share, such as when one last could fire."""

    table = "mark"

    name: str
    value: int


class MessageRow(Row):
    """It goes when it is delivered."""

    table = "alert_message"
    alert: str
    created_at: int
    attempts: int
    next_at: int | None  # null once it is given up
    error: str | None
    data: str
    claimed_until: int | None  # while a node is sending it
    reached: str | None  # digests of the recipients that have it
    removed_alert: str | None  # the alert as it was, once that is removed


class NodeRow(Row):
    """A process's lease to hold claims. At most one row has the mark `executor`."""

    table = "live_node"
    id: str
    name: str
    fires: int
    executor: int | None
    lease: int
    beats: int
    seen_at: int
    joined_at: int | None
    offers: str
    version: str | None
    trouble: str | None
    notice: str | None
    vault_keys: str | None


class DeadNodeRow(Row):
    """A node that was given up for dead, until the cluster has its number back."""

    table = "dead_node"
    id: str
    name: str
    at: int
    cluster_size: int  # with it, and with any that had died before
    is_acknowledged: int


class SessionRow(Row):
    table = "session"
    id: str
    node: str | None
    link: str | None
    flows: str
    capacity: int
    parting: str  # how a session that has no node came to lose it
    created_at: int
    seen_at: int


class ConfigRow(Row):
    """A route, a role or the like."""

    table = "config"
    kind: str
    name: str
    data: str


class RevisionRow(Row):
    """It counts the changes of configuration, so a node knows when its copy is old."""

    table = "config_revision"
    number: int


class TokenRow(Row):
    table = "access_token"
    id: str
    hash: str
    revoked_at: int | None
    last_used_at: int | None
    data: str


class AuditRow(Row):
    table = "audit"
    at: int
    actor: str
    action: str
    target: str
    detail: str
    token_id: str | None
    changes: str | None


Schedules = _model(ScheduleRow)
Bodies = _model(BodyRow)
Metadata = _model(MetadataRow)
Statuses = _model(StatusRow)
Trash = _model(TrashRow)
TrashMetadata = _model(TrashMetadataRow)
Erasures = _model(ErasureRow)
Versions = _model(VersionRow)
Tally = _model(TallyRow)
TallySums = _model(TallySumRow)
Idempotency = _model(IdempotencyRow)
OpenRuns = _model(OpenRunRow)
History = _model(HistoryRow)
Outputs = _model(OutputRow)
Record = _model(TurnRow)
Batches = _model(BatchRow)
BatchTurns = _model(BatchTurnRow)
RouteStates = _model(RouteStateRow)
Incidents = _model(IncidentRow, is_numbered=True)
Members = _model(MemberRow)
Mishaps = _model(MishapRow, is_numbered=True)
Marks = _model(MarkRow)
Messages = _model(MessageRow, is_numbered=True)
Nodes = _model(NodeRow)
DeadNodes = _model(DeadNodeRow)
Sessions = _model(SessionRow)
Config = _model(ConfigRow)
Revision = _model(RevisionRow)
Tokens = _model(TokenRow)
Audit = _model(AuditRow, is_numbered=True)


class Source(NamedTuple):
    """The models that filters are held against."""

    schedule: Any
    status: Any
    metadata: Any


LIVE = Source(Schedules, Statuses, Metadata)
TRASHED = Source(Trash, Trash, TrashMetadata)


def name_of(model: Any) -> str:
    name: str = model._meta.table_name
    return name


def columns_of(model: Any) -> tuple[tuple[str, type], ...]:
    return tuple(
        (field.name, int if isinstance(field, BigIntegerField) else str) for field in model._meta.sorted_fields
    )
