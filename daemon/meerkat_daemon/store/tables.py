"""The tables, for building queries. The migrations say what each is for.

The models are bound to no database: a transaction runs their queries on its own.
"""

from typing import NamedTuple

from peewee import BigIntegerField, CompositeKey, Model, TextField


class Table(Model):
    class Meta:
        legacy_table_names = False


class Schedule(Table):
    key = BigIntegerField(primary_key=True)
    id = TextField()
    name = TextField()
    folded_name = TextField()
    destination = TextField()
    tenant_id = TextField(null=True)
    roles = TextField()
    created_at = BigIntegerField()
    updated_at = BigIntegerField()
    created_by = TextField()
    spec = TextField()
    owner = TextField(null=True)
    body_size = BigIntegerField()


class Body(Table):
    schedule_key = BigIntegerField(primary_key=True)
    content = TextField()


class Metadata(Table):
    schedule_key = BigIntegerField()
    name = TextField()
    value = TextField()

    class Meta:
        primary_key = CompositeKey("schedule_key", "name")


class Standing(Table):
    """Where a schedule stands: its `ScheduleStatus` in `data`, and the columns that queries need."""

    schedule_key = BigIntegerField(primary_key=True)
    destination = TextField()
    state = TextField()
    failing = BigIntegerField()
    open_runs = BigIntegerField()
    due_at = BigIntegerField(null=True)
    next_at = BigIntegerField(null=True)
    last_at = BigIntegerField(null=True)
    resume_at = BigIntegerField(null=True)  # the lifecycle's next timer, of which a pause's end is one
    finished_at = BigIntegerField(null=True)
    written_at = BigIntegerField()
    fault = TextField(null=True)
    data = TextField()
    undone = BigIntegerField(null=True)
    silent = BigIntegerField(null=True)
    slowness = BigIntegerField(null=True)
    stamp = BigIntegerField()

    class Meta:
        table_name = "status"


class OpenRun(Table):
    schedule_key = BigIntegerField()
    id = TextField()
    attempt = BigIntegerField()
    owner = TextField(null=True)
    lease_until = BigIntegerField(null=True)
    session = TextField(null=True)
    data = TextField()

    class Meta:
        primary_key = CompositeKey("schedule_key", "id")


class History(Table):
    schedule_key = BigIntegerField()
    ordinal = BigIntegerField()
    run_id = TextField(null=True)
    state = TextField()
    ended_at = BigIntegerField()
    data = TextField()

    class Meta:
        primary_key = CompositeKey("schedule_key", "ordinal")


class Tally(Table):
    state = TextField()
    change = BigIntegerField()

    class Meta:
        primary_key = False


class Node(Table):
    id = TextField(primary_key=True)
    name = TextField()
    fires = BigIntegerField()
    executor = BigIntegerField(null=True)
    lease = BigIntegerField()
    beats = BigIntegerField()
    seen_at = BigIntegerField()
    offers = TextField()
    version = TextField(null=True)
    trouble = TextField(null=True)
    vault_keys = TextField(null=True)
    joined_at = BigIntegerField(null=True)
    notice = TextField(null=True)

    class Meta:
        table_name = "live_node"


class SessionTable(Table):
    id = TextField(primary_key=True)
    node = TextField(null=True)
    link = TextField(null=True)
    flows = TextField()
    capacity = BigIntegerField()
    parting = TextField()
    created_at = BigIntegerField()
    seen_at = BigIntegerField()

    class Meta:
        table_name = "session"


class Config(Table):
    kind = TextField()
    name = TextField()
    data = TextField()

    class Meta:
        primary_key = CompositeKey("kind", "name")


class Revision(Table):
    number = BigIntegerField()

    class Meta:
        table_name = "config_revision"
        primary_key = False


class Token(Table):
    id = TextField(primary_key=True)
    hash = TextField()
    revoked_at = BigIntegerField(null=True)
    data = TextField()
    last_used_at = BigIntegerField(null=True)

    class Meta:
        table_name = "access_token"


class Idempotency(Table):
    token_id = TextField()
    name = TextField()
    fingerprint = TextField()
    schedule_id = TextField()
    created_at = BigIntegerField()

    class Meta:
        primary_key = CompositeKey("token_id", "name")


