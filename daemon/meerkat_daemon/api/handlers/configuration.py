"""Routes, roles, organisations, secrets and the retention."""

from typing import Any

from cryptography import x509

from meerkat_daemon.api import documents, responses
from meerkat_daemon.api.endpoint import ROOT, VIEWERS, Endpoints, RequestContext
from meerkat_daemon.store import config, search
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.access.organisations import Tenant, read_tenant
from meerkatctl.core.access.roles import Role, check_no_cycle, read_role
from meerkatctl.core.configuration import (
    Retention,
    SealedSecret,
    SecretRequest,
    SecretView,
    read_retention,
    read_secret,
    secret_key,
    unknown_tenant,
)
from meerkatctl.core.errors import Invalid, NotFound
from meerkatctl.core.routing.routes import Route, read_route
from meerkatctl.core.values.text import counted, quoted, suggestion

endpoints = Endpoints()


@endpoints("GET /api/routes", VIEWERS, gives=list[Route])
async def list_routes(ask: RequestContext) -> list[dict[str, Any]]:
    """List the routes."""
    return [route.shown() for route in (await ask.store.read(config.current)).routes.values()]


@endpoints("GET /api/routes/{id}", VIEWERS, gives=Route)
async def get_route(ask: RequestContext) -> dict[str, Any]:
    """Read a route."""
    routes = (await ask.store.read(config.current)).routes
    if ask["id"] not in routes:
        raise NotFound(f"there is no route {quoted(ask['id'])}; {suggestion(ask['id'], routes, 'list the routes')}")
    return routes[ask["id"]].shown()


@endpoints("PUT /api/routes/{id}", ROOT, takes=Route, gives=Route)
async def put_route(ask: RequestContext) -> dict[str, Any]:
    """Create or replace a route."""
    route = read_route(ask["id"], documents.fields(ask))
    if route.ca:
        _check_authority(route.ca)
    await ask.store.write(lambda tx: documents.put(ask, tx, "route", route.id, route, route.upstream))
    return route.shown()


@endpoints("DELETE /api/routes/{id}", ROOT, status=204, query=("force",))
async def delete_route(ask: RequestContext) -> None:
    """Delete a route. One that schedules use needs force."""
    await _delete_unless_used(ask, "route", "destination")


@endpoints("GET /api/roles", VIEWERS, gives=list[Role])
async def list_roles(ask: RequestContext) -> list[Role]:
    """List the role catalogue."""
    return list((await ask.store.read(config.current)).roles.values())


@endpoints("PUT /api/roles/{name}", ROOT, takes=Role, gives=Role)
async def put_role(ask: RequestContext) -> Role:
    """Say which roles a role implies."""
    role = read_role(ask["name"], documents.fields(ask))

    def put(tx: Transaction) -> None:
        check_no_cycle(config.lock(tx).roles | {role.name: role})
        documents.put(ask, tx, "role", role.name, role, f"implies {', '.join(role.implies) or 'nothing'}")

    await ask.store.write(put)
    return role


@endpoints("DELETE /api/roles/{name}", ROOT, status=204)
async def delete_role(ask: RequestContext) -> None:
    """Take a role out of the catalogue. Schedules keep it, without what it implied."""
    await ask.store.write(lambda tx: documents.delete(ask, tx, "role", ask["name"]))


@endpoints("GET /api/tenants", VIEWERS, gives=list[Tenant])
async def list_tenants(ask: RequestContext) -> list[Tenant]:
    """List the organisations."""
    return list((await ask.store.read(config.current)).tenants.values())


@endpoints("PUT /api/tenants/{id}", ROOT, takes=Tenant, gives=Tenant)
async def put_tenant(ask: RequestContext) -> Tenant:
    """Create or replace an organisation."""
    tenant = read_tenant(ask["id"], documents.fields(ask))
    await ask.store.write(lambda tx: documents.put(ask, tx, "tenant", tenant.id, tenant, tenant.name))
    return tenant


