"""Incidents know their members, and a schedule's row says what it owes and what is wrong with it."""

from contextlib import suppress
from typing import Any

import msgspec

from meerkat_daemon.db.transaction import Transaction, as_json

_TABLES = """
    ALTER TABLE status ADD COLUMN owed_since {int};
    ALTER TABLE status ADD COLUMN owes_more_at {int};
    ALTER TABLE status ADD COLUMN trouble {text};
    ALTER TABLE status ADD COLUMN is_struggling {int} NOT NULL DEFAULT 0;
    ALTER TABLE status ADD COLUMN retried_since {int};
    DROP INDEX standing_undone;
    ALTER TABLE dead_node ADD COLUMN cluster_size {int} NOT NULL DEFAULT 0;
    ALTER TABLE dead_node ADD COLUMN is_acknowledged {int} NOT NULL DEFAULT 0;
    UPDATE dead_node SET cluster_size = (SELECT count(*) FROM live_node) + (SELECT count(*) FROM dead_node);
    ALTER TABLE incident ADD COLUMN id {text} NOT NULL DEFAULT '';
    ALTER TABLE incident ADD COLUMN messages {int} NOT NULL DEFAULT 0;
    ALTER TABLE incident ADD COLUMN progress {text} NOT NULL DEFAULT '';
    CREATE TABLE incident_member (
        alert {text} NOT NULL, kind {text} NOT NULL, destination {text} NOT NULL, schedule_key {int} NOT NULL,
        incident_id {text} NOT NULL, causes {text} NOT NULL, joined_at {int} NOT NULL, news {int} NOT NULL,
        is_known {int} NOT NULL, stays_until {int} NOT NULL, reason {text}, row_count {int} NOT NULL,
        is_flapping {int} NOT NULL, label {text}, PRIMARY KEY (alert, kind, destination, schedule_key)
    ) {keyed_table};
    CREATE TABLE mishap (key {serial}, data {text} NOT NULL) {table};
    CREATE TABLE mark (name {text} PRIMARY KEY, value {int} NOT NULL) {table};
    INSERT INTO mark SELECT 'fired', seen_at FROM live_node WHERE fires = 1 ORDER BY seen_at DESC LIMIT 1
"""

_AFTERWARDS = """
    CREATE INDEX status_waiting ON status (owed_since) WHERE owed_since IS NOT NULL AND open_runs = 0;
    CREATE INDEX status_troubled ON status (schedule_key) WHERE trouble IS NOT NULL;
    CREATE INDEX status_retried ON status (retried_since) WHERE retried_since IS NOT NULL;
    CREATE INDEX incident_by_id ON incident (id);
    ALTER TABLE incident DROP COLUMN opened_at;
    ALTER TABLE incident DROP COLUMN told_at;
    ALTER TABLE incident DROP COLUMN told_size;
    ALTER TABLE incident DROP COLUMN size
"""


def _note_what_is_owed(tx: Transaction) -> None:
    """A moment of 0 is too early, never too late: such a schedule is read to be counted, until its next write."""
    waits = f"""open_runs > 0 OR state = 'paused' OR {tx.dialect.contains}(data, '"waiting":') > 0"""
    tx.sql(f"UPDATE status SET owed_since = 0, owes_more_at = 0 WHERE {waits}")
    calendars = f"""SELECT key FROM schedule WHERE {tx.dialect.contains}(spec, '"cron":') > 0"""
    tx.sql(f"UPDATE status SET owes_more_at = 0 WHERE owes_more_at IS NULL AND schedule_key IN ({calendars})")


def _note_what_is_wrong(tx: Transaction) -> None:
    changed = []
    for key, undone_from, data in tx.sql(
        "SELECT schedule_key, undone_from, data FROM status WHERE needs_attention = 1 OR undone_from IS NOT NULL"
    ):
        with suppress(msgspec.DecodeError):
            status: dict[str, Any] = msgspec.json.decode(data)
            code = status.get("last_detail", "")[:3]
            cause = "missed" if "failing_since" not in status else code if code.isdigit() else "failed"
            is_struggling = any(each.get("attempt", 1) > 3 for each in status.get("waiting", ()))
            retried = [each for each in status.get("waiting", ()) if each.get("cause") in ("retry", "asked")]
            for each in retried:
                each["first_failed_at"] = status.get("last_at")
            since = status.get("last_at") if retried and "pause" not in status else None
            if undone_from or "failing_since" in status:
                shown = cause if undone_from or is_struggling else None
                changed.append((key, shown, int(is_struggling), since, as_json(status | {"trouble": cause})))
    given = tx.given(chosen=int, cause=str, struggles=int, since=int, written=str)
    values = "trouble = cause, is_struggling = struggles, retried_since = since, data = written"
    tx.sql(f"UPDATE status SET {values} FROM {given} WHERE schedule_key = chosen", as_json(changed))


def _note_how_far_incidents_were_told(tx: Transaction) -> None:
    """An open one has no members yet, so it is told once more when they have joined."""
    for key, opened_at, told_at, data in tx.sql("SELECT key, opened_at, told_at, data FROM incident"):
        own_id = ""
        with suppress(msgspec.DecodeError, KeyError):
            own_id = msgspec.json.decode(data)["id"]
        progress = as_json({"opened_at": opened_at, "told_at": told_at})
        tx.send("UPDATE incident SET id = ?, progress = ? WHERE key = ?", own_id, progress, key)


def _watch_the_new_kinds(tx: Transaction) -> None:
    """An alert that did not set `on` was stored with the four kinds that there were."""
    every_kind = '"on":["undone","silent","route","cluster"],'
    tx.sql("UPDATE config SET data = replace(data, ?, '') WHERE kind = 'alerts'", every_kind)


def _keep_the_pace_of_alerts(tx: Transaction) -> None:
    """An alert was stored without `repeat` if that was an hour, which is no longer the default."""
    for name, data in tx.sql("SELECT name, data FROM config WHERE kind = 'alerts'"):
        with suppress(msgspec.DecodeError):
            alert = {"repeat": "PT1H"} | msgspec.json.decode(data, type=dict[str, Any])
            tx.send("UPDATE config SET data = ? WHERE kind = 'alerts' AND name = ?", as_json(alert), name)


STEPS = (
    _TABLES,
    _note_what_is_owed,
    _note_what_is_wrong,
    _note_how_far_incidents_were_told,
    _watch_the_new_kinds,
    _keep_the_pace_of_alerts,
    _AFTERWARDS,
)
