"""The role catalogue: holding a role grants all that it implies, at any depth."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from meerkatctl.core.errors import in_field
from meerkatctl.core.values import decoding
from meerkatctl.core.values.names import check_role, check_roles, own_id
from meerkatctl.core.values.structs import Wire


class Role(Wire, kw_only=True, omit_defaults=False):
    """A role, and the roles that it implies. The name comes from the request's path."""

    name: str = ""
    implies: list[str] = []


def read_role(name: str, fields: decoding.Fields) -> Role:
    role = decoding.read_fields(fields, Role, {"implies": check_roles})
    role.name = own_id(name, role.name, "name", check_role)
    return role


def check_no_cycle(catalogue: Mapping[str, Role]) -> None:
    try:
        TopologicalSorter({name: role.implies for name, role in catalogue.items()}).prepare()
    except CycleError as error:
        cycle = " implies ".join(reversed(error.args[1]))
        raise in_field("implies", f"this makes a cycle ({cycle}); remove one of its links") from None


def effective(held: Iterable[str], catalogue: Mapping[str, Role]) -> frozenset[str]:
    granted: set[str] = set()
    pending = list(held)
    while pending:
        name = pending.pop()
        if name not in granted:
            granted.add(name)
            pending += catalogue[name].implies if name in catalogue else ()
    return frozenset(granted)
