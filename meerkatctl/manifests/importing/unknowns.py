"""Values that an import must not print or cannot know: credentials, and what is only settled at run time."""

import re
from collections.abc import Mapping
from enum import IntEnum
from zlib import crc32

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing.credentials import is_credential

# Such a value stands in a word as its name, its cause and a checksum, between two control characters that no entry
# may hold itself.
_MARK = re.compile("\x01([^:\x02]*):([0-9])[0-9]*\x02")
COMPUTED = "\x01:0\x02"
OTHERS = ""  # among variables, the name that stands for all those that a file or the cluster may have set
MAX_EXPANDED = 1_000_000  # characters in one entry

# A bare name must be in capitals, since OData has $filter and $batch.
_PLACEHOLDER = re.compile(r"\$\{\w+(?=[:}])\}?|\$\(\w+\)|(?<![\w:$])\$[A-Z][A-Z0-9_]+\b|\{\{[\w .-]+\}\}", re.ASCII)


class Cause(IntEnum):
    """Why a variable's value cannot be written."""

    UNSET = 0
    SECRET = 1
    SOURCED = 2
    CLUSTER = 3


_EXPLANATIONS = {
    Cause.UNSET: "has no value here; write the value in",
    Cause.SECRET: "is secret; send it in a header or the query, where the vault can hide it",
    Cause.SOURCED: "the sourced file may set or change; write the value in, or use a header",
    Cause.CLUSTER: "the cluster may set, as from a Secret or a ConfigMap; write the value in, or use a header",
}


def unknown(name: str, cause: Cause, origin: str = "") -> str:
    """Makes the mark for an unknown value. `origin`, the value or its source, keeps two from sharing a secret."""
    return f"\x01{re.sub('[^A-Za-z0-9_.$?!#@*-]', '_', name)}:{cause}{crc32(origin.encode(errors='replace'))}\x02"


def value_of(name: str, variables: Mapping[str, str]) -> str:
    """The variable's value, or else its mark."""
    if name in variables:
        return variables[name]
    if others := _MARK.fullmatch(variables.get(OTHERS, "")):
        return unknown(name, Cause(int(others[2])), others[0])
    return unknown(name, Cause.UNSET)


def assigned(name: str, value: str) -> str:
    """The value to store for a variable: a mark in its place, if the name looks like a credential's."""
    return unknown(name, Cause.SECRET, value) if is_credential(name) and COMPUTED not in value else value


def check_not_computed(text: str) -> None:
    if COMPUTED in text:
        raise Invalid("it works out a value as it runs, with $(...), ${...} or backquotes")


def unknown_in(text: str) -> str | None:
    """The name of the first variable in the text whose value is unknown. Refuses a value computed at run time."""
    check_not_computed(text)
    return mark[1] if (mark := _MARK.search(text)) else None


def check_known(part: str, text: str) -> str:
    if unknown_in(text) and (mark := _MARK.search(text)):
        raise Invalid(f"its {part} uses ${mark[1]}, which {_EXPLANATIONS[Cause(int(mark[2]))]}")
    return text


def check_filled(url: str) -> str:
    """Refuses a variable that no shell saw, as in single quotes, in a container's args or in a template."""
    if placeholder := _PLACEHOLDER.search(url):
        raise Invalid(f"its URL uses {placeholder[0]}, which has no value, as nothing expands it; write the value in")
    return url


def check_size(size: int) -> None:
    if size > MAX_EXPANDED:
        raise Invalid(f"its variables expand to more than {MAX_EXPANDED:,} characters")
