"""Roles, organisations, secrets and the retention."""

from collections.abc import Collection
from itertools import chain, islice

from meerkat_daemon.services import documents
from meerkat_daemon.services.operation import Actor, Operation, reads, scans, writes
from meerkat_daemon.store import config, counts, survey
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role, check_no_cycle
from meerkatctl.core.configuration import Configuration, unknown_tenant
from meerkatctl.core.errors import Conflict, Invalid, about
from meerkatctl.core.retention import Retention, RetentionChange
from meerkatctl.core.routing import door, webhooks
from meerkatctl.core.routing.secrets import SealedSecret, SecretRequest, SecretView, secret_key
from meerkatctl.core.values.text import counted, listed, quoted
from meerkatctl.manifests.configuration import compare
from meerkatctl.manifests.plans import ConfigurationChange, ConfigurationRequest

_USERS_NAMED = 5


@reads
def current(op: Operation) -> Configuration:
    return op.configuration


@scans
def differences(op: Operation, wanted: ConfigurationRequest) -> list[ConfigurationChange]:
    return compare(wanted, op.configuration, may_read=op.actor.token.opens("viewer"))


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


async def put_secret(
    actor: Actor, name: str, tenant_id: str | None, request: SecretRequest, *, force: bool
) -> SecretView:
    key = secret_key(name, tenant_id)
    if key in (await current(actor)).channel_secrets:
        await check_channel(actor, request.value, "value")
    if request.routes and not force:
        await _check_is_unused(actor, key, request.routes, "list their routes too")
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
            webhooks.check_new_secret(name, request.value)
    key = secret_key(name, tenant_id)
    sealed = op.resources.vault.key_in_use(configuration).seal(request.value, key)
    old = configuration.secrets.get(key)
    routes = request.routes if request.routes is not None else old.routes if old else []
    secret = SealedSecret(name=name, tenant_id=tenant_id, routes=routes, updated_at=op.now // 1000, sealed=sealed)
    documents.put(op, "secret", key, secret, f"released to {', '.join(routes) or 'every route'}")
    return _without_value(secret)


async def delete_secret(actor: Actor, name: str, tenant_id: str | None, *, force: bool) -> None:
    key = secret_key(name, tenant_id)
    if not force:
        await _check_is_unused(actor, key, (), "change them first")
    await _delete_secret(actor, key)


@scans
def _check_is_unused(op: Operation, key: str, apart_from_routes: Collection[str], advice: str) -> None:
    """Refuses to take a secret from calls that would carry it, and names some of them."""
    table = op.configuration
    if (secret := table.secrets.get(key)) is None:
        return
    # A schedule that came back from the trash would carry the application's secret in place of its organisation's.
    falls_back = secret.tenant_id is not None and secret.name in table.secrets and not apart_from_routes
    routes = (
        f"route {route.id}"
        for route in table.routes.values()
        if route.id not in apart_from_routes and door.route_uses_secret(route, secret)
    )
    schedules = (
        f"{quoted(spec.name)} ({own_id})"
        for own_id, spec in survey.using_secrets(op.tx, secret.tenant_id, with_trash=falls_back)
        if spec.route_id not in apart_from_routes and door.uses_secret(spec, secret, table)
    )
    if users := list(islice(chain(routes, schedules), _USERS_NAMED + 1)):
        named = users if len(users) <= _USERS_NAMED else [*users[:_USERS_NAMED], "more"]
        raise Conflict(f"secret {key} is used by {listed(named, 'and')}; {advice}, or add force=true (--force)")


@writes
def _delete_secret(op: Operation, key: str) -> None:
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
