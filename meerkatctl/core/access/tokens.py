"""Tokens: what each perimeter opens, and which schedules a bounded token reaches."""

from collections.abc import Sequence
from typing import Literal

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.values import decoding, moments
from meerkatctl.core.values.names import check_roles, each
from meerkatctl.core.values.structs import Open, Wire
from meerkatctl.core.values.text import check_id, check_line, check_word

Perimeter = Literal["schedules", "identity", "viewer", "operator", "root"]
CONSOLE_PERIMETERS: tuple[Perimeter, ...] = ("viewer", "operator", "root")  # each opens what those before it do


class TokenRequest(Wire, kw_only=True):
    """A request for a token. A bound that is left out does not limit; `roles: []` allows only schedules with none."""

    name: str
    perimeter: Perimeter
    roles: list[str] | None = None
    routes: list[str] | None = None
    tenant_id: str | None = None
    identity: str | None = None
    expires_at: str | float | None = None


class Token(Wire, kw_only=True):
    """A token and its bounds. `token`, the secret itself, is in the answer that mints it and nowhere else."""

    id: str
    name: str
    perimeter: Open[Perimeter]
    roles: list[str] | None = None
    routes: list[str] | None = None
    tenant_id: str | None = None
    identity: str | None = None
    expires_at: int | None = None
    created_at: int
    token: str | None = None
    last_used_at: int | None = None  # to the minute

    @property
    def is_bounded(self) -> bool:
        """Whether it is kept to some roles, routes or organisation."""
        return (self.roles, self.routes, self.tenant_id) != (None, None, None)

    @property
    def reads_credentials(self) -> bool:
        """Whether it may read credentials that are written in a header or a query. Others see `[hidden]`."""
        return self.perimeter in ("schedules", "root")

    def has_expired(self, now: int) -> bool:
        """Whether it has expired by `now`, which is in milliseconds since the epoch."""
        return self.expires_at is not None and now >= self.expires_at * 1000

    def opens(self, needed: Perimeter) -> bool:
        """Whether its perimeter is that one, or a greater one of the console plane."""
        return opens(self.perimeter, needed)


def opens(held: str, needed: str) -> bool:
    """Whether the perimeter `held` allows what `needed` does. Each console perimeter includes the lesser ones."""
    ranks: Sequence[str] = CONSOLE_PERIMETERS
    return held == needed or (needed in ranks and held in ranks[ranks.index(needed) :])


def read_token(data: bytes, token_id: str, now: int) -> Token:
    request = decoding.read(data, TokenRequest, _CHECKS)
    for field, bound in (("roles", request.roles), ("routes", request.routes), ("tenantId", request.tenant_id)):
        if bound and request.perimeter != "schedules":
            raise Invalid(f"{field}: only a schedules token can be bounded; leave it out", field)
    if (request.perimeter == "identity") != bool(request.identity):
        raise Invalid("identity: a token names one if, and only if, its perimeter is identity", "identity")
    with about("expiresAt"):
        expires_at = None if request.expires_at is None else moments.parse(request.expires_at)
        if expires_at is not None and expires_at <= now:
            raise Invalid("it is in the past; give a moment to come, or leave it out")
    can_be_bounded = request.perimeter == "schedules"
    return Token(
        id=token_id,
        name=request.name,
        perimeter=request.perimeter,
        roles=request.roles if can_be_bounded else None,
        routes=request.routes if can_be_bounded else None,
        tenant_id=request.tenant_id,
        identity=request.identity,
        expires_at=None if expires_at is None else -(-expires_at // 1000),
        created_at=now // 1000,
    )


_CHECKS: decoding.Checks = {
    "name": lambda text: check_line(text, 100, least=1),
    "roles": check_roles,
    "routes": each(lambda text: check_word(text, "a route's id", 120)),
    "tenantId": check_id,
    "identity": check_id,
}
