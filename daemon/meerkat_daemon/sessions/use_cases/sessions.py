"""Attaching and leaving. A `link` tells one connection of a session from any before or after it."""

from meerkat_daemon.ids import new_session_id
from meerkat_daemon.operations.operation import Actor, Operation, reads, writes
from meerkat_daemon.sessions import queries
from meerkatctl.core.errors import Forbidden, NotFound
from meerkatctl.core.targets.sessions import AttachRequest, SessionView
from meerkatctl.core.values.text import CONTROL, quoted


def within_reach(op: Operation) -> list[SessionView]:
    """The sessions of the workers that the token reaches, by themselves or in a mob."""

    def labels(holder: str) -> list[str]:
        identity = op.configuration.identities.get(holder)
        return [f"identity:{holder}", *(f"mob:{mob}" for mob in identity.mobs)] if identity else [holder]

    return [each for each in queries.listed(op.tx) if any(map(op.reach.covers, labels(each.identity)))]


listed = reads(within_reach)


def id_for(actor: Actor, request: AttachRequest) -> str:
    """The session that a request to attach begins or resumes."""
    identity = actor.token.identity or ""
    if actor.session:
        return actor.session
    if request.identity not in (None, identity):
        raise Forbidden(f"this token attaches as {identity}, not as {quoted(request.identity or '')}", "identity")
    if not request.resume:
        return new_session_id(identity)
    if CONTROL.search(request.resume) or not actor.speaks_for(request.resume):
        raise NotFound(f"the session {quoted(request.resume)} is not {identity}'s; start a new one", "resume")
    return request.resume


@writes
def attach(op: Operation, session_id: str, request: AttachRequest, link: str) -> None:
    is_new = bool(op.actor.session or not request.resume)
    if not queries.attach(op.tx, session_id, request, op.resources.node.id, link, op.now, is_new=is_new):
        raise NotFound(f"the session {quoted(session_id)} has ended; start a new one", "resume")


@reads
def is_taken_over(op: Operation, session_id: str, link: str) -> bool:
    return queries.is_taken_over(op.tx, session_id, link)


@writes
def cut_off(op: Operation, link: str) -> None:
    queries.cut_off(op.tx, link, op.now)


@writes
def leave(op: Operation, session_id: str, link: str | None) -> None:
    """Detaches the token's own session, which can be resumed. As root, it ends the session for good."""
    for_good = op.actor.token.identity is None
    may = for_good or op.actor.speaks_for(session_id)
    if not (may and queries.detach(op.tx, session_id, op.now, for_good=for_good, link=link)):
        raise NotFound(f"there is no session {quoted(session_id)}; list the sessions to find its id")
    if for_good:
        op.audit("session.end", (session_id, ""))
