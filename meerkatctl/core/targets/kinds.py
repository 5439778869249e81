"""Targets other than a route, and the destination keys that stand for them."""

import re

import msgspec

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import check_id, listed, quoted

_SHAPES = [
    {"identity"},
    {"session"},
    {"session", "resumable"},
    {"launcher"},
    {"mob", "member"},
    {"mob", "flow"},
    {"mob", "helper"},
    {"runnable"},
]
_SESSION = re.compile(r"ses_[a-z2-7]{16}_([A-Za-z0-9_.-]{1,100})")


class Target(msgspec.Struct, kw_only=True, frozen=True, omit_defaults=True):
    """An identity, a session (resumable or not), a launcher, a runnable, or a mob with a member, flow or helper."""

    identity: str | None = None
    session: str | None = None
    resumable: bool = False
    launcher: str | None = None
    mob: str | None = None
    member: str | None = None
    flow: str | None = None
    helper: str | None = None
    runnable: str | None = None

    @property
    def destination(self) -> str:
        """Such as `mob:ops/flow:triage`. A session's is filed under its identity, which bounds who may name it."""
        if self.session:
            return f"identity:{holder_of(self.session)}/{'resumable' if self.resumable else 'session'}:{self.session}"
        return "/".join(f"{kind}:{name}" for kind, name in self._given().items())

    @classmethod
    def of(cls, destination: str) -> "Target":
        parts = dict(part.split(":", 1) for part in destination.split("/"))
        if session := parts.get("session") or parts.get("resumable"):
            return cls(session=session, resumable="resumable" in parts)
        return msgspec.convert(parts, cls)

    @property
    def named_identity(self) -> str | None:
        return holder_of(self.session) if self.session else self.identity or self.member

    @property
    def host_local(self) -> str | None:
        """What a node must have, for those that only some nodes can deliver."""
        launcher = self.launcher or self.helper
        return f"launcher:{launcher}" if launcher else f"runnable:{self.runnable}" if self.runnable else None

    def checked(self) -> "Target":
        given = self._given()
        if set(given) not in _SHAPES:
            raise Invalid(
                f"{listed(given, 'with') if given else 'nothing'} is not a target; give one of identity, session, "
                "launcher and runnable, or mob with one of member, flow and helper"
            )
        if self.session is not None and not _SESSION.fullmatch(self.session):
            raise Invalid(f"{quoted(self.session)} is not the id of an identity's session; see meerkatctl session list")
        for kind in given.keys() - {"session", "resumable"}:
            check_id(given[kind])
        return self

    def _given(self) -> dict[str, str]:
        return {kind: name for kind, name in msgspec.structs.asdict(self).items() if name not in (None, False)}


def is_route(destination: str) -> bool:
    return ":" not in destination


def route_label(destination: str) -> str:
    """A route's id, or what stands for one in metrics, such as `mob:ops`."""
    return destination.partition("/")[0]


def bounds_needed(destination: str) -> list[str]:
    """What a bounded token must list to use a destination. A helper starts a launcher, so it needs that too."""
    first, _, rest = destination.partition("/")
    return [first, rest.replace("helper:", "launcher:")] if rest.startswith("helper:") else [first]


def holder_of(session_id: str) -> str:
    """A session's id ends in its identity's name, or in `launcher:NAME`."""
    return session_id.split("_", 2)[-1]
