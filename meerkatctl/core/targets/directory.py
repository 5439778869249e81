"""The identities and mobs that exist."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from meerkatctl.core.targets.destinations import Destination, ToMember, identity_of, mob_of
from meerkatctl.core.targets.sessions import Identity, Mob


class RoleRule(NamedTuple):
    """A demand that a run hold one of `roles`. With no roles, every run passes."""

    owner: str  # what has the rule, in words
    roles: Sequence[str]

    def admits(self, held: frozenset[str]) -> bool:
        return not self.roles or not held.isdisjoint(self.roles)


@dataclass(kw_only=True)
class Directory:
    identities: dict[str, Identity] = field(default_factory=dict)
    mobs: dict[str, Mob] = field(default_factory=dict)

    def members(self, mob: str) -> list[str]:
        return [name for name, identity in self.identities.items() if mob in identity.mobs]

    def role_rule(self, name: str | None) -> RoleRule:
        identity = self.identities.get(name or "")
        return RoleRule(f"identity {name}", identity.roles if identity else ())

    def unknown_in(self, to: Destination) -> str | None:
        mob, identity = mob_of(to), identity_of(to)
        if mob and mob not in self.mobs:
            return f"there is no mob {mob}"
        if identity and identity not in self.identities:
            return f"there is no identity {identity}"
        if isinstance(to, ToMember) and to.mob not in self.identities[to.name].mobs:
            return f"{to.name} is not a member of the mob {to.mob}"
        return None
