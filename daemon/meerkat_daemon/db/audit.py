"""The audit trail, written in the same transaction as the change."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from meerkat_daemon.db.pages import Page, Paging, newest_first
from meerkat_daemon.db.tables import Audit, AuditRow
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkatctl.core.values.moments import end_of_second
from meerkatctl.core.wire import AuditEntry, AuditSearch

Changes = dict[str, tuple[Any, Any]]


class Author(NamedTuple):
    name: str
    token_id: str | None = None


DATABASE_ACCESS = Author("database access")  # whoever has the database itself, and so needs no token


def record(
    tx: Transaction,
    author: Author,
    action: str,
    targets: Iterable[tuple[str, str]],
    now: int,
    changes: Changes | None = None,
) -> None:
    """Writes an audit entry for each pair of a target and its detail."""
    values = as_json(changes) if changes else None
    tx.insert(
        [AuditRow(now, author.name, action, target, detail, author.token_id, values) for target, detail in targets]
    )


def record_all(tx: Transaction, entries: Iterable[tuple[Author, tuple[str, str, str]]], now: int) -> None:
    """Writes entries that each have their own author, and their own action, target and detail."""
    tx.insert([AuditRow(now, author.name, *each, author.token_id, None) for author, each in entries])


def page(tx: Transaction, wanted: AuditSearch, paging: Paging) -> Page[tuple[int, AuditEntry]]:
    """Each entry with its key."""
    query = Audit.select(Audit.key, *(getattr(Audit, name) for name in AuditRow.__struct_fields__))
    if wanted.actor is not None:
        query = query.where((Audit.actor == wanted.actor) | (Audit.token_id == wanted.actor))
    if wanted.action is not None:
        is_of_its_kind = Audit.action.between(f"{wanted.action}.", f"{wanted.action}/")
        query = query.where((Audit.action == wanted.action) | is_of_its_kind)
    if wanted.target is not None:
        query = query.where(Audit.target == wanted.target)
    if wanted.since is not None:
        query = query.where(Audit.at >= wanted.since)
    if wanted.until is not None:
        query = query.where(Audit.at <= end_of_second(wanted.until))
    return newest_first(tx, query, paging, lambda key, *row: (key, _entry(AuditRow(*row))))


def sweep(tx: Transaction, cutoff: int, limit: int) -> int:
    """Removes entries before `cutoff`, and counts them. Keys grow with time, so it reads only the first `limit`."""
    oldest = Audit.select(Audit.key).order_by(Audit.key).limit(limit)
    return tx.run(Audit.delete().where(Audit.key.in_(oldest), Audit.at < cutoff))


def _entry(row: AuditRow) -> AuditEntry:
    entry = AuditEntry(
        at=row.at // 1000,
        actor=row.actor,
        action=row.action,
        target=row.target,
        detail=row.detail,
        token_id=row.token_id,
    )
    with suppress(msgspec.DecodeError):
        entry.changes = msgspec.json.decode(row.changes or "{}", type=Changes)
    return entry
