"""One format writes at a time. Renaming the tables that every write and claim touches stops the nodes of 0.2.0."""

from contextlib import suppress
from typing import Any

import msgspec

from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core.routing import credentials

_RENAMES = """
    ALTER TABLE revision RENAME TO config_revision;
    ALTER TABLE standing RENAME TO status;
    ALTER TABLE node RENAME TO live_node;
    ALTER TABLE token RENAME TO access_token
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
# A crash in the middle of a large apply could leave these rows of schedules that never came to exist.
_NOTHING_STAGED = """
    DELETE FROM metadata WHERE schedule_key IN (
        SELECT key FROM schedule WHERE NOT EXISTS (SELECT 1 FROM status WHERE status.schedule_key = key)
    );
    DELETE FROM schedule WHERE NOT EXISTS (SELECT 1 FROM status WHERE status.schedule_key = key)
"""
_LARGEST_INLINE = 2048
_VAULT = "kind = 'vault' AND name = 'key'"


def _lock_in_the_order_of_a_step(tx: Transaction) -> None:
    """In any other order it would meet a busy node's step halfway, give way, and never get through."""
    if tx.dialect.kind == "postgres":
        tx.sql("LOCK TABLE revision, standing, node, token, schedule, trash")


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


STEPS = (
    _lock_in_the_order_of_a_step,
    _RENAMES,
    _NO_FORMATS,
    _ADDITIONS,
    _NOTHING_STAGED,
    _move_large_bodies_out,
    _list_the_signing_keys_together,
    _hide_credentials_in_the_audit_trail,
)
