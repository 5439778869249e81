"""Where a target's turn can go at this moment.

The node that holds a session's connection claims that session's turns, so nothing is passed between nodes.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from meerkatctl.core.targets.destinations import (
    Destination,
    ToFlow,
    ToRunnable,
    ToSession,
    holder_of,
    identity_of,
    offer_needed,
)
from meerkatctl.core.targets.directory import Directory
from meerkatctl.core.values.moments import LATEST

MAX_LAUNCHED = 32  # open runs of one launcher: each may be a process


class Presence(NamedTuple):
    """A session that has not ended. One that is not attached was `cut_off`, or else it left on purpose."""

    id: str
    node: str | None
    flows: list[str]
    capacity: int
    seen_at: int
    cut_off: bool


class Place(NamedTuple):
    """Who may claim a target's turn: only `node`, nobody before `waits_until`, or if `missing` any firing node.

    `room` is what is left in `worker`, a session or a launcher which other destinations may name too.
    """

    node: str | None = None
    session: str | None = None
    worker: str | None = None
    room: int | None = None
    waits_until: int | None = None
    missing: str | None = None


@dataclass
class Roster:
    sessions: list[Presence] = field(default_factory=list)  # newest first
    offers: Mapping[str, list[str]] = field(default_factory=dict)  # launchers and runnables, by node
    open_runs: Counter[str] = field(default_factory=Counter)  # by session


@dataclass
class Observer:
    """The node that asks. A session that was cut off has `grace` to reconnect, from then or from this node's start."""

    node: str
    started_at: int
    grace: int
    now: int


def place(
    to: Destination, roster: Roster, directory: Directory, here: Observer, roles: frozenset[str] | None = None
) -> Place:
    """Finds where a turn can go now. Given its `roles`, a flow prefers a member whose role rule they meet."""
    if reason := directory.unknown_in(to):
        return Place(missing=reason)
    if offer := offer_needed(to):
        return _on_a_node(to, offer, roster, here)
    candidates = _candidates(to, roster, directory)
    if holders := [each for each in _newest_attached(candidates) if _offers_flow(each, to)]:
        admitting = [each for each in holders if directory.role_rule(holder_of(each.id)).admits(roles or frozenset())]
        return _least_busy(admitting or holders, roster.open_runs, is_shared=len(holders) > 1)
    if isinstance(to, ToSession) and to.resumable and candidates:
        return Place(waits_until=LATEST)
    returning = (each for each in candidates if each.cut_off and _offers_flow(each, to))
    until = max((max(each.seen_at, here.started_at) + here.grace for each in returning), default=0)
    return Place(waits_until=until) if until > here.now else Place(missing=_why_missing(to))


def _least_busy(holders: list[Presence], open_runs: Counter[str], *, is_shared: bool) -> Place:
    if not (with_room := [each for each in holders if open_runs[each.id] < each.capacity]):
        return Place(waits_until=LATEST)
    chosen = min(with_room, key=lambda session: (open_runs[session.id], session.id))
    return Place(chosen.node, chosen.id, chosen.id, room=1 if is_shared else chosen.capacity - open_runs[chosen.id])


def _on_a_node(to: Destination, offer: str, roster: Roster, here: Observer) -> Place:
    nodes = [node for node, offers in roster.offers.items() if offer in offers]
    if not nodes:
        return Place(missing=f"no live node has the {offer.replace(':', ' ')}")
    node = here.node if here.node in nodes else nodes[0]
    if isinstance(to, ToRunnable):
        return Place(node)
    room = MAX_LAUNCHED - sum(runs for session, runs in roster.open_runs.items() if holder_of(session) == offer)
    return Place(node, worker=offer, room=room) if room > 0 else Place(waits_until=LATEST)


def _candidates(to: Destination, roster: Roster, directory: Directory) -> list[Presence]:
    if isinstance(to, ToSession):
        return [session for session in roster.sessions if session.id == to.id]
    names = directory.members(to.mob) if isinstance(to, ToFlow) else [identity_of(to)]
    return [session for session in roster.sessions if holder_of(session.id) in names]


def _newest_attached(sessions: list[Presence]) -> Iterable[Presence]:
    """The newest attached session of each identity."""
    return {holder_of(session.id): session for session in reversed(sessions) if session.node}.values()


def _offers_flow(session: Presence, to: Destination) -> bool:
    return not isinstance(to, ToFlow) or to.flow in session.flows


def _why_missing(to: Destination) -> str:
    match to:
        case ToSession(session):
            return f"the session {session} has ended"
        case ToFlow(mob, flow):
            return f"no attached member of the mob {mob} offers the flow {flow}"
    return f"no session is attached as {identity_of(to)}"
