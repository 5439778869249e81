"""What alerts watch, their incidents, and the messages that wait to be sent."""

_TABLES = """
    -- undone counts turns in a row. Both are null where all is well, so only troubled schedules are in the indexes.
    ALTER TABLE standing ADD COLUMN undone {int};
    ALTER TABLE standing ADD COLUMN silent {int};
    CREATE INDEX standing_undone ON standing (destination, undone) WHERE undone IS NOT NULL;
    CREATE INDEX standing_silent ON standing (destination, silent) WHERE silent IS NOT NULL;
    ALTER TABLE trash ADD COLUMN silent {int};

    -- Nodes that were given up for dead, until another takes their place.
    ALTER TABLE node ADD COLUMN joined_at {int};
    CREATE TABLE dead_node (id {text} PRIMARY KEY, name {text} NOT NULL, at {int} NOT NULL) {table};

    -- data is the incident as the API shows it.
    CREATE TABLE incident (
        key {serial}, alert {text} NOT NULL, kind {text} NOT NULL, destination {text} NOT NULL,
        opened_at {int} NOT NULL, told_at {int}, told_size {int} NOT NULL, size {int} NOT NULL, resolved_at {int},
        data {text} NOT NULL
    ) {table};
    CREATE UNIQUE INDEX incident_open ON incident (alert, kind, destination) WHERE resolved_at IS NULL;

    -- A row goes when its message is delivered. next_at is null once it has been given up.
    CREATE TABLE alert_message (
        key {serial}, alert {text} NOT NULL, created_at {int} NOT NULL, attempts {int} NOT NULL, next_at {int},
        error {text}, data {text} NOT NULL
    ) {table}
"""

STEPS = [_TABLES]
