"""The audit trail, written in the same transaction as the change."""

from collections.abc import Iterable

from meerkat_daemon.store.rows import Audit as AuditRow
from meerkat_daemon.store.tables import Audit
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.wire import AuditEntry


def record(tx: Transaction, actor: str, action: str, targets: Iterable[tuple[str, str]], now: int) -> None:
    """One entry for each target and its detail."""
    tx.insert([AuditRow(now, actor, action, target, detail) for target, detail in targets])


def page(tx: Transaction, before: int | None, limit: int) -> tuple[list[AuditEntry], int | None]:
    """Newest first, and the key to go on from if there are more."""
    query = (
        Audit.select(Audit.key, Audit.at, Audit.actor, Audit.action, Audit.target, Audit.detail)
        .order_by(Audit.key.desc())
        .limit(limit + 1)
    )
    rows = tx.rows(query if before is None else query.where(Audit.key < before))
    entries = [
        AuditEntry(at=at // 1000, actor=actor, action=action, target=target, detail=detail)
        for _, at, actor, action, target, detail in rows[:limit]
    ]
    return entries, rows[limit - 1][0] if len(rows) > limit else None
