"""Which versions can read a stored value. A node passes over what is newer than it, and leaves that to others.

A release that stores anything new raises `CURRENT`, and adds to `_FIELDS` what the release before it knew.
"""

import re
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from msgspec import NODEFAULT, UNSET, Raw, Struct, structs

FIRST = 1
CURRENT = 2

# The fields that the first release knew, in its order. These lists never change.
_FIELDS = {
    "Spec": (
        "name description route_id target path method roles tenant_id headers body content_type metadata every cron at "
        "timezone start_at end_at jitter catch_up timeout overlap on_missing_target"
    ),
    "Route": (
        "id upstream paths methods roles tenants endpoints strip_prefix set_headers host identity timeout "
        "max_concurrent ca"
    ),
    "Role": "name implies",
    "Tenant": "id name timezone hours",
    "Identity": "name mobs roles token",
    "Mob": "name members",
    "SealedSecret": "name tenant_id routes updated_at sealed",
    "Retention": "retention_days",
}
# Values that it could not read, in a field of a spec that it knew.
_LATER_CRON = re.compile(r"[#?]|\dW|\bLW?\b|(SUN|MON|TUE|WED|THU|FRI|SAT)L", re.IGNORECASE)


def first_values(value: Struct) -> tuple[Any, ...]:
    """A spec's, as the first release held them, where a body that is not set was no bytes at all."""
    return tuple([Raw() if each is UNSET else each for each in _first_reader(type(value))(value)])


def later_values(value: Struct) -> dict[str, Any]:
    """The fields that the first release would drop, where they are not at their defaults."""
    if (kind := type(value).__name__) not in _FIELDS:
        return {f"{'an' if kind[0] in 'AEIOU' else 'a'} {kind.lower()}": value}
    fields = _later_fields(type(value))
    used = {spelt: getattr(value, name) for name, spelt, default in fields if getattr(value, name) != default}
    return used | _later_in_first_fields(value)


def needed_for(value: Struct) -> int:
    read, defaults = _later_reader(type(value))
    return CURRENT if read(value) != defaults or _later_in_first_fields(value) else FIRST


def _later_in_first_fields(value: Struct) -> dict[str, str]:
    expression = getattr(value, "cron", None)
    used = {"L, W, # or ? in cron": expression} if expression and _LATER_CRON.search(expression) else {}
    return used | {"GET": "GET"} if getattr(value, "method", None) == "GET" else used


@cache
def _first_names(shape: type[Struct]) -> list[str]:
    return _FIELDS[shape.__name__].split()


@cache
def _first_reader(shape: type[Struct]) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter(*_first_names(shape))


@cache
def _later_reader(shape: type[Struct]) -> tuple[Callable[[Any], Any], Any]:
    """What reads all the later fields in one call, since every claim asks; and what it gives for their defaults."""
    defaults = {name: default for name, _, default in _later_fields(shape)}
    read = attrgetter(*defaults)
    return read, read(SimpleNamespace(**defaults))


@cache
def _later_fields(shape: type[Struct]) -> list[tuple[str, str, Any]]:
    return [
        (
            field.name,
            field.encode_name,
            field.default if field.default_factory is NODEFAULT else field.default_factory(),
        )
        for field in structs.fields(shape)
        if field.name not in _first_names(shape)
    ]
