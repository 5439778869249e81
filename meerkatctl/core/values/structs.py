"""The base of every struct that crosses the wire."""

from typing import TYPE_CHECKING, Annotated, TypeVar, get_args

from msgspec import Meta, Struct


class Wire(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """What has no value is left out."""


if TYPE_CHECKING:
    T = TypeVar("T")
    Open = Annotated[T, "open"]
else:

    class Open:
        """Today's values of a field, to which a later daemon may add. Any text is decoded."""

        def __class_getitem__(cls, known):
            return Annotated[str, Meta(extra_json_schema={"enum": sorted(get_args(known))})]
