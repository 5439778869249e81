"""How a field is declared: once, with its kind, its help and its check.

Decoding, flags, manifests, schemas, comparing and showing all read the declaration.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple, get_args

from msgspec import Meta, Struct, structs

Check = Callable[[Any], Any]  # returns the value as it is to be kept, or raises `Invalid`


class Kind(Enum):
    """What sort of value a field holds, which decides how it is typed, compared and shown."""

    TEXT = auto()
    NUMBER = auto()
    SWITCH = auto()
    DURATION = auto()  # ISO 8601, typed as 90m
    SECONDS = auto()  # a whole number, typed as 90m
    MOMENT = auto()
    NAMES = auto()  # a list in no order, typed with commas
    TEXTS = auto()  # a list in order
    PAIRS = auto()
    HEADERS = auto()
    GROUP = auto()  # a struct of declared fields, whose flags begin with its name. They merge one by one
    OWN = auto()  # none of these: its flags and its line in `show` are written by hand


class Declaration(Struct, frozen=True):
    kind: Kind
    help: str
    check: Check | None
    flags: tuple[str, ...]
    metavar: str | None
    meaning: Callable[[Any], object] | None
    is_timing: bool


class Field(NamedTuple):
    name: str
    spelt: str  # in JSON
    declared: Declaration
    members: tuple["Field", ...] = ()  # of a group

    @property
    def flags(self) -> tuple[str, ...]:
        return self.declared.flags or (f"--{self.name.replace('_', '-')}",)


def declare(
    kind: Kind,
    help: str,
    check: Check | None = None,
    *,
    flags: tuple[str, ...] = (),
    metavar: str | None = None,
    meaning: Callable[[Any], object] | None = None,
    is_timing: bool = False,
) -> Meta:
    """Declares a field, in `Annotated`. `flags` replace the one made from its name; `meaning` is how it compares.

    A change to a field that `is_timing` arms the schedule's next turn afresh.
    """
    return Meta(
        description=help, extra={"declared": Declaration(kind, help, check, flags, metavar, meaning, is_timing)}
    )


@cache
def declared_fields(shape: type[Struct]) -> tuple[Field, ...]:
    return tuple(
        _field(field, note.extra["declared"])
        for field in structs.fields(shape)
        for note in getattr(field.type, "__metadata__", ())
        if isinstance(note, Meta) and note.extra and "declared" in note.extra
    )


def _field(field: structs.FieldInfo, declared: Declaration) -> Field:
    if declared.kind is not Kind.GROUP:
        return Field(field.name, field.encode_name, declared)
    group, _none = get_args(field.type.__origin__)
    return Field(field.name, field.encode_name, declared, declared_fields(group))


def readable_by(parse: Check) -> Check:
    """A check that refuses what `parse` does, and keeps the value as it was written."""

    def check(value: object) -> object:
        parse(value)
        return value

    return check
