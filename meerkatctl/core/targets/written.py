"""A target other than a route, as it is written and sent. Inside, it is one of the kinds in destinations.py."""

import msgspec

from meerkatctl.core.errors import Invalid
from meerkatctl.core.targets import destinations
from meerkatctl.core.values import regex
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
_SESSION = regex.lazy(r"ses_[a-z2-7]{16}_([A-Za-z0-9_.-]{1,100})")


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
        """The key that stands for it, such as `mob:ops/flow:triage`."""
        return destinations.key_of(self._given())

    @property
    def named_identity(self) -> str | None:
        """The identity that it names, directly or through a session or a mob."""
        return destinations.identity_of(destinations.parse(self.destination))

    @property
    def host_local(self) -> str | None:
        """The launcher or runnable that a node must have to deliver to it."""
        return destinations.offer_needed(destinations.parse(self.destination))

    def checked(self) -> "Target":
        """Returns it, or raises `Invalid` if its fields make no target."""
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
