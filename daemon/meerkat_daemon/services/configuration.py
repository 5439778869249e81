"""Roles, organisations, secrets and the retention."""

from meerkat_daemon.services import documents
from meerkat_daemon.services.operation import Actor, Operation, reads, writes
from meerkat_daemon.store import config, counts
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role, check_no_cycle
from meerkatctl.core.configuration import Configuration, unknown_tenant
from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.retention import Retention, RetentionChange
from meerkatctl.core.routing import webhooks
from meerkatctl.core.routing.secrets import SealedSecret, SecretRequest, SecretView, secret_key
from meerkatctl.core.values.text import counted


@reads
def current(op: Operation) -> Configuration:
    return op.configuration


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


@reads
def secrets(op: Operation, tenant_id: str | None) -> list[SecretView]:
    """None is all of them, and an empty id the application's own."""
    stored = op.configuration.secrets.values()
    return [_without_value(secret) for secret in stored if tenant_id in (None, secret.tenant_id or "")]


async def put_secret(actor: Actor, name: str, tenant_id: str | None, request: SecretRequest) -> SecretView:
    if secret_key(name, tenant_id) in (await current(actor)).channel_secrets:
        await check_channel(actor, request.value, "value")
    return await _put_secret(actor, name, tenant_id, request)


async def check_channel(actor: Actor, url: str, field: str) -> None:
    if not await actor.resources.channels.is_usable(url):
        advice = (
            "write it like slack://TOKEN_A/TOKEN_B/TOKEN_C, mailtos://user:password@example.com or jsons://HOST/PATH"
        )
        raise Invalid(f"{field}: an alert's secret must hold an Apprise URL, and this is none; {advice}", field)


@writes
def _put_secret(op: Operation, name: str, tenant_id: str | None, request: SecretRequest) -> SecretView:
    configuration = config.lock(op.tx)
    if tenant_id and tenant_id not in configuration.tenants:
        raise unknown_tenant(tenant_id, "tenant")
    if name in configuration.signing_secrets:
        with about("value"):
            webhooks.check_secret(name, request.value)
    key = secret_key(name, tenant_id)
    sealed = op.resources.vault.key_in_use(configuration).seal(request.value, key)
    secret = SealedSecret(
        name=name, tenant_id=tenant_id, routes=request.routes, updated_at=op.now // 1000, sealed=sealed
    )
    documents.put(op, "secret", key, secret, f"released to {', '.join(request.routes) or 'every route'}")
    return _without_value(secret)


@writes
def delete_secret(op: Operation, name: str, tenant_id: str | None) -> None:
    key = secret_key(name, tenant_id)
    documents.check_no_alert_uses(op, "secret", key, lambda alert: alert.url_secret)
    documents.delete(op, "secret", key)


@writes
def put_retention(op: Operation, change: RetentionChange) -> Retention:
    old = config.lock(op.tx).retention
    config.put(op.tx, *config.RETENTION, new := change.over(old))
    detail = f"retention {counted(new.retention_days, 'day')}"
    op.audit("settings.put", ("schedules", detail), changes=documents.changes(old, new))
    return new


def _without_value(secret: SealedSecret) -> SecretView:
    return SecretView(name=secret.name, tenant_id=secret.tenant_id, routes=secret.routes, updated_at=secret.updated_at)
