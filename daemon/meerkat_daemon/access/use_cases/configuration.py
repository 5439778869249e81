"""Roles, organisations and the retention."""

from meerkat_daemon.db import config
from meerkat_daemon.operations import documents
from meerkat_daemon.operations.operation import Operation, scans, writes
from meerkat_daemon.schedules.queries import counts
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role, check_no_cycle
from meerkatctl.core.retention import Retention, RetentionChange
from meerkatctl.core.values.text import counted
from meerkatctl.manifests.configuration import compare
from meerkatctl.manifests.plans import ConfigurationChange, ConfigurationRequest


@scans
def differences(op: Operation, wanted: ConfigurationRequest) -> list[ConfigurationChange]:
    return compare(wanted, op.visible, may_read=op.actor.token.opens("viewer"))


@writes
def put_role(op: Operation, role: Role) -> None:
    check_no_cycle(config.lock(op.tx).roles | {role.name: role})
    documents.put(op, "role", role.name, role, f"implies {', '.join(role.implies) or 'nothing'}")


@writes
def delete_role(op: Operation, name: str) -> None:
    documents.delete(op, "role", name)


@writes
def put_tenant(op: Operation, tenant: Tenant) -> None:
    documents.put(op, "tenant", tenant.id, tenant, tenant.name)


@writes
def delete_tenant(op: Operation, tenant_id: str, *, force: bool) -> None:
    secrets = config.lock(op.tx).secrets
    documents.delete(op, "tenant", tenant_id)
    if not force:
        documents.check_unused("tenant", tenant_id, counts.of_tenant(op.tx, tenant_id))
    for key, secret in secrets.items():
        if secret.tenant_id == tenant_id:  # a later organisation of that id must not inherit them
            documents.delete(op, "secret", key)


@writes
def put_retention(op: Operation, change: RetentionChange) -> Retention:
    old = config.lock(op.tx).retention
    config.put(op.tx, *config.RETENTION, new := change.over(old))
    detail = f"retention {counted(new.retention_days, 'day')}"
    op.audit("settings.put", ("schedules", detail), changes=documents.changes(old, new))
    return new
