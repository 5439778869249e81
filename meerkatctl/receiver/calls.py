"""A call as its service sees it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec


@dataclass(frozen=True, kw_only=True)
class Call:
    """A verified call. All the tries of a turn have the same `turn` and `due`, and `roles` includes those implied.

    If its schedule is cumulative, its work is that after `since`, up to and including `due`.
    """

    schedule: str
    run: str
    turn: str
    attempt: int
    due: datetime
    roles: frozenset[str]
    tenant: str | None
    body: bytes
    since: datetime | None = None

    def json(self) -> Any:
        """The body as a Python value, or None if there is none."""
        return msgspec.json.decode(self.body) if self.body else None
