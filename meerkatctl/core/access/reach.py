"""Which schedules a bounded token may see and write."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from meerkatctl.core.access import roles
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

    @classmethod
    def of(cls, token: Token, catalogue: Mapping[str, Role]) -> "Reach":
        return cls(
            None if token.roles is None else roles.effective(token.roles, catalogue),
            None if token.routes is None else frozenset(token.routes),
            token.tenant_id,
        )

    def holds(self, schedule: Bounded) -> bool:
        return self._broken_bound(schedule) is None

    def check_writable(self, schedule: Bounded) -> None:
        if broken := self._broken_bound(schedule):
            field, bound = broken
            raise Forbidden(f"{field}: this token is bounded to {bound}; stay within that, or use another", field)

    def _broken_bound(self, schedule: Bounded) -> tuple[str, str] | None:
        destination = schedule.destination
        if self.destinations is not None and not self.destinations.issuperset(bounds_needed(destination)):
            return "routeId" if is_route(destination) else "target", _bound("route", self.destinations)
        if self.tenant_id is not None and schedule.tenant_id != self.tenant_id:
            return "tenantId", f"the organisation {self.tenant_id}"
        if self.roles is not None and not self.roles.issuperset(schedule.roles):
            return "roles", _bound("role", self.roles)
        return None


EVERYTHING = Reach()


def _bound(noun: str, names: frozenset[str]) -> str:
    return f"the {noun}{'s' if len(names) > 1 else ''} {listed(sorted(names), 'and')}" if names else f"no {noun}"
