"""Identities and mobs, which root mints."""

from msgspec.structs import replace

from meerkat_daemon.api import documents, responses
from meerkat_daemon.api.endpoint import ROOT, VIEWERS, Endpoints, RequestContext
from meerkat_daemon.ids import new_id
from meerkat_daemon.store import config, search, sessions, tokens
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.routing.routes import own_id
from meerkatctl.core.targets.sessions import Identity, Mob, read_identity
from meerkatctl.core.values import decoding

endpoints = Endpoints()


@endpoints("GET /api/identities", VIEWERS, gives=list[Identity])
async def list_identities(ask: RequestContext) -> list[Identity]:
    """List the identities."""
    return list((await ask.store.read(config.current)).identities.values())


@endpoints("PUT /api/identities/{name}", ROOT, takes=Identity, gives=Identity)
async def put_identity(ask: RequestContext) -> Identity:
    """Create or replace an identity, and any mob that it names. A new one's token is in this answer alone."""
    identity = read_identity(ask["name"], documents.fields(ask))

    def put(tx: Transaction) -> Identity:
        before = config.lock(tx)
        for mob in set(identity.mobs) - before.mobs.keys():
            documents.put(ask, tx, "mob", mob, Mob(name=mob), "")
        documents.put(ask, tx, "identity", identity.name, identity, ", ".join(identity.mobs))
        if identity.name in before.identities:
            return identity
        name, now = identity.name, ask.now() // 1000
        token = Token(id=new_id("tok"), name=name, perimeter="identity", identity=name, created_at=now)
        ask.audit(tx, "token.create", (token.id, f"{name} (identity)"))
        return replace(identity, token=tokens.mint(tx, token).token)

    return await ask.store.write(put)


@endpoints("DELETE /api/identities/{name}", ROOT, status=204, query=("force",))
async def delete_identity(ask: RequestContext) -> None:
    """Delete an identity, revoke its tokens and end its sessions. One that schedules name needs force."""
    name, force = ask["name"], responses.switch(ask.request, "force")

    def delete(tx: Transaction) -> None:
        documents.delete(ask, tx, "identity", name)
        documents.check_unused(
            "identity", name, force, lambda: search.count_naming(tx, f"identity:{name}", f"member:{name}")
        )
        for token in tokens.listed(tx):
            if token.identity == name:
                tokens.revoke(tx, token.id, ask.now())
                ask.audit(tx, "token.revoke", (token.id, token.name))
        for session in sessions.listed(tx):
            if session.identity == name:
                sessions.part(tx, session.id, ask.now(), for_good=True)

    await ask.store.write(delete)


@endpoints("GET /api/mobs", VIEWERS, gives=list[Mob])
async def list_mobs(ask: RequestContext) -> list[Mob]:
    """List the mobs, with their members."""
    configuration = await ask.store.read(config.current)
    return [Mob(name=name, members=configuration.members(name)) for name in configuration.mobs]


@endpoints("PUT /api/mobs/{name}", ROOT, takes=Mob, gives=Mob)
async def put_mob(ask: RequestContext) -> Mob:
    """Create a mob. Identities join it by naming it, so members sent here are ignored."""
    mob = Mob(name=own_id(ask["name"], decoding.read(ask.optional_body, Mob).name))

    def put(tx: Transaction) -> Mob:
        members = config.lock(tx).members(mob.name)
        documents.put(ask, tx, "mob", mob.name, mob, "")
        return replace(mob, members=members)

    return await ask.store.write(put)


@endpoints("DELETE /api/mobs/{name}", ROOT, status=204, query=("force",))
async def delete_mob(ask: RequestContext) -> None:
    """Delete a mob. Its members leave it. One that schedules name needs force."""
    name, force = ask["name"], responses.switch(ask.request, "force")

    def delete(tx: Transaction) -> None:
        identities = config.lock(tx).identities.values()
        documents.delete(ask, tx, "mob", name)
        documents.check_unused("mob", name, force, lambda: search.count_naming(tx, f"mob:{name}"))
        for identity in (each for each in identities if name in each.mobs):
            left = replace(identity, mobs=[mob for mob in identity.mobs if mob != name])
            documents.put(ask, tx, "identity", left.name, left, ", ".join(left.mobs))

    await ask.store.write(delete)
