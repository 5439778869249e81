"""The answers that end a handler early. They are raised, and a framework's adapter sends them."""

from datetime import timedelta
from math import ceil
from typing import NoReturn

from meerkatctl.core.values import durations


class Reply(Exception):
    """Answer the call with this `status`, these `headers`, and `text` as the body."""

    def __init__(self, status: int, text: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(text)
        self.status, self.text, self.headers = status, text, headers or {}


class Rejected(Reply):
    """The call is not trusted (401), lacks a role (403), or cannot be checked just now (503)."""


class Repeated(Reply):
    """The turn has been done (200), or this run's work is going on (202). There is nothing to do."""


class Deferred(Reply):
    """Asks to be called again after `seconds` (424)."""

    def __init__(self, seconds: int, reason: str) -> None:
        super().__init__(424, reason, {"Retry-After": str(seconds)})
        self.seconds = seconds


def defer(wait: str | timedelta, reason: str = "asked to be called later") -> NoReturn:
    """Raises `Deferred`, so that the daemon calls again after a wait such as `"10m"`."""
    raise Deferred(max(ceil(seconds_of(wait)), 0), reason)


def seconds_of(length: str | timedelta) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else durations.parse(length) / 1000
