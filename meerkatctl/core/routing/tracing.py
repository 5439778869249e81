"""The W3C trace context of a call. A turn's tries are one trace, whose id is the turn's."""

from collections.abc import Mapping
from hashlib import blake2b

from meerkatctl.core.values import regex

_TRACEPARENT = regex.lazy(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")


def trace_id(turn_id: str) -> str:
    return turn_id.removeprefix("turn_")


def traceparent(turn_id: str, run_id: str, attempt: int) -> str:
    span = blake2b(f"{run_id} {attempt}".encode(), digest_size=8).hexdigest()
    return f"00-{trace_id(turn_id)}-{span}-01"


def written_trace_id(headers: Mapping[str, str]) -> str | None:
    """The trace id in the headers' own traceparent. None if they have none, and empty if it is malformed."""
    for name, value in headers.items():
        if name.lower() == "traceparent":
            match = _TRACEPARENT.match(value.strip())
            return match[1] if match else ""
    return None
