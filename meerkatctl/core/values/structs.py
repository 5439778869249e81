"""The base of every struct that crosses the wire."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

from msgspec import NODEFAULT, Meta, Struct
from msgspec.structs import astuple, fields


class Wire(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """A struct whose JSON has camelCase names, and leaves out the fields that are at their defaults."""


def given(value: Struct) -> dict[str, Any]:
    """A struct's fields that differ from their defaults, by JSON name. Encoding alone may keep a decoded default."""
    defaults = _defaults(type(value))
    return {name: each for name, each in zip(defaults, astuple(value), strict=True) if each != defaults[name]}


def with_defaults(value: Struct) -> dict[str, Any]:
    """A struct's fields that are not None, defaults included, by JSON name."""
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
        """Marks a `Literal` to which a later daemon may add values. The schema lists today's; any text decodes."""

        def __class_getitem__(cls, known):
            return Annotated[str, Meta(extra_json_schema={"enum": sorted(get_args(known))})]
