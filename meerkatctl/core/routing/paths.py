"""A schedule's path: what is allowed, how it goes out, and how patterns are held against it."""

import re
from functools import lru_cache
from urllib.parse import quote, unquote, unquote_plus, urlencode

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing.credentials import check_not_hidden
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import check_line, quoted

_PLAIN = regex.lazy(r"[\w/?=&.-]*", re.ASCII)
_STRAY_PERCENT = regex.lazy(r"%(?![0-9A-Fa-f]{2})")


def check_path(path: str) -> str:
    check_line(path, 2000)
    if not path.startswith("/"):
        raise Invalid(f"{quoted(path)} does not start with /; give the path alone, such as /jobs/close")
    check_not_hidden(path)
    if "#" in path:
        raise Invalid("a # never reaches a service; write it as %23")
    decoded = unquote(path.partition("?")[0])
    if "\\" in decoded:
        raise Invalid("a backslash is read as a slash by some servers; use /")
    if "//" in decoded:
        raise Invalid("it has an empty segment (//); use single slashes")
    # Servlet containers drop what follows a semicolon, so `..;` climbs as `..` does.
    if any(segment.partition(";")[0] in (".", "..") for segment in decoded.split("/")):
        raise Invalid("it has a . or .. segment; write the path that it leads to")
    return path


def check_plain_path(path: str) -> str:
    if "?" in check_path(path):
        raise Invalid(f"{quoted(path)} has a query; give the path alone")
    return path


def check_pattern(pattern: str) -> str:
    *leading, last = segments(check_plain_path(pattern)) or ("",)
    if any("*" in part and part != "*" for part in leading) or ("*" in last and last not in ("*", "**")):
        raise Invalid(f"in {quoted(pattern)}, * must be a whole segment and ** the last one, as in /jobs/*/logs/**")
    return pattern


def encode(path: str) -> str:
    if _PLAIN.fullmatch(path):
        return path
    return quote(_STRAY_PERCENT.sub("%25", path), safe="%/?:@!$&'()*+,;=[]")


@lru_cache(maxsize=256)
def segments(path: str) -> tuple[str, ...]:
    """The percent-decoded segments, without the query or a trailing slash."""
    return tuple(unquote(path.partition("?")[0]).removesuffix("/").split("/")[1:])


def matches(pattern: str, path: str, *, in_any_case: bool = False) -> bool:
    wanted, actual = segments(pattern), segments(path)
    if in_any_case:  # upper first, because .NET compares so, and a dotless i then equals an i
        wanted, actual = (tuple(part.upper().casefold() for part in parts) for parts in (wanted, actual))
    if wanted[-1:] == ("**",):
        wanted, actual = wanted[:-1], actual[: len(wanted) - 1]
    return len(wanted) == len(actual) and all(want in ("*", got) for want, got in zip(wanted, actual, strict=True))


def with_parameters(path: str, parameters: dict[str, str]) -> str:
    """Appends parameters to a path's query, replacing any of the same names."""
    location, _, query = path.partition("?")
    kept = [pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in parameters]
    return f"{location}?{'&'.join([*kept, urlencode(parameters, quote_via=quote)])}"


def without_parameters(path: str) -> str:
    return re.sub("/+", "/", re.sub(";[^/]*", "", path.partition("?")[0]))


def without_prefix(path: str, prefix: str) -> str | None:
    """The path with whole leading segments cut, or None if it does not start with them."""
    wanted = segments(prefix)
    location, mark, query = path.partition("?")
    parts = location.split("/")[1:]
    if tuple(map(unquote, parts[: len(wanted)])) != wanted:
        return None
    return "/" + "/".join(parts[len(wanted) :]) + mark + query
