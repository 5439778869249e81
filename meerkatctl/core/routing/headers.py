"""Which headers a schedule or a route may set, and the vault references in their values."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing.credentials import check_not_hidden
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import check_count, check_line, quoted

SECRET_NAME = r"[A-Za-z0-9_-]+"
_TOKEN = regex.lazy(r"[!#$%&'*+.^_`|~0-9A-Za-z-]{1,200}")
_REFERENCE = regex.lazy(rf"\$(?:\$|\{{({SECRET_NAME})\}}|({SECRET_NAME}))")
_IDENTITY = "it tells the service who calls, so the front door sets it from the schedule's roles and organisation"
_FRAMING = "it frames the request, so the daemon sets it"
_RESERVED = {
    "authorization": "credentials belong to the route: use its auth, its identity or its setHeaders",
    "host": "the route names the host: use its host field",
    **dict.fromkeys(("x-remote-user", "remote-user", "x-roles", "x-tenant"), _IDENTITY),
    **dict.fromkeys(("content-length", "transfer-encoding", "connection", "upgrade"), _FRAMING),
}


def canonical(name: str) -> str:
    """Folds a header's name for comparing: servers ignore letter case, and many read `_` as `-`."""
    return name.lower().replace("_", "-")


def check_headers(headers: dict[str, str], limit: int = 10, allowed: Iterable[str] = ()) -> dict[str, str]:
    check_count(len(headers), limit)
    check_not_hidden(headers)
    seen = set()
    for name, value in headers.items():
        folded = canonical(name)
        if not _TOKEN.fullmatch(name):
            raise Invalid(f"{quoted(name)} is not a header name; use letters, digits and -")
        reason = "the daemon sets the Meerkat- headers" if folded.startswith("meerkat-") else _RESERVED.get(folded)
        if reason and folded not in allowed:
            raise Invalid(f"{quoted(name)} cannot be set: {reason}")
        if folded in seen:
            raise Invalid(f"{quoted(name)} is given twice, in different spellings; keep one")
        seen.add(folded)
        try:
            check_value(value, 1000)
        except Invalid as refusal:
            raise Invalid(f"the value of {quoted(name)}: {refusal.message}") from None
    return headers


def check_value(value: str, limit: int, least: int = 0) -> str:
    check_line(value.replace("\t", " "), limit, least)
    return value


@lru_cache(maxsize=1024)
def references(value: str, *, only_braced: bool = False) -> tuple[str, ...]:
    """The names of the secrets that a value refers to. A bare `$name` may also be plain text."""
    found = _REFERENCE.findall(value)
    return tuple(braced or bare for braced, bare in found if braced or (bare and not only_braced))


def sole_reference(value: str) -> str | None:
    """The secret's name, if the value is exactly `${name}`."""
    match = _REFERENCE.fullmatch(value)
    return match[1] if match else None


def expand(value: str, lookup: Callable[[str], str | None]) -> str:
    """Replaces each reference that `lookup` knows. Any other goes out as written."""

    def replacement(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return (lookup(name) or match[0]) if name else "$"

    return _REFERENCE.sub(replacement, value) if "$" in value else value
