"""Storing and deleting secrets."""

from collections.abc import Collection
from itertools import chain, islice

from meerkat_daemon.db import config
from meerkat_daemon.operations import documents
from meerkat_daemon.operations.operation import Actor, Operation, reads, scans, writes
from meerkat_daemon.schedules.queries import search
from meerkat_daemon.vault import client_certificates
from meerkatctl.core import bounds
from meerkatctl.core.configuration import unknown_tenant
from meerkatctl.core.errors import Conflict, Invalid, about
from meerkatctl.core.routing import door, webhooks
from meerkatctl.core.routing.secrets import SealedSecret, SecretRequest, SecretView, secret_key
from meerkatctl.core.values.text import listed, quoted

_USERS_NAMED = 5


@reads
def listed_secrets(op: Operation, tenant_id: str | None) -> list[SecretView]:
    """Lists one organisation's secrets. None lists them all, and an empty id those of no organisation."""
    stored = op.visible.secrets.values()
    return [_without_value(secret) for secret in stored if tenant_id in (None, secret.tenant_id or "")]


async def put_secret(
    actor: Actor, name: str, tenant_id: str | None, request: SecretRequest, *, force: bool
) -> SecretView:
    key = secret_key(name, tenant_id)
    if not actor.token.is_bounded and key in (await documents.current(actor)).channel_secrets:
        await check_channel(actor, request.value, "value")
    if request.routes and not _may_force(actor, force):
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
    if op.reach.tenant_id not in (None, tenant_id):
        raise op.reach.refusal("tenant", "tenantId")
    if tenant_id and tenant_id not in configuration.tenants:
        raise unknown_tenant(tenant_id, "tenant")
    key = secret_key(name, tenant_id)
    sealed = op.resources.vault.key_in_use(configuration).seal(request.value, key)
    old = configuration.secrets.get(key)
    routes = request.routes if request.routes is not None else old.routes if old else []
    secret = SealedSecret(name=name, tenant_id=tenant_id, routes=routes, updated_at=op.now // 1000, sealed=sealed)
    bounds.check_secret(op.reach, secret, configuration)
    if name in configuration.signing_secrets:
        with about("value"):
            webhooks.check_new_secret(name, request.value)
    if any(route.client_cert == name for route in configuration.routes.values()):
        with about("value"):
            client_certificates.read(name, request.value)
    documents.put(op, "secret", key, secret, f"released to {', '.join(routes) or 'every route'}")
    return _without_value(secret)


async def delete_secret(actor: Actor, name: str, tenant_id: str | None, *, force: bool) -> None:
    key = secret_key(name, tenant_id)
    if not _may_force(actor, force):
        await _check_is_unused(actor, key, (), "change them first")
    await _delete_secret(actor, key)


@scans
def _check_is_unused(op: Operation, key: str, apart_from_routes: Collection[str], advice: str) -> None:
    """Refuses to take a secret from calls that would carry it, and names some of them."""
    table = op.configuration
    if (secret := op.visible.secrets.get(key)) is None:
        return
    # A schedule that came back from the trash would carry the application's secret in place of its organisation's.
    falls_back = secret.tenant_id is not None and secret.name in table.secrets and not apart_from_routes
    routes = (
        f"route {route.id}"
        for route in op.visible.routes.values()
        if route.id not in apart_from_routes and door.route_uses_secret(route, secret)
    )
    schedules = (
        f"{quoted(spec.name)} ({own_id})" if op.reach.holds(spec) else "a schedule beyond this token's reach"
        for own_id, spec in search.using_secrets(op.tx, secret.tenant_id, with_trash=falls_back)
        if spec.route_id not in apart_from_routes and door.uses_secret(spec, secret, table)
    )
    if users := list(islice(chain(routes, schedules), _USERS_NAMED + 1)):
        named = users if len(users) <= _USERS_NAMED else [*users[:_USERS_NAMED], "more"]
        or_force = "" if op.actor.token.is_bounded else ", or add force=true (--force)"
        raise Conflict(f"secret {key} is used by {listed(named, 'and')}; {advice}{or_force}")


@writes
def _delete_secret(op: Operation, key: str) -> None:
    documents.delete(op, "secret", key)
    documents.check_no_alert_uses(op, "secret", key, lambda alert: alert.url_secret)


def _without_value(secret: SealedSecret) -> SecretView:
    return SecretView(name=secret.name, tenant_id=secret.tenant_id, routes=secret.routes, updated_at=secret.updated_at)


def _may_force(actor: Actor, force: bool) -> bool:
    """An admin may not: the reference that it left behind would take whatever root next stores under that name."""
    return force and not actor.token.is_bounded
