"""The patterns of a token's bounds: routes such as `pay-*`, and upstreams such as `http://*.payments.svc:*`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import check_word, quoted

_DEFAULT_PORTS = {"http": "80", "https": "443"}
_LABEL = r"(?:\*|[a-z0-9_-]+)"
_ADDRESS = regex.lazy(
    rf"(https?)://({_LABEL}(?:\.{_LABEL})*|\[[0-9a-f:.]+\])(?::(\*|[0-9]{{1,5}}))?(/[^?#]*)?(\?.*)?", re.I
)


class _Address(NamedTuple):
    scheme: str
    labels: list[str]
    port: str
    path: list[str]


def check_route_pattern(text: str) -> str:
    if "*" in text.removesuffix("*"):
        raise Invalid(f"{quoted(text)} has a * before its end; a pattern is the start of an id and a *, as in pay-*")
    if text != "*":
        check_word(text.removesuffix("*"), "a route's id", 120)
    return text


def covers(pattern: str, name: str) -> bool:
    """Whether a route's id, a target's label or another pattern lies within this one.

    A pattern of routes never takes in a target, although `mob:ops` begins as `m*` does.
    """
    if not pattern.endswith("*"):
        return name == pattern
    return name.startswith(pattern[:-1]) and (":" in pattern) == (":" in name)


def check_upstream_pattern(text: str) -> str:
    if len(text) > 400 or "?" in text or (address := _parse(text)) is None or "*" in "".join(address.path):
        raise Invalid(
            f"{quoted(text)} is not a pattern of addresses; write it like http://*.payments.svc:*, where a * stands "
            "for one whole label of the host or for the port"
        )
    return text


def fits(address: str, patterns: Iterable[str]) -> bool:
    """Whether a URL, or another pattern, lies within one of these. A pattern's path is one that it must be under."""
    own = _parse(address)
    return own is not None and any(_fits(own, allowed) for allowed in filter(None, map(_parse, patterns)))


def _fits(own: _Address, allowed: _Address) -> bool:
    if own.scheme != allowed.scheme or len(own.labels) != len(allowed.labels) or allowed.port not in ("*", own.port):
        return False
    if allowed.path and (own.path[: len(allowed.path)] != allowed.path or re.search(r"\.\.|%|\\", "/".join(own.path))):
        return False
    if own.labels[0].startswith("[") or own.labels[-1][0].isdigit():  # an IP address has no labels to stand for
        return own.labels == allowed.labels
    return all(pattern in ("*", label) for pattern, label in zip(allowed.labels, own.labels, strict=True))


def _parse(text: str) -> _Address | None:
    if not (text.isascii() and (match := _ADDRESS.fullmatch(text))):
        return None
    scheme, host, port, path = match[1].lower(), match[2].lower(), match[3], match[4] or ""
    labels = [host] if host.startswith("[") else host.split(".")
    return _Address(scheme, labels, port or _DEFAULT_PORTS[scheme], [part for part in path.split("/") if part])
