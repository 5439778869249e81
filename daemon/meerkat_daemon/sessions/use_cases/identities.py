"""Identities and mobs."""

from collections.abc import Callable

from msgspec.structs import replace

from meerkat_daemon.access import queries as token_queries
from meerkat_daemon.db import config
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations import documents
from meerkat_daemon.operations.operation import Operation, writes
from meerkat_daemon.schedules.queries.tally import Reached
from meerkat_daemon.sessions import queries
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.targets import destinations
from meerkatctl.core.targets.destinations import Destination
from meerkatctl.core.targets.sessions import Identity, Mob


@writes
def put_identity(op: Operation, identity: Identity) -> Identity:
    """Creates or replaces an identity, and any mob that it names. A new identity comes back with its token."""
    before, name = config.lock(op.tx), identity.name
    for mob in set(identity.mobs) - before.mobs.keys():
        documents.put(op, "mob", mob, Mob(name=mob))
    documents.put(op, "identity", name, identity, ", ".join(identity.mobs))
    if name in before.identities:
        return identity
    token = Token(id=new_id("tok"), name=name, perimeter="identity", identity=name, created_at=op.now // 1000)
    return replace(identity, token=token_queries.mint(op.tx, token, op.author, op.now).token)


@writes
def delete_identity(op: Operation, name: str, *, force: bool) -> None:
    documents.delete(op, "identity", name)
    if not force:
        documents.check_unused("identity", name, _count_naming(op, name, destinations.identity_of))
    for token in token_queries.listed(op.tx):
        if token.identity == name:
            token_queries.revoke(op.tx, token, op.author, op.now)
    for session in queries.listed(op.tx):
        if session.identity == name:
            queries.detach(op.tx, session.id, op.now, for_good=True)


@writes
def put_mob(op: Operation, name: str) -> Mob:
    members = config.lock(op.tx).members(name)
    documents.put(op, "mob", name, Mob(name=name))
    return Mob(name=name, members=members)


@writes
def delete_mob(op: Operation, name: str, *, force: bool) -> None:
    identities = config.lock(op.tx).identities.values()
    documents.delete(op, "mob", name)
    if not force:
        documents.check_unused("mob", name, _count_naming(op, name, destinations.mob_of))
    for identity in (each for each in identities if name in each.mobs):
        left = replace(identity, mobs=[mob for mob in identity.mobs if mob != name])
        documents.put(op, "identity", left.name, left, ", ".join(left.mobs))


def _count_naming(op: Operation, name: str, named_by: Callable[[Destination], str | None]) -> int:
    return sum(
        count
        for key, count in Reached(op.tx, op.reach).by_destination().items()
        if named_by(destinations.parse(key)) == name
    )
