"""When an open run counts as stuck, and the kept output of runs."""

import json
from contextlib import suppress

from meerkat_daemon.db.transaction import Transaction, as_json

_TABLES = """
    ALTER TABLE open_run ADD COLUMN stuck_at {int};
    CREATE INDEX open_run_stuck ON open_run (stuck_at) WHERE stuck_at IS NOT NULL;
    CREATE TABLE run_output (
        schedule_key {int} NOT NULL, ordinal {int} NOT NULL, ended_at {int} NOT NULL, content {text} NOT NULL,
        PRIMARY KEY (schedule_key, ordinal)
    ) {table};
    CREATE INDEX run_output_by_end ON run_output (ended_at, schedule_key, ordinal)
"""

_MINUTE = 60_000


def _date_accepted_work(tx: Transaction) -> None:
    """Nothing says when a run's progress last moved, so it is taken to have moved with the schedule's last write."""
    accepted = tx.sql("""
        SELECT open_run.schedule_key, id, open_run.data, status.data, written_at
        FROM open_run JOIN status ON status.schedule_key = open_run.schedule_key WHERE lease_until IS NOT NULL
    """)
    dated = []
    for key, run_id, data, status, written_at in accepted:
        with suppress(ValueError, TypeError, KeyError, AttributeError):  # a damaged row is set aside when it is read
            run, usual = json.loads(data), json.loads(status).get("usual")
            if "progress" in run or "detail" in run:
                run["moved_at"] = written_at
            patience = max(3 * usual, 15 * _MINUTE) if usual else 60 * _MINUTE
            dated.append((key, run_id, as_json(run), run.get("moved_at", run["started_at"]) + patience))
    given = tx.given(schedule_key=int, id=str, data=str, stuck_at=int)
    its_row = "open_run.schedule_key = given.schedule_key AND open_run.id = given.id"
    tx.sql(
        f"UPDATE open_run SET data = given.data, stuck_at = given.stuck_at FROM {given} WHERE {its_row}", as_json(dated)
    )


STEPS = (_TABLES, _date_accepted_work)
