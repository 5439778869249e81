"""One format writes at a time. Renaming the tables that every write and claim touches stops the nodes of 0.2.0."""

from contextlib import suppress
from typing import Any

import msgspec

from meerkat_daemon.db.transaction import Transaction, as_json
from meerkatctl.core.routing import credentials

_RENAMES = """
    ALTER TABLE revision RENAME TO config_revision;
    ALTER TABLE standing RENAME TO status;
    ALTER TABLE node RENAME TO live_node;
    ALTER TABLE token RENAME TO access_token;
    ALTER TABLE status RENAME COLUMN resume_at TO timer_at;
    ALTER TABLE status RENAME COLUMN failing TO needs_attention;
    ALTER TABLE trash RENAME COLUMN failing TO needs_attention
"""
_NO_FORMATS = """
    ALTER TABLE status DROP COLUMN format;
    ALTER TABLE live_node DROP COLUMN format;
    ALTER TABLE trash DROP COLUMN format
"""
_ADDITIONS = """
    -- Each write of a row gives it a new stamp, which shows whether a copy of the schedule is still good.
    ALTER TABLE status ADD COLUMN stamp {int} NOT NULL DEFAULT 0;

    ALTER TABLE live_node ADD COLUMN notice {text};

    -- owner is JSON. body_size is 0 unless the body is too large for the spec, and lies in the table body.
    ALTER TABLE schedule ADD COLUMN owner {text};
    ALTER TABLE schedule ADD COLUMN body_size {int} NOT NULL DEFAULT 0;
    ALTER TABLE trash ADD COLUMN owner {text};
    ALTER TABLE trash ADD COLUMN body_size {int} NOT NULL DEFAULT 0;
    CREATE TABLE body (schedule_key {int} PRIMARY KEY, content {text} NOT NULL) {table}
"""
_FILTERED = """
    ALTER TABLE schedule ADD COLUMN has_catch_up {int} NOT NULL DEFAULT 0;
    ALTER TABLE schedule ADD COLUMN expects_success {int} NOT NULL DEFAULT 0;
    ALTER TABLE schedule ADD COLUMN may_use_secrets {int} NOT NULL DEFAULT 0;
    ALTER TABLE status ADD COLUMN is_busy {int} NOT NULL DEFAULT 0;
    ALTER TABLE status ADD COLUMN paused_by {text};
    ALTER TABLE trash ADD COLUMN paused_by {text};
    CREATE INDEX schedule_expecting ON schedule (key) WHERE expects_success = 1
"""
_LARGEST_INLINE = 2048
_VAULT = "kind = 'vault' AND name = 'key'"


def _lock_in_the_order_of_a_step(tx: Transaction) -> None:
    """In any other order it would meet a busy node's step halfway, give way, and never get through."""
    if tx.dialect.kind == "postgres":
        tx.sql("LOCK TABLE revision, standing, node, token, schedule, trash")


def _delete_what_was_staged(tx: Transaction) -> None:
    """A crash in the middle of a large apply could leave rows of schedules that never came to exist."""
    staged = "NOT EXISTS (SELECT 1 FROM status WHERE status.schedule_key = key)"
    tx.delete("metadata", [key for (key,) in tx.sql(f"DELETE FROM schedule WHERE {staged} RETURNING key")])


def _list_the_signing_keys_together(tx: Transaction) -> None:
    for (data,) in tx.sql(f"SELECT data FROM config WHERE {_VAULT}"):
        old = msgspec.json.decode(data)
        keys = [{"sealed": old["signing_key"], "signs_from": 0}, *old.get("later_keys", [])]
        tx.sql(f"UPDATE config SET data = ? WHERE {_VAULT}", as_json({"salt": old["salt"], "signing_keys": keys}))


def _hide_credentials_in_the_audit_trail(tx: Transaction) -> None:
    query = "SELECT key, changes FROM audit WHERE changes IS NOT NULL AND substr(action, 1, 6) IN ('route.', 'alert.')"
    for key, changes in tx.sql(query):
        with suppress(msgspec.DecodeError):  # then it is never shown
            hidden = credentials.hidden_changes(msgspec.json.decode(changes, type=dict[str, tuple[Any, Any]]))
            tx.send("UPDATE audit SET changes = ? WHERE key = ?", as_json(hidden), key)


def _move_large_bodies_out(tx: Transaction) -> None:
    for table in ("schedule", "trash"):
        for (key,) in tx.sql(f"SELECT key FROM {table} WHERE length(spec) > {_LARGEST_INLINE}"):
            [(spec,)] = tx.sql(f"SELECT spec FROM {table} WHERE key = ?", key)
            with suppress(msgspec.DecodeError):  # then it stays as it is, and is set aside
                fields = msgspec.json.decode(spec, type=dict[str, msgspec.Raw])
                if len(body := bytes(fields.pop("body", b""))) > _LARGEST_INLINE:
                    tx.send("INSERT INTO body VALUES (?, ?)", key, body.decode())
                    tx.send(
                        f"UPDATE {table} SET spec = ?, body_size = ? WHERE key = ?", as_json(fields), len(body), key
                    )


def _fill_the_filtered_columns(tx: Transaction) -> None:
    def has(column: str, text: str) -> str:
        return f"{tx.dialect.contains}({column}, '{text}') > 0"

    flags = {"has_catch_up": '"catchUp":', "expects_success": '"expectWithin":', "may_use_secrets": "$"}
    values = ", ".join(f"{name} = CAST({has('spec', text)} AS integer)" for name, text in flags.items())
    tx.sql(f"UPDATE schedule SET {values} WHERE {' OR '.join(has('spec', text) for text in flags.values())}")
    overlaps = has("(SELECT spec FROM schedule WHERE key = schedule_key)", '"overlap":"allow"')
    is_replaying = has("data", '"requested":"replay"')
    tx.sql(
        f"UPDATE status SET is_busy = 1 WHERE state = 'paused' OR {is_replaying} OR (open_runs > 0 AND NOT {overlaps})"
    )
    for table, column in (("status", "schedule_key"), ("trash", "key")):
        pauses = []
        for key, data in tx.sql(f"SELECT {column}, data FROM {table} WHERE state = 'paused'"):
            with suppress(msgspec.DecodeError, KeyError):
                pauses.append((key, msgspec.json.decode(data)["pause"]["by"]))
        given = tx.given(paused=int, actor=str)
        tx.sql(f"UPDATE {table} SET paused_by = actor FROM {given} WHERE {column} = paused", as_json(pauses))


STEPS = (
    _lock_in_the_order_of_a_step,
    _RENAMES,
    _NO_FORMATS,
    _ADDITIONS,
    _delete_what_was_staged,
    _move_large_bodies_out,
    _FILTERED,
    _fill_the_filtered_columns,
    _list_the_signing_keys_together,
    _hide_credentials_in_the_audit_trail,
)
