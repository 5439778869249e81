"""Roles, organisations, secrets and the retention."""

from meerkat_daemon.access.use_cases import configuration, secrets
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ADMINS, MEBIBYTE, READERS, ROOT, VIEWERS, Endpoints
from meerkat_daemon.operations import documents
from meerkatctl.core.access.organisations import Tenant, read_tenant
from meerkatctl.core.access.roles import Role, read_role
from meerkatctl.core.retention import Retention, RetentionChange, read_retention
from meerkatctl.core.routing.secrets import SecretRequest, SecretView, read_secret
from meerkatctl.core.values import decoding
from meerkatctl.manifests.plans import ConfigurationChange, ConfigurationRequest

endpoints = Endpoints()


@endpoints(
    "POST /api/configuration/compare",
    READERS,
    takes=ConfigurationRequest,
    gives=list[ConfigurationChange],
    max_body=8 * MEBIBYTE,
)
async def compare_configuration(context: RequestContext) -> list[ConfigurationChange]:
    """Say which of these routes, roles, organisations and alerts differ from the stored ones. It changes nothing."""
    return await configuration.differences(context.actor, decoding.read(context.body, ConfigurationRequest))


@endpoints("GET /api/roles", VIEWERS, gives=list[Role])
async def list_roles(context: RequestContext) -> list[Role]:
    """List the role catalogue."""
    return list((await documents.current(context.actor)).roles.values())


@endpoints("PUT /api/roles/{name}", ROOT, takes=Role, gives=Role)
async def put_role(context: RequestContext) -> Role:
    """Say which roles a role implies."""
    role = read_role(context["name"], context.fields())
    await configuration.put_role(context.actor, role)
    return role


@endpoints("DELETE /api/roles/{name}", ROOT, status=204)
async def delete_role(context: RequestContext) -> None:
    """Take a role out of the catalogue. Schedules keep it, without what it implied."""
    await configuration.delete_role(context.actor, context["name"])


@endpoints("GET /api/tenants", VIEWERS, gives=list[Tenant])
async def list_tenants(context: RequestContext) -> list[Tenant]:
    """List the organisations."""
    return list((await documents.current(context.actor)).tenants.values())


@endpoints("PUT /api/tenants/{id}", ROOT, takes=Tenant, gives=Tenant)
async def put_tenant(context: RequestContext) -> Tenant:
    """Create or replace an organisation."""
    tenant = read_tenant(context["id"], context.fields())
    await configuration.put_tenant(context.actor, tenant)
    return tenant


@endpoints("DELETE /api/tenants/{id}", ROOT, status=204, query=("force",))
async def delete_tenant(context: RequestContext) -> None:
    """Delete an organisation with its secrets. One that has schedules needs force."""
    await configuration.delete_tenant(context.actor, context["id"], force=context.switch("force"))


@endpoints("GET /api/secrets", ADMINS, gives=list[SecretView], query=("tenant",))
async def list_secrets(context: RequestContext) -> list[SecretView]:
    """List the secrets, without their values."""
    return await secrets.listed_secrets(context.actor, context.parameter("tenant"))


@endpoints("PUT /api/secrets/{name}", ADMINS, takes=SecretRequest, gives=SecretView, query=("tenant", "force"))
async def put_secret(context: RequestContext) -> SecretView:
    """Store a secret, for the application or for one organisation. Taking it from a route that uses it needs force."""
    name, tenant_id = context["name"], context.parameter("tenant") or None
    return await secrets.put_secret(
        context.actor, name, tenant_id, read_secret(name, context.body), force=context.switch("force")
    )


@endpoints("DELETE /api/secrets/{name}", ADMINS, status=204, query=("tenant", "force"))
async def delete_secret(context: RequestContext) -> None:
    """Delete a secret. One that a schedule or a route would use needs force."""
    name, tenant_id = context["name"], context.parameter("tenant")
    await secrets.delete_secret(context.actor, name, tenant_id, force=context.switch("force"))


@endpoints("GET /api/settings/schedules", VIEWERS, gives=Retention)
async def get_retention(context: RequestContext) -> Retention:
    """Read how long history, the trash and the audit trail are kept."""
    return (await documents.current(context.actor)).retention


@endpoints("PUT /api/settings/schedules", ROOT, takes=RetentionChange, gives=Retention)
async def put_retention(context: RequestContext) -> Retention:
    """Set how long history, the trash and the audit trail are kept."""
    return await configuration.put_retention(context.actor, read_retention(context.body))
