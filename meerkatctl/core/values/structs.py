"""The base of every struct that crosses the wire."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

from msgspec import NODEFAULT, Meta, Struct
from msgspec.structs import astuple, fields


class Wire(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """What has no value is left out."""


def given(value: Struct) -> dict[str, Any]:
    """Its fields that are not at their defaults, as JSON spells them. Encoding may keep a default that was decoded."""
    defaults = _defaults(type(value))
    return {name: each for name, each in zip(defaults, astuple(value), strict=True) if each != defaults[name]}


def with_defaults(value: Struct) -> dict[str, Any]:
    """Its fields that have a value, as JSON spells them."""
    return {name: each for name, each in zip(_defaults(type(value)), astuple(value), strict=True) if each is not None}


@cache
def _defaults(shape: type[Struct]) -> dict[str, Any]:
    return {
        field.encode_name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in fields(shape)
    }


if TYPE_CHECKING:
    T = TypeVar("T")
    Open = Annotated[T, "open"]
else:

    class Open:
        """Today's values of a field, to which a later daemon may add. Any text is decoded."""

        def __class_getitem__(cls, known):
            return Annotated[str, Meta(extra_json_schema={"enum": sorted(get_args(known))})]
