"""The tables of 0.1.0.

Times are milliseconds. `data` and `spec` hold JSON; the columns beside them repeat what queries need.
Every write to a schedule's rows holds the lock on its `standing` row, so there are no foreign keys to check.
"""

_TABLES = """
    -- What the writer said. Runs never touch it, so they pay for none of its indexes.
    CREATE TABLE schedule (
        key {serial}, id {text} NOT NULL UNIQUE, name {text} NOT NULL, folded_name {text} NOT NULL,
        destination {text} NOT NULL, tenant_id {text}, roles {text} NOT NULL,
        created_at {int} NOT NULL, updated_at {int} NOT NULL, created_by {text} NOT NULL, spec {text} NOT NULL
    ) {table};
    CREATE INDEX schedule_by_name ON schedule (name, key);
    CREATE INDEX schedule_by_destination ON schedule (destination, name, key);
    CREATE INDEX schedule_by_tenant ON schedule (tenant_id, name, key) WHERE tenant_id IS NOT NULL;

    CREATE TABLE metadata (
        schedule_key {int} NOT NULL, name {text} NOT NULL, value {text} NOT NULL, PRIMARY KEY (schedule_key, name)
    ) {keyed_table};
    CREATE INDEX metadata_by_value ON metadata (name, value);

    -- Where each schedule stands. due_at is when a claim next has work, and next_at what people are shown.
    CREATE TABLE standing (
        schedule_key {int} PRIMARY KEY, destination {text} NOT NULL, state {text} NOT NULL,
        failing {int} NOT NULL, open_runs {int} NOT NULL,
        due_at {int}, next_at {int}, last_at {int}, resume_at {int}, finished_at {int}, written_at {int} NOT NULL,
        fault {text}, data {text} NOT NULL
    ) {table};
    CREATE INDEX standing_due ON standing (destination, due_at) WHERE due_at IS NOT NULL;
    CREATE INDEX standing_resume ON standing (resume_at) WHERE resume_at IS NOT NULL;
    CREATE INDEX standing_finished ON standing (finished_at) WHERE finished_at IS NOT NULL;
    CREATE INDEX standing_failing ON standing (schedule_key) WHERE failing = 1;
    CREATE INDEX standing_faulty ON standing (schedule_key) WHERE fault IS NOT NULL;

    CREATE TABLE open_run (
        schedule_key {int} NOT NULL, id {text} NOT NULL, attempt {int} NOT NULL, owner {text}, lease_until {int},
        session {text}, data {text} NOT NULL, PRIMARY KEY (schedule_key, id)
    ) {keyed_table};
    CREATE INDEX open_run_lease ON open_run (lease_until) WHERE lease_until IS NOT NULL;

    CREATE TABLE history (
        schedule_key {int} NOT NULL, ordinal {int} NOT NULL, run_id {text}, state {text} NOT NULL,
        ended_at {int} NOT NULL, data {text} NOT NULL, PRIMARY KEY (schedule_key, ordinal)
    ) {keyed_table};
    CREATE INDEX history_by_end ON history (ended_at, schedule_key, ordinal);

    -- The counts by state are the sums of these rows. Writers append, so none waits for another.
    CREATE TABLE tally (state {text} NOT NULL, change {int} NOT NULL) {table};

    -- A row is a process's lease to hold claims. At most one row has an executor mark.
    CREATE TABLE node (
        id {text} PRIMARY KEY, name {text} NOT NULL, fires {int} NOT NULL, executor {int} UNIQUE,
        lease {int} NOT NULL, beats {int} NOT NULL, seen_at {int} NOT NULL, offers {text} NOT NULL
    ) {table};

    -- parting says how a session that has no node came to lose it.
    CREATE TABLE session (
        id {text} PRIMARY KEY, node {text}, link {text}, flows {text} NOT NULL, capacity {int} NOT NULL,
        parting {text} NOT NULL, created_at {int} NOT NULL, seen_at {int} NOT NULL
    ) {table};

    -- Routes, roles and the like. The revision counts their changes, so a node knows when its copy is old.
    CREATE TABLE config (
        kind {text} NOT NULL, name {text} NOT NULL, data {text} NOT NULL, PRIMARY KEY (kind, name)
    ) {table};
    CREATE TABLE revision (number {int} NOT NULL) {table};
    INSERT INTO revision VALUES (1);

    CREATE TABLE token (
        id {text} PRIMARY KEY, hash {text} NOT NULL UNIQUE, revoked_at {int}, data {text} NOT NULL
    ) {table};

    CREATE TABLE idempotency (
        token_id {text} NOT NULL, name {text} NOT NULL, fingerprint {text} NOT NULL, schedule_id {text} NOT NULL,
        created_at {int} NOT NULL, PRIMARY KEY (token_id, name)
    ) {table};
    CREATE INDEX idempotency_by_age ON idempotency (created_at);

    CREATE TABLE audit (
        key {serial}, at {int} NOT NULL, actor {text} NOT NULL, action {text} NOT NULL, target {text} NOT NULL,
        detail {text} NOT NULL
    ) {table}
"""

STEPS = [_TABLES]
