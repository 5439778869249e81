"""Minting and revoking tokens."""

from msgspec.structs import replace

from meerkat_daemon.access import queries
from meerkat_daemon.db import config
from meerkat_daemon.operations.operation import Operation, reads, writes
from meerkatctl.core import bounds
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.configuration import unknown_tenant
from meerkatctl.core.errors import Invalid, NotFound, Unauthenticated
from meerkatctl.core.values.text import quoted


@reads
def listed(op: Operation) -> list[Token]:
    return [each for each in queries.listed(op.tx) if bounds.manages(op.actor.token, each, op.configuration)]


@writes
def create(op: Operation, token: Token) -> Token:
    own = op.actor.token
    if own.is_bounded:
        bounds.check_token(own, token, config.lock(op.tx))  # the lock makes a revocation wait, or else be seen
        if all(each.id != own.id for each in queries.listed(op.tx)):
            raise Unauthenticated("the token has just been revoked; ask root for a new one")
        token = replace(token, minted_by=own.id)
    if token.tenant_id and token.tenant_id not in op.configuration.tenants:
        raise unknown_tenant(token.tenant_id, "tenantId")
    if token.identity and token.identity not in config.lock(op.tx).identities:
        raise Invalid(f"identity: there is no {quoted(token.identity)}; see meerkatctl identity list", "identity")
    return queries.mint(op.tx, token, op.author, op.now)


@writes
def revoke(op: Operation, token_id: str) -> None:
    """With it go the tokens that it minted as an admin, and theirs."""
    table, live = config.lock(op.tx), queries.listed(op.tx)
    doomed = [each for each in live if each.id == token_id and bounds.manages(op.actor.token, each, table)]
    if not doomed:
        raise NotFound(f"there is no token {quoted(token_id)}; list the tokens to find its id")
    for token in doomed:
        queries.revoke(op.tx, token, op.author, op.now)
        doomed += (each for each in live if each.minted_by == token.id)
