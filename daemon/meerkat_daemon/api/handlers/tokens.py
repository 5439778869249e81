"""Tokens, and the audit trail of what they did."""

from aiohttp import web

from meerkat_daemon.api import responses
from meerkat_daemon.api.endpoint import ROOT, Endpoints, RequestContext
from meerkat_daemon.ids import new_id
from meerkat_daemon.store import audit, config, tokens
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.access.tokens import Token, TokenRequest, read_token
from meerkatctl.core.configuration import unknown_tenant
from meerkatctl.core.errors import Invalid, NotFound
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import AuditEntry

endpoints = Endpoints()


@endpoints("GET /api/tokens", ROOT, gives=list[Token])
async def list_tokens(ask: RequestContext) -> list[Token]:
    """List the tokens that have not been revoked."""
    return await ask.store.read(tokens.listed)


@endpoints("POST /api/tokens", ROOT, status=201, takes=TokenRequest, gives=Token)
async def create_token(ask: RequestContext) -> Token:
    """Mint a token. Its secret is in this answer and nowhere else."""
    token = read_token(ask.body, new_id("tok"), ask.now())

    def mint(tx: Transaction) -> Token:
        if token.tenant_id and token.tenant_id not in config.current(tx).tenants:
            raise unknown_tenant(token.tenant_id, "tenantId")
        if token.identity and token.identity not in config.lock(tx).identities:
            raise Invalid(f"identity: there is no {quoted(token.identity)}; see meerkatctl identity list", "identity")
        ask.audit(tx, "token.create", (token.id, f"{token.name} ({token.perimeter})"))
        return tokens.mint(tx, token)

    return await ask.store.write(mint)


@endpoints("DELETE /api/tokens/{id}", ROOT, status=204)
async def revoke_token(ask: RequestContext) -> None:
    """Revoke a token. The schedules that it wrote stay."""

    def revoke(tx: Transaction) -> None:
        if (token := tokens.revoke(tx, ask["id"], ask.now())) is None:
            raise NotFound(f"there is no token {quoted(ask['id'])}; list the tokens to find its id")
        ask.audit(tx, "token.revoke", (token.id, token.name))

    await ask.store.write(revoke)


@endpoints("GET /api/audit", ROOT, gives=list[AuditEntry], query=responses.PAGING)
async def list_audit(ask: RequestContext) -> web.Response:
    """List the changes made through the API, newest first."""
    limit, (before,) = responses.limit(ask.request) or 100, responses.cursor(ask.request, tuple[int]) or (None,)
    entries, last = await ask.store.read(lambda tx: audit.page(tx, before, limit))
    return responses.json_response(entries, headers=responses.next_page(ask.request, (last,) if last else None))
