"""Credentials that are written into a header or a query instead of the vault, and how they are hidden."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import unquote_plus

import msgspec

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import quoted

S = TypeVar("S", bound=msgspec.Struct)

HIDDEN = "[hidden]"
_SHORTEST_SCRUBBED = 6  # a shorter one would also be found in ordinary words and numbers
_CREDENTIAL = regex.lazy(
    r".*(key|token|secret|password|passwd)|auth|authorization|cookie|credentials?|jwt|pass|pwd|sig|signature"
)
_HARMLESS = regex.lazy(
    r"(sort|cache|idempotency|partition|primary|foreign|public|page|hot|mon)(key|token)$|(url|uri|host|endpoint)$"
)
_BRACED_REFERENCE = regex.lazy(r"(?<!\$)\$\{[\w-]+\}")
# A dollar inside a word, as in pa$word, is far likelier part of a password than a reference.
_BARE_REFERENCE = regex.lazy(r"(?<![^ =:;,])\$[\w-]+(?![^ :;,])")
# The fields that can hold one, in a schedule, a route or an alert, by their names in Python and in JSON.
_FIELDS = {"headers": "headers", "set_headers": "setHeaders", "set_query": "setQuery", "path": "path"}


@lru_cache(maxsize=4096)
def is_credential(name: str) -> bool:
    """Whether a name marks a credential. It goes by whole words, so `keyword`, `author` and `max_tokens` do not."""
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[:200])]
    return any(map(_CREDENTIAL.fullmatch, words)) and not _HARMLESS.search("".join(words))


def hidden(value: S) -> S:
    """A schedule, a route or an alert, with `[hidden]` for each credential that is written in it."""
    fields = {name: hidden_field(getattr(value, name)) for name in _FIELDS if getattr(value, name, None)}
    return msgspec.structs.replace(value, **fields)


def hidden_changes(changes: Mapping[str, tuple[Any, Any]]) -> dict[str, tuple[Any, Any]]:
    """Hides credentials in the old and new values of fields. Two credentials that differ then read alike."""
    return {
        name: (hidden_field(old), hidden_field(new)) if name in _FIELDS.values() else (old, new)
        for name, (old, new) in changes.items()
    }


def hidden_field(value: Any) -> Any:
    """Hides the credentials in a path, or in a mapping of headers or parameters. Either may still be raw JSON."""
    if isinstance(value, msgspec.Raw):
        value = msgspec.json.decode(value)
    if isinstance(value, dict):
        return {name: HIDDEN if _is_literal(name, text) else text for name, text in value.items()}
    if not isinstance(value, str) or "?" not in value:
        return value
    parameters = (
        f"{name}={HIDDEN}" if _is_literal(unquote_plus(name), text) else f"{name}{sign}{text}"
        for name, sign, text in _parameters(value)
    )
    return f"{value.partition('?')[0]}?{'&'.join(parameters)}"


def literals(*values: object, shortest: int = _SHORTEST_SCRUBBED) -> Iterator[str]:
    """Yields the credentials written in these schedules and routes, so that a service's echo can be scrubbed."""
    for value in values:
        for field in _FIELDS:
            yield from literals_among(_pairs(getattr(value, field, None) or {}), shortest)


def literals_among(pairs: Iterable[tuple[str, str]], shortest: int = _SHORTEST_SCRUBBED) -> Iterator[str]:
    """Yields the values whose names mark them as credentials."""
    for name, text in pairs:
        if _is_literal(name, text):
            without_scheme = text.rpartition(" ")[2]
            yield from (each for each in {text, without_scheme} if len(each) >= shortest)


def check_not_hidden(value: str | dict[str, str]) -> None:
    """Refuses a path, headers or parameters that were read with their credentials hidden."""
    for name, text in _pairs(value):
        if text == HIDDEN and is_credential(name):
            raise Invalid(
                f"{quoted(name)} is {HIDDEN}, which only stands for its value; write the value or a ${{secret}}, "
                "or read it with a token that may write it"
            )


def _is_literal(name: str, value: str) -> bool:
    return (
        bool(value) and is_credential(name) and not (_BRACED_REFERENCE.search(value) or _BARE_REFERENCE.search(value))
    )


def _pairs(value: str | dict[str, str]) -> list[tuple[str, str]]:
    if isinstance(value, dict):
        return list(value.items())
    return [(unquote_plus(name), unquote_plus(text)) for name, _, text in _parameters(value)] if "?" in value else []


def _parameters(path: str) -> Iterator[tuple[str, str, str]]:
    return (pair.partition("=") for pair in path.partition("?")[2].split("&"))
