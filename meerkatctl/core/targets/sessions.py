"""Identities, mobs and sessions, and what passes between a daemon and a session."""

from typing import Literal

from msgspec import UNSET, Raw, UnsetType

from meerkatctl.core.errors import in_field
from meerkatctl.core.values import decoding
from meerkatctl.core.values.concurrency import DEFAULT_MAX_CONCURRENT, check_max_concurrent
from meerkatctl.core.values.names import check_roles, each, own_id
from meerkatctl.core.values.structs import Open, Wire
from meerkatctl.core.values.text import check_id

SessionState = Literal["attached", "detached"]


class Identity(Wire, kw_only=True, omit_defaults=False):
    """The name that a worker attaches as, taken from the request's path. With `roles`, a run must hold one."""

    name: str = ""
    mobs: list[str] = []
    roles: list[str] = []
    token: str | UnsetType = UNSET  # only in the answer that creates it


class Mob(Wire, kw_only=True, omit_defaults=False):
    """A group of identities that share work. Its members are the identities that name it."""

    name: str = ""
    members: list[str] = []


class SessionView(Wire, kw_only=True):
    """A process that is attached as an identity, or that was and can be resumed."""

    id: str
    identity: str
    state: Open[SessionState]
    flows: list[str]
    node: str | None = None
    open_runs: int
    created_at: int
    seen_at: int


class AttachRequest(Wire, kw_only=True):
    identity: str | None = None
    flows: list[str] = []
    resume: str | None = None
    max_concurrent: int = DEFAULT_MAX_CONCURRENT


class Welcome(Wire, kw_only=True, tag="welcome", tag_field="kind"):
    """A session's first message. `link` names this connection. With `once`, the session is for one run."""

    session: str
    link: str
    identity: str
    lease_ms: int
    once: bool = False


class Handover(Wire, kw_only=True, tag="run", tag_field="kind"):
    """A run, sent to a session. It may be sent again until a report or an answer acknowledges it."""

    schedule_id: str
    name: str
    run_id: str
    attempt: int
    due: str
    since: str | None = None
    roles: list[str]
    tenant_id: str | None = None
    flow: str | None = None
    method: str
    path: str
    headers: dict[str, str]
    body: Raw | UnsetType = UNSET
    content_type: str | None = None
    timeout_ms: int
    turn_id: str


class Stop(Wire, kw_only=True, tag="stop", tag_field="kind"):
    """Tells a session that a run has ended. Without a run, the session itself has, and must not attach again."""

    run_id: str | None = None


Message = Welcome | Handover | Stop


class ForwardedAnswer(Wire, kw_only=True):
    """What a local server said to a forwarded call. Without a status, it said nothing in time."""

    run: str
    attempt: int
    status: int | None = None
    body: bytes = b""
    content_type: str = ""
    retry_after: str | None = None
    location: str | None = None


def read_identity(name: str, fields: decoding.Fields) -> Identity:
    checks: decoding.Checks = {"mobs": each(check_id), "roles": check_roles}
    identity = decoding.read_fields(fields, Identity, checks)
    return Identity(name=own_id(name, identity.name, "name"), mobs=sorted(set(identity.mobs)), roles=identity.roles)


def read_attach(data: bytes) -> AttachRequest:
    return decoding.read(data, AttachRequest, {"flows": each(check_id), "maxConcurrent": check_max_concurrent})


def read_answer(data: bytes) -> ForwardedAnswer:
    answer = decoding.read(data, ForwardedAnswer)
    if answer.status is not None and not 100 <= answer.status <= 999:
        raise in_field("status", "give an HTTP status")
    return answer
