"""Compares two structs of one shape. Two spellings of one value are no difference."""

from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Struct

from meerkatctl.core.values import durations, moments
from meerkatctl.core.values.declarations import Declaration, Kind, declared_fields

_MEANINGS: dict[Kind, Callable[[Any], object]] = {
    Kind.DURATION: lambda text: durations.parse_iso(text) or None,
    Kind.MOMENT: moments.parse,
    Kind.NAMES: set,
    Kind.HEADERS: lambda headers: {name.lower(): value for name, value in headers.items()},
}


def differing(old: Struct, new: Struct) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each field that differs, by its name in JSON."""
    declarations = {field.name: field.declared for field in declared_fields(type(new))}
    found = {}
    for name, spelt in zip(new.__struct_fields__, new.__struct_encode_fields__, strict=True):
        before, after = _value(old, name), _value(new, name)
        if before != after and _meaning(declarations.get(name), before) != _meaning(declarations.get(name), after):
            found[spelt] = before, after
    return found


def _value(struct: Struct, name: str) -> Any:
    value = getattr(struct, name)
    return None if value is UNSET else value


def _meaning(declared: Declaration | None, value: Any) -> object:
    meaning = declared and (declared.meaning or _MEANINGS.get(declared.kind))
    return meaning(value) if meaning and value is not None else value
