"""Makes a flag for each declared field of a struct."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from keyword import iskeyword
from typing import Annotated, Any, NamedTuple, TypeVar, dataclass_transform

import typer
from msgspec import Struct

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WRITTEN
from meerkatctl.core.errors import about
from meerkatctl.core.values import durations
from meerkatctl.core.values.declarations import Field, Kind, declared_fields
from meerkatctl.core.values.text import check_choice

T = TypeVar("T")


class _Flag(NamedTuple):
    type: Any
    metavar: str | None
    read: Callable[[str, Any], object] = lambda flag, typed: typed  # gives the value as the API takes it


_FLAGS = {
    Kind.TEXT: _Flag(str, "TEXT"),
    Kind.NUMBER: _Flag(int, "N"),
    Kind.SWITCH: _Flag(bool, None),
    Kind.DURATION: _Flag(str, "DURATION", lambda flag, text: text and durations.to_iso(text)),
    Kind.SECONDS: _Flag(str, "DURATION", lambda flag, text: durations.whole_seconds(text)),
    Kind.MOMENT: _Flag(str, "MOMENT"),
    Kind.NAMES: _Flag(list[str], "NAME", lambda flag, texts: inputs.names(texts)),
    Kind.TEXTS: _Flag(list[str], "TEXT"),
    Kind.PAIRS: _Flag(list[str], "KEY=VALUE", lambda flag, texts: dict(inputs.pairs(flag, texts))),
    Kind.HEADERS: _Flag(list[str], "'Name: value'", lambda flag, texts: dict(inputs.pairs(flag, texts, ":"))),
}


@dataclass_transform()
def with_flags_of(shape: type[Struct]) -> Callable[[type[T]], type[T]]:
    """Makes a dataclass of flags: those of `shape`, and then the class's own."""

    def extend(own: type[T]) -> type[T]:
        made = {_attribute_of(field): _annotation(field) for field in _fields_with_flags(shape)}
        for name in made:
            setattr(own, name, dataclasses.field(default=None, metadata=WRITTEN))
        own.__annotations__ = made | own.__annotations__
        return dataclasses.dataclass(repr=False)(own)

    return extend


def given(flags: object, shape: type[Struct]) -> dict[str, Any]:
    """Returns the fields of `shape` whose flags were given, in the API's form."""
    values: dict[str, Any] = {}
    for field in _fields_with_flags(shape):
        if (text := getattr(flags, _attribute_of(field))) is not None:
            *groups, name = field.spelt.split(".")
            among = values
            for group in groups:
                among = among.setdefault(group, {})
            with about(field.flags[0]):
                among[name] = _FLAGS[field.declared.kind].read(field.flags[0], text)
    return values


def unset(values: dict[str, Any], shape: type[Struct], name: str, kept: Collection[str]) -> None:
    """Removes a field, which may be named as in JSON or by its flag. Those in `kept` cannot be removed."""
    fields = [field for field in (*declared_fields(shape), *_fields_with_flags(shape)) if field.spelt not in kept]
    aliases = {alias: field.spelt for field in fields for alias in (field.flags[0][2:], field.name.replace("_", "-"))}
    with about("--unset"):
        *groups, key = check_choice(aliases.get(name, name), sorted({field.spelt for field in fields})).split(".")
    for group in groups:
        values = values.get(group, {})
    values.pop(key, None)


def _attribute_of(field: Field) -> str:
    """A field's first flag as a Python name, such as `tenant` for `tenantId`."""
    word = field.flags[0].removeprefix("--").replace("-", "_")
    return f"{word}_" if iskeyword(word) else word


def _fields_with_flags(shape: type[Struct]) -> Iterator[Field]:
    """Yields each field that gets a flag. A group yields its members, under names such as `retry.maxBackoff`."""
    return (field for field in _flattened(declared_fields(shape)) if field.declared.kind in _FLAGS)


def _flattened(fields: Iterable[Field]) -> Iterator[Field]:
    for field in fields:
        yield field
        for member in _flattened(field.members):
            yield Field(f"{field.name}_{member.name}", f"{field.spelt}.{member.spelt}", member.declared)


def _annotation(field: Field) -> object:
    declared, flag, names = field.declared, _FLAGS[field.declared.kind], field.flags
    if declared.kind is Kind.SWITCH:
        names = (f"{names[0]}/--no-{names[0].removeprefix('--')}",)
    summary = declared.help + (" Repeats." if flag.type == list[str] else "")
    return Annotated[flag.type | None, typer.Option(*names, metavar=declared.metavar or flag.metavar, help=summary)]
