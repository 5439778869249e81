"""Minting and revoking tokens, and reading the audit trail of what they did."""

from meerkat_daemon.access import queries
from meerkat_daemon.db import audit, config
from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.operations.operation import Operation, reads, scans, writes
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.configuration import unknown_tenant
from meerkatctl.core.errors import Invalid, NotFound
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import AuditEntry, AuditSearch


@reads
def listed(op: Operation) -> list[Token]:
    return queries.listed(op.tx)


@writes
def create(op: Operation, token: Token) -> Token:
    if token.tenant_id and token.tenant_id not in op.configuration.tenants:
        raise unknown_tenant(token.tenant_id, "tenantId")
    if token.identity and token.identity not in config.lock(op.tx).identities:
        raise Invalid(f"identity: there is no {quoted(token.identity)}; see meerkatctl identity list", "identity")
    return mint_and_audit(op, token)


@writes
def revoke(op: Operation, token_id: str) -> None:
    if (token := queries.revoke(op.tx, token_id, op.now)) is None:
        raise NotFound(f"there is no token {quoted(token_id)}; list the tokens to find its id")
    op.audit("token.revoke", (token.id, token.name))


def mint_and_audit(op: Operation, token: Token) -> Token:
    op.audit("token.create", (token.id, f"{token.name} ({token.perimeter})"))
    return queries.mint(op.tx, token)


def revoke_those_of(op: Operation, identity: str) -> None:
    for token in queries.listed(op.tx):
        if token.identity == identity:
            queries.revoke(op.tx, token.id, op.now)
            op.audit("token.revoke", (token.id, token.name))


@scans
def audit_trail(op: Operation, wanted: AuditSearch, paging: Paging) -> Page[AuditEntry]:
    return audit.page(op.tx, wanted, paging)
