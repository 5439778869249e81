"""Tokens, and what each perimeter opens."""

from collections.abc import Sequence
from typing import Literal

from meerkatctl.core.access import patterns
from meerkatctl.core.errors import about, in_field
from meerkatctl.core.values import decoding, moments
from meerkatctl.core.values.names import check_roles, each
from meerkatctl.core.values.structs import Open, Wire
from meerkatctl.core.values.text import check_id, check_line

Perimeter = Literal["schedules", "identity", "viewer", "operator", "admin", "root"]
CONSOLE_PERIMETERS: tuple[Perimeter, ...] = ("viewer", "operator", "admin", "root")  # each opens what those before do
_UNBOUNDED = ("identity", "root")


class TokenRequest(Wire, kw_only=True):
    """A request for a token. A bound that is left out does not limit; `roles: []` allows only schedules with none.

    A route may end in `*`. An `admin` needs `routes`, and the `upstreams` that its routes may lead to.
    """

    name: str
    perimeter: Perimeter
    roles: list[str] | None = None
    routes: list[str] | None = None
    tenant_id: str | None = None
    upstreams: list[str] | None = None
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
    upstreams: list[str] | None = None
    identity: str | None = None
    expires_at: int | None = None
    created_at: int
    token: str | None = None
    last_used_at: int | None = None  # to the minute
    minted_by: str | None = None  # the id of an admin's token, with which this one is revoked

    @property
    def is_bounded(self) -> bool:
        """Whether it is kept to some roles, routes or organisation."""
        return (self.roles, self.routes, self.tenant_id) != (None, None, None)

    @property
    def reads_credentials(self) -> bool:
        """Whether it may read credentials that are written in a header or a query. Others see `[hidden]`."""
        return self.perimeter in ("schedules", "admin", "root")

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
    fields = decoding.fields_of(decoding.check_json(data))
    if fields.get("tenantId") == decoding.EMPTY:  # an unset variable must not mint a token for every organisation
        raise in_field("tenantId", "it is empty; name an organisation, or leave it out to reach them all")
    request = decoding.read_fields(fields, TokenRequest, _CHECKS)
    _check_bounds(request)
    if (request.perimeter == "identity") != bool(request.identity):
        raise in_field("identity", "a token names one if, and only if, its perimeter is identity")
    with about("expiresAt"):
        expires_at = moments.parse_to_come(request.expires_at, now)
    can_be_bounded = request.perimeter not in _UNBOUNDED
    return Token(
        id=token_id,
        name=request.name,
        perimeter=request.perimeter,
        roles=request.roles if can_be_bounded else None,
        routes=request.routes if can_be_bounded else None,
        tenant_id=request.tenant_id,
        upstreams=request.upstreams or None,
        identity=request.identity,
        expires_at=None if expires_at is None else -(-expires_at // 1000),
        created_at=now // 1000,
    )


def _check_bounds(request: TokenRequest) -> None:
    perimeter = request.perimeter
    for field, bound in (("roles", request.roles), ("routes", request.routes), ("tenantId", request.tenant_id)):
        if bound and perimeter in _UNBOUNDED:
            advice = "use the perimeter admin" if perimeter == "root" else "leave it out"
            raise in_field(field, f"a token of the perimeter {perimeter} cannot be bounded; {advice}")
    if request.routes == [] and perimeter not in _UNBOUNDED:
        raise in_field("routes", "with none it could reach nothing; name some, such as pay-*, or leave it out")
    if perimeter != "admin" and request.upstreams:
        raise in_field("upstreams", "only an admin writes routes; use that perimeter, or leave it out")
    if perimeter == "admin" and not request.routes:
        raise in_field("routes", "an admin needs them; give an id or a pattern, such as pay-*")
    if perimeter == "admin" and not request.upstreams:
        advice = "give where its routes may lead, such as http://*.payments.svc:*"
        raise in_field("upstreams", f"an admin needs them; {advice}")


_CHECKS: decoding.Checks = {
    "name": lambda text: check_line(text, 100, least=1),
    "roles": check_roles,
    "routes": each(patterns.check_route_pattern),
    "upstreams": each(patterns.check_upstream_pattern),
    "tenantId": check_id,
    "identity": check_id,
}
