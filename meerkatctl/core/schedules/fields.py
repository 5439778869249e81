"""What a writer says about a schedule: as it is sent, and as it is kept."""

from typing import Literal

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from meerkatctl.core.targets.kinds import Target

DEFAULT_TIMEOUT = "PT30S"
NO_BODY = Raw()

Overlap = Literal["skip", "allow"]
OnMissingTarget = Literal["fail", "skip"]


class Draft(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """A schedule as a writer sends it. It needs a route or a target, and exactly one of `every`, `cron` and `at`."""

    name: str
    description: str | None = None
    route_id: str = ""
    target: Target | None = None
    path: str = "/"
    method: str = "POST"
    roles: list[str] = []
    role: str | None = None
    tenant_id: str | None = None
    headers: dict[str, str] = {}
    body: Raw | UnsetType = UNSET
    content_type: str | None = None
    metadata: dict[str, str] = {}
    every: str | None = None
    cron: str | None = None
    at: str | None = None
    timezone: str | None = None
    start_at: str | float | None = None
    end_at: str | float | None = None
    jitter: str | None = None
    catch_up: int = 0
    timeout: str = DEFAULT_TIMEOUT
    overlap: str = "skip"
    on_missing_target: str = "fail"
    paused: bool | None = None


class Spec(Struct, rename="camel", omit_defaults=True, kw_only=True, frozen=True, gc=False):
    """A checked draft. Durations keep the writer's text; `start_at` and `end_at` are milliseconds.

    It is stored as JSON without its defaults, so a default here can never change.
    """

    name: str
    description: str | None = None
    route_id: str = ""
    target: Target | None = None
    path: str = "/"
    method: str = "POST"
    roles: tuple[str, ...] = ()
    tenant_id: str | None = None
    headers: dict[str, str] = {}
    body: Raw = NO_BODY
    content_type: str | None = None
    metadata: dict[str, str] = {}
    every: str | None = None
    cron: str | None = None
    at: str | None = None
    timezone: str | None = None
    start_at: int | None = None
    end_at: int | None = None
    jitter: str | None = None
    catch_up: int = 0
    timeout: str = DEFAULT_TIMEOUT
    overlap: Overlap = "skip"
    on_missing_target: OnMissingTarget = "fail"

    @property
    def destination(self) -> str:
        """Where calls go, as one key: the unit of claiming, of concurrency limits and of token bounds."""
        return self.target.destination if self.target else self.route_id


def payload(body: bytes) -> tuple[bytes, str | None]:
    """The bytes that go out for a body, and the content type that they have unless another is written."""
    if body.startswith(b'"'):
        return msgspec.json.decode(body, type=str).encode(), "text/plain; charset=utf-8"
    return body, "application/json" if body else None


def json_body(value: object) -> Raw:
    """A Python value as a draft's body."""
    return Raw(msgspec.json.encode(value))
