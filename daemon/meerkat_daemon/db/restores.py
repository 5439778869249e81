"""Notices that a daemon is starting on a backup.

`meerkatctl backup` marks its copy. A dump of Postgres brings along the identity of the database that it was made from.
"""

import logging

from meerkat_daemon.db import audit, config
from meerkat_daemon.db.dialects.base import IDENTITY
from meerkat_daemon.db.transaction import Transaction, as_json

log = logging.getLogger("meerkat")


def notice(tx: Transaction, now: int) -> None:
    config.lock(tx)
    own = tx.sql(tx.dialect.identity)[0][0] if tx.dialect.identity else None
    if (stored := config.get(tx, *IDENTITY)) == (own and as_json(own)):
        return
    if own:
        config.put(tx, *IDENTITY, own)
    else:
        config.remove(tx, *IDENTITY)
    if stored is not None:
        config.change_past(tx, restored_at=now)
        audit.record(
            tx, audit.DATABASE_ACCESS, "database.restore", [("database", "the daemon started on a backup")], now
        )
        log.warning("this database is a backup, so turns that fell due since it was made may have run; see status")
