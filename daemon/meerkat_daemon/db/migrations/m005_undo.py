"""The trash, versions, and what the audit trail, tokens and nodes gain."""

_TABLES = """
    -- A deleted schedule's two rows, as one. Its history and versions stay where they are, under its key.
    -- pruned_from stands for the scope of the apply that deleted it.
    CREATE TABLE trash (
        key {int} PRIMARY KEY, id {text} NOT NULL UNIQUE, name {text} NOT NULL, folded_name {text} NOT NULL,
        destination {text} NOT NULL, tenant_id {text}, roles {text} NOT NULL,
        created_at {int} NOT NULL, updated_at {int} NOT NULL, created_by {text} NOT NULL, spec {text} NOT NULL,
        state {text} NOT NULL, failing {int} NOT NULL, data {text} NOT NULL, format {int} NOT NULL,
        deleted_at {int} NOT NULL, deleted_by {text} NOT NULL, pruned_from {text}
    ) {table};
    CREATE INDEX trash_by_age ON trash (deleted_at, key);
    CREATE INDEX trash_by_scope ON trash (pruned_from) WHERE pruned_from IS NOT NULL;

    CREATE TABLE trash_metadata (
        schedule_key {int} NOT NULL, name {text} NOT NULL, value {text} NOT NULL, PRIMARY KEY (schedule_key, name)
    ) {keyed_table};
    CREATE INDEX trash_metadata_by_value ON trash_metadata (name, value);

    CREATE TABLE schedule_version (
        schedule_key {int} NOT NULL, number {int} NOT NULL, at {int} NOT NULL, actor {text} NOT NULL,
        action {text} NOT NULL, changes {text} NOT NULL, PRIMARY KEY (schedule_key, number)
    ) {keyed_table};

    -- In the order in which a request takes these tables, so that a busy node of 0.1.0 lets this through.
    ALTER TABLE node ADD COLUMN vault_keys {text};
    ALTER TABLE token ADD COLUMN last_used_at {int};
    ALTER TABLE audit ADD COLUMN token_id {text};
    ALTER TABLE audit ADD COLUMN changes {text}
"""

STEPS = [_TABLES]
