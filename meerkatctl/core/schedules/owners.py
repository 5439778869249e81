"""A schedule has one owner: the scope that applies it, or the key that upserts it. Metadata alone is only a label."""

from typing import NamedTuple

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import listed


class Owner(Wire, kw_only=True):
    """What keeps a schedule: the manifests of a `scope`, or else upserts.

    `key` names the metadata that tells it from its owner's others. In a scope that has none, its name does.
    """

    scope: dict[str, str] = {}
    key: list[str] = []

    def __str__(self) -> str:
        if self.scope:
            return "the scope " + ", ".join(f"{name}={value}" for name, value in self.scope.items())
        return f"upserts by the key {listed(self.key, 'and')}"


class Address(NamedTuple):
    """What an apply or an upsert finds a schedule by: some of its metadata, and perhaps its name."""

    pairs: dict[str, str]
    name: str | None = None

    def leads_to(self, spec: Spec) -> bool:
        return self.pairs.items() <= spec.metadata.items() and self.name in (None, spec.name)


def is_the_same(owner: Owner | None, other: Owner) -> bool:
    """A scope stays the same owner when its manifest changes its key."""
    return owner is not None and owner.scope == other.scope and (bool(owner.scope) or owner.key == other.key)


def can_find(owner: Owner, spec: Spec) -> bool:
    return owner.scope.items() <= spec.metadata.items() and all(name in spec.metadata for name in owner.key)


def address_of(spec: Spec, owner: Owner | None) -> Address:
    """What its owner finds it by. Without one, it is all that an apply or an upsert might have gone by."""
    if owner is None:
        return Address(spec.metadata, spec.name)
    key = {name: spec.metadata[name] for name in owner.key if name in spec.metadata}
    return Address(owner.scope | key, None if key else spec.name)
