"""Reading the audit trail. Each service writes its own entries, through its operation."""

from meerkat_daemon.services.operation import Operation, scans
from meerkat_daemon.store import audit
from meerkat_daemon.store.pages import Page, Paging
from meerkatctl.core.wire import AuditEntry, AuditSearch


@scans
def trail(op: Operation, wanted: AuditSearch, paging: Paging) -> Page[AuditEntry]:
    return audit.page(op.tx, wanted, paging)