@endpoints("DELETE /api/tenants/{id}", ROOT, status=204, query=("force",))
async def delete_tenant(ask: RequestContext) -> None:
    """Delete an organisation with its secrets. One that has schedules needs force."""
    await _delete_unless_used(ask, "tenant", "tenant_id")


@endpoints("GET /api/secrets", ROOT, gives=list[SecretView], query=("tenant",))
async def list_secrets(ask: RequestContext) -> list[SecretView]:
    """List the secrets, without their values."""
    secrets, tenant_id = (await ask.store.read(config.current)).secrets.values(), ask.request.query.get("tenant")
    return [_without_value(secret) for secret in secrets if tenant_id in (None, secret.tenant_id or "")]


@endpoints("PUT /api/secrets/{name}", ROOT, takes=SecretRequest, gives=SecretView, query=("tenant",))
async def put_secret(ask: RequestContext) -> SecretView:
    """Store a secret, for the application or for one organisation."""
    name, tenant_id = ask["name"], ask.request.query.get("tenant") or None
    request, key = read_secret(name, ask.body), secret_key(name, tenant_id)
    sealed = ask.services.vault.seal(request.value, key)
    secret = SealedSecret(
        name=name, tenant_id=tenant_id, routes=request.routes, updated_at=ask.now() // 1000, sealed=sealed
    )

    def put(tx: Transaction) -> None:
        if tenant_id and tenant_id not in config.lock(tx).tenants:
            raise unknown_tenant(tenant_id, "tenant")
        documents.put(ask, tx, "secret", key, secret, f"released to {', '.join(request.routes) or 'every route'}")

    await ask.store.write(put)
    return _without_value(secret)


@endpoints("DELETE /api/secrets/{name}", ROOT, status=204, query=("tenant",))
async def delete_secret(ask: RequestContext) -> None:
    """Delete a secret."""
    await ask.store.write(
        lambda tx: documents.delete(ask, tx, "secret", secret_key(ask["name"], ask.request.query.get("tenant")))
    )


@endpoints("GET /api/settings/schedules", VIEWERS, gives=Retention)
async def get_retention(ask: RequestContext) -> Retention:
    """Read how long history and finished single dates are kept."""
    return Retention(retention_days=(await ask.store.read(config.current)).retention_days)


@endpoints("PUT /api/settings/schedules", ROOT, takes=Retention, gives=Retention)
async def put_retention(ask: RequestContext) -> Retention:
    """Set how long history and finished single dates are kept."""
    retention = read_retention(ask.body)

    def put(tx: Transaction) -> None:
        config.put(tx, *config.RETENTION, retention)
        ask.audit(tx, "settings.put", ("schedules", f"retention {counted(retention.retention_days, 'day')}"))

    await ask.store.write(put)
    return retention


async def _delete_unless_used(ask: RequestContext, noun: str, column: str) -> None:
    name, force = ask["id"], responses.switch(ask.request, "force")

    def delete(tx: Transaction) -> None:
        secrets = config.lock(tx).secrets
        documents.delete(ask, tx, noun, name)
        documents.check_unused(noun, name, force, lambda: search.count_using(tx, column, name))
        for key, secret in secrets.items():
            if noun == "tenant" and secret.tenant_id == name:  # a later organisation of that id must not inherit them
                documents.delete(ask, tx, "secret", key)

    await ask.store.write(delete)


def _without_value(secret: SealedSecret) -> SecretView:
    return SecretView(name=secret.name, tenant_id=secret.tenant_id, routes=secret.routes, updated_at=secret.updated_at)


def _check_authority(pem: str) -> None:
    if "PRIVATE KEY" in pem:
        raise Invalid("ca: it holds a private key, which every viewer could read; give the certificate alone", "ca")
    try:
        x509.load_pem_x509_certificates(pem.encode())
    except (ValueError, x509.InvalidVersion):
        raise Invalid("ca: it is not a certificate; give PEM text, from -----BEGIN CERTIFICATE-----", "ca") from None
