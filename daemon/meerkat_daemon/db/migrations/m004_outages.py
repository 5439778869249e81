"""What routes share between nodes, the turns that are undone, and batches of replays."""

_TABLES = """
    -- A route's rate and breaker. The row is made when a step first needs it.
    CREATE TABLE route_state (
        route_id {text} PRIMARY KEY, paced_at {int} NOT NULL, paced_calls {int} NOT NULL, failures {int} NOT NULL,
        held_since {int}, tried_at {int} NOT NULL, probe_wait {int} NOT NULL, detail {text} NOT NULL
    ) {table};

    -- ordinal is the turn's last history row. taken_by is the batch that will replay it, or 0 once a replay has begun.
    CREATE TABLE undone (
        schedule_key {int} NOT NULL, due_at {int} NOT NULL, ordinal {int} NOT NULL, ended_at {int} NOT NULL,
        taken_by {int}, PRIMARY KEY (schedule_key, due_at)
    ) {keyed_table};
    CREATE INDEX undone_by_end ON undone (ended_at, schedule_key, ordinal);

    -- The counts are written when it closes. Until then they are those of its turns.
    CREATE TABLE replay_batch (
        key {serial}, id {text} NOT NULL UNIQUE, state {text} NOT NULL, which {text} NOT NULL, rate {text},
        token_id {text} NOT NULL, created_by {text} NOT NULL, created_at {int} NOT NULL,
        paced_at {int} NOT NULL, paced_calls {int} NOT NULL, closed_at {int},
        total {int} NOT NULL, done {int} NOT NULL, failed {int} NOT NULL
    ) {table};
    CREATE INDEX replay_batch_open ON replay_batch (key) WHERE closed_at IS NULL;

    -- place orders the turns that a batch has of one schedule.
    CREATE TABLE replay_turn (
        schedule_key {int} NOT NULL, batch_key {int} NOT NULL, place {int} NOT NULL, state {text} NOT NULL,
        destination {text} NOT NULL, due_at {int} NOT NULL, ordinal {int}, PRIMARY KEY (schedule_key, batch_key, place)
    ) {keyed_table};
    CREATE INDEX replay_turn_by_state ON replay_turn (batch_key, state, destination, due_at)
"""

STEPS = [_TABLES]
