"""Which routes and schedules a token reaches. Every other rule of bounds asks this one."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from meerkatctl.core.access import patterns, roles
from meerkatctl.core.access.roles import Role
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.errors import Forbidden
from meerkatctl.core.targets.destinations import bounds_needed, is_route
from meerkatctl.core.values.text import listed


class Bounded(Protocol):
    """The parts of a schedule that decide which tokens reach it."""

    @property
    def destination(self) -> str: ...
    @property
    def tenant_id(self) -> str | None: ...
    @property
    def roles(self) -> Sequence[str]: ...


class Reach(NamedTuple):
    """The schedules that a token may see, which are exactly those that it could have written. None is no bound."""

    roles: frozenset[str] | None = None
    destinations: frozenset[str] | None = None
    tenant_id: str | None = None
    is_delegated: bool = False  # an admin minted its token

    @classmethod
    def of(cls, token: Token, catalogue: Mapping[str, Role]) -> "Reach":
        return cls(
            None if token.roles is None else roles.effective(token.roles, catalogue),
            None if token.routes is None else frozenset(token.routes),
            token.tenant_id,
            token.minted_by is not None,
        )

    @property
    def has_whole_routes(self) -> bool:
        """Whether it reaches every schedule of the routes that it covers."""
        return self.roles is None and self.tenant_id is None

    def covers(self, destination: str) -> bool:
        """Whether its routes take in this route or target, or all that a pattern does."""
        return self.destinations is None or _covers(self.destinations, destination)

    def exceeded_by(self, other: "Reach") -> str | None:
        """The field in which the other reaches what this does not, if there is one."""
        if self.destinations is not None and not (other.destinations and all(map(self.covers, other.destinations))):
            return "routes"
        if self.tenant_id not in (None, other.tenant_id):
            return "tenantId"
        return "roles" if self.roles is not None and (other.roles is None or not other.roles <= self.roles) else None

    def bound(self, field: str) -> str:
        """One of its bounds in words, by the name of a token's or a schedule's field."""
        if field == "tenantId":
            return f"the organisation {self.tenant_id}"
        return _bound("role", self.roles) if field == "roles" else _bound("route", self.destinations)

    def refusal(self, field: str, bound: str | None = None) -> Forbidden:
        """Says what `field` must stay within. `bound` names the token's field, where that has another name."""
        return Forbidden(
            f"{field}: this token is bounded to {self.bound(bound or field)}; stay within that, or use another", field
        )

    def holds(self, schedule: Bounded) -> bool:
        return self._broken_bound(schedule) is None

    def check_writable(self, schedule: Bounded) -> None:
        if field := self._broken_bound(schedule):
            raise self.refusal(field)

    def _broken_bound(self, schedule: Bounded) -> str | None:
        if not self.covers(schedule.destination):
            return "routeId" if is_route(schedule.destination) else "target"
        if self.tenant_id is not None and schedule.tenant_id != self.tenant_id:
            return "tenantId"
        return "roles" if self.roles is not None and not self.roles.issuperset(schedule.roles) else None


EVERYTHING = Reach()


@lru_cache(maxsize=16_384)
def _covers(bounds: frozenset[str], destination: str) -> bool:
    return all(any(patterns.covers(bound, name) for bound in bounds) for name in bounds_needed(destination))


def _bound(noun: str, names: frozenset[str] | None) -> str:
    return f"the {noun}{'s' if len(names) > 1 else ''} {listed(sorted(names), 'and')}" if names else f"no {noun}"
