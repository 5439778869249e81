"""Identities and mobs, which root mints."""

from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ROOT, VIEWERS, Endpoints
from meerkat_daemon.operations import documents
from meerkat_daemon.sessions.use_cases import identities
from meerkatctl.core.targets.sessions import Identity, Mob, read_identity
from meerkatctl.core.values import decoding
from meerkatctl.core.values.names import own_id

endpoints = Endpoints()


@endpoints("GET /api/identities", VIEWERS, gives=list[Identity])
async def list_identities(context: RequestContext) -> list[Identity]:
    """List the identities."""
    return list((await documents.current(context.actor)).identities.values())


@endpoints("PUT /api/identities/{name}", ROOT, takes=Identity, gives=Identity)
async def put_identity(context: RequestContext) -> Identity:
    """Create or replace an identity, and any mob that it names. A new one's token is in this answer alone."""
    return await identities.put_identity(context.actor, read_identity(context["name"], context.fields()))


@endpoints("DELETE /api/identities/{name}", ROOT, status=204, query=("force",))
async def delete_identity(context: RequestContext) -> None:
    """Delete an identity, revoke its tokens and end its sessions. One that schedules name needs force."""
    await identities.delete_identity(context.actor, context["name"], force=context.switch("force"))


@endpoints("GET /api/mobs", VIEWERS, gives=list[Mob])
async def list_mobs(context: RequestContext) -> list[Mob]:
    """List the mobs, with their members."""
    current = await documents.current(context.actor)
    return [Mob(name=name, members=current.members(name)) for name in current.mobs]


@endpoints("PUT /api/mobs/{name}", ROOT, takes=Mob, gives=Mob)
async def put_mob(context: RequestContext) -> Mob:
    """Create a mob. Identities join it by naming it, so members sent here are ignored."""
    name = own_id(context["name"], decoding.read(context.optional_body, Mob).name)
    return await identities.put_mob(context.actor, name)


@endpoints("DELETE /api/mobs/{name}", ROOT, status=204, query=("force",))
async def delete_mob(context: RequestContext) -> None:
    """Delete a mob. Its members leave it. One that schedules name needs force."""
    await identities.delete_mob(context.actor, context["name"], force=context.switch("force"))
