"""The tally counts schedules by all that decides which tokens reach them."""

_TALLY = """
    DELETE FROM tally;
    ALTER TABLE tally ADD COLUMN tenant_id {text} NOT NULL DEFAULT '';
    ALTER TABLE tally ADD COLUMN destination {text} NOT NULL DEFAULT '';
    ALTER TABLE tally ADD COLUMN roles {text} NOT NULL DEFAULT '';
    CREATE TABLE tally_sum (
        tenant_id {text} NOT NULL, destination {text} NOT NULL, roles {text} NOT NULL, state {text} NOT NULL,
        change {int} NOT NULL, PRIMARY KEY (tenant_id, destination, roles, state)
    ) {keyed_table};
    INSERT INTO tally_sum SELECT coalesce(tenant_id, ''), schedule.destination, roles, state, count(*)
        FROM schedule JOIN status ON schedule_key = key GROUP BY 1, 2, 3, 4;
    INSERT INTO tally_sum SELECT '*', destination, roles, state, sum(change) FROM tally_sum GROUP BY 2, 3, 4;
    DELETE FROM tally_sum WHERE tenant_id = ''
"""

STEPS = [_TALLY]