class Audit(Table):
    key = BigIntegerField(primary_key=True)
    at = BigIntegerField()
    actor = TextField()
    action = TextField()
    target = TextField()
    detail = TextField()
    token_id = TextField(null=True)
    changes = TextField(null=True)


class Erasure(Table):
    schedule_key = BigIntegerField(primary_key=True)


class RouteState(Table):
    route_id = TextField(primary_key=True)
    paced_at = BigIntegerField()
    paced_calls = BigIntegerField()
    failures = BigIntegerField()
    held_since = BigIntegerField(null=True)
    tried_at = BigIntegerField()
    probe_wait = BigIntegerField()
    detail = TextField()


class Undone(Table):
    schedule_key = BigIntegerField()
    due_at = BigIntegerField()
    ordinal = BigIntegerField()
    ended_at = BigIntegerField()
    taken_by = BigIntegerField(null=True)

    class Meta:
        primary_key = CompositeKey("schedule_key", "due_at")


class ReplayBatch(Table):
    key = BigIntegerField(primary_key=True)
    id = TextField()
    state = TextField()
    which = TextField()
    rate = TextField(null=True)
    token_id = TextField()
    created_by = TextField()
    created_at = BigIntegerField()
    paced_at = BigIntegerField()
    paced_calls = BigIntegerField()
    closed_at = BigIntegerField(null=True)
    total = BigIntegerField()
    done = BigIntegerField()
    failed = BigIntegerField()


class ReplayTurn(Table):
    schedule_key = BigIntegerField()
    batch_key = BigIntegerField()
    place = BigIntegerField()
    state = TextField()
    destination = TextField()
    due_at = BigIntegerField()
    ordinal = BigIntegerField(null=True)

    class Meta:
        primary_key = CompositeKey("schedule_key", "batch_key", "place")


class Trash(Schedule):
    state = TextField()
    failing = BigIntegerField()
    data = TextField()
    deleted_at = BigIntegerField()
    deleted_by = TextField()
    pruned_from = TextField(null=True)
    silent = BigIntegerField(null=True)


class TrashMetadata(Metadata):
    pass


class ScheduleVersion(Table):
    schedule_key = BigIntegerField()
    number = BigIntegerField()
    at = BigIntegerField()
    actor = TextField()
    action = TextField()
    changes = TextField()

    class Meta:
        primary_key = CompositeKey("schedule_key", "number")


class DeadNode(Table):
    id = TextField(primary_key=True)
    name = TextField()
    at = BigIntegerField()


class Incident(Table):
    key = BigIntegerField(primary_key=True)
    alert = TextField()
    kind = TextField()
    destination = TextField()
    opened_at = BigIntegerField()
    told_at = BigIntegerField(null=True)
    told_size = BigIntegerField()
    size = BigIntegerField()
    resolved_at = BigIntegerField(null=True)
    data = TextField()


class AlertMessage(Table):
    key = BigIntegerField(primary_key=True)
    alert = TextField()
    created_at = BigIntegerField()
    attempts = BigIntegerField()
    next_at = BigIntegerField(null=True)
    error = TextField(null=True)
    data = TextField()


class Source(NamedTuple):
    """The tables that filters are held against."""

    schedule: type[Schedule]
    standing: type[Standing | Trash]
    metadata: type[Metadata]


LIVE = Source(Schedule, Standing, Metadata)
TRASHED = Source(Trash, Trash, TrashMetadata)

ALL = (
    Schedule,
    Metadata,
    Standing,
    OpenRun,
    History,
    Tally,
    Node,
    SessionTable,
    Config,
    Revision,
    Token,
    Idempotency,
    Audit,
    Erasure,
    RouteState,
    Undone,
    ReplayBatch,
    ReplayTurn,
    Trash,
    TrashMetadata,
    ScheduleVersion,
    DeadNode,
    Incident,
    AlertMessage,
    Body,
)


def name_of(table: type[Table]) -> str:
    name: str = table._meta.table_name
    return name


def columns_of(table: type[Table]) -> tuple[tuple[str, type], ...]:
    return tuple(
        (field.name, int if isinstance(field, BigIntegerField) else str) for field in table._meta.sorted_fields
    )
