"""Tokens, the audit trail of what they did, and the keys that sign calls."""

from aiohttp import web

from meerkat_daemon.access.use_cases import audit, signing_keys, tokens
from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ADMINS, OPEN, ROOT, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.ids import new_id
from meerkatctl.core.access.tokens import Token, TokenRequest, read_token
from meerkatctl.core.values import decoding
from meerkatctl.core.wire import AuditEntry, AuditSearch, KeySet, RotateRequest, Rotation

endpoints = Endpoints()


@endpoints("GET /api/tokens", ADMINS, gives=list[Token])
async def list_tokens(context: RequestContext) -> list[Token]:
    """List the tokens that have not been revoked."""
    return await tokens.listed(context.actor)


@endpoints("POST /api/tokens", ADMINS, status=201, takes=TokenRequest, gives=Token)
async def create_token(context: RequestContext) -> Token:
    """Mint a token. Its secret is in this answer and nowhere else."""
    return await tokens.create(context.actor, read_token(context.body, new_id("tok"), context.now))


@endpoints("DELETE /api/tokens/{id}", ADMINS, status=204)
async def revoke_token(context: RequestContext) -> None:
    """Revoke a token, and those that it minted as an admin. The schedules that it wrote stay."""
    await tokens.revoke(context.actor, context["id"])


@endpoints("GET /api/audit", ADMINS, gives=list[AuditEntry], query=(*AuditSearch._fields, *PAGING))
async def list_audit(context: RequestContext) -> web.Response:
    """List the changes made through the API, newest first."""
    times = context.filter()
    actor, action, target = map(context.parameter, ("actor", "action", "target"))
    wanted = AuditSearch(actor, action, target, times.since, times.until)
    return paging.response(context, await audit.trail(context.actor, wanted, paging.wanted(context)))


@endpoints("GET /.well-known/jwks.json", OPEN, gives=KeySet)
async def list_keys(context: RequestContext) -> KeySet:
    """List the public keys that verify a call's JWT."""
    return await signing_keys.published(context.backend.resources)


@endpoints("POST /api/jwt/rotate", ROOT, takes=RotateRequest, gives=Rotation)
async def rotate_signing_key(context: RequestContext) -> Rotation:
    """Publish a new signing key, which signs after an hour, or now."""
    return await signing_keys.rotate(context.actor, at_once=decoding.read(context.optional_body, RotateRequest).now)
