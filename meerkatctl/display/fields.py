"""A declared field's value in words, by its kind."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec import Struct

from meerkatctl.core.values import durations
from meerkatctl.core.values.declarations import Kind, declared_fields
from meerkatctl.display import wording


def lines(
    value: Struct, shape: type[Struct], leaving_out: Collection[str], show_moment: Callable[[Any], str]
) -> Iterator[tuple[str, str]]:
    """A label and a text for each field of `shape` that has a value, or for each of its entries."""
    in_words: dict[Kind, Callable[[Any], list[str]]] = {
        Kind.DURATION: lambda iso: [wording.duration(iso)],
        Kind.SECONDS: lambda seconds: [durations.spell(seconds * durations.SECOND)],
        Kind.MOMENT: lambda moment: [show_moment(moment)],
        Kind.SWITCH: lambda _: ["yes"],
        Kind.NAMES: lambda names: [", ".join(map(str, names))],
        Kind.TEXTS: list,
        Kind.PAIRS: lambda pairs: [f"{key}={text}" for key, text in pairs.items()],
        Kind.HEADERS: lambda headers: [f"{name}: {text}" for name, text in headers.items()],
    }
    for field in declared_fields(shape):
        if field.name not in leaving_out and (held := getattr(value, field.name)):
            if field.members:
                keys = (f"{label} {text}" for label, text in lines(held, type(held), (), show_moment))
                yield field.name, "; ".join(keys) or "the defaults"
                continue
            texts = in_words.get(field.declared.kind, lambda plain: [str(plain)])(held)
            yield from ((field.name.replace("_", " "), text) for text in texts)
