"""Reading the audit trail. Each service writes its own entries, through its operation."""

from meerkat_daemon.services.operation import Operation, scans
from meerkat_daemon.store import audit
from meerkatctl.core.wire import AuditEntry, AuditSearch


@scans
def trail(op: Operation, wanted: AuditSearch, before: int | None, limit: int) -> tuple[list[AuditEntry], int | None]:
    return audit.page(op.tx, wanted, before, limit)
