"""Where a target's turn can go at this moment.

The node that holds a session's connection claims that session's turns, so nothing is passed between nodes.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from meerkatctl.core.configuration import Configuration
from meerkatctl.core.routing import door
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.targets.kinds import Target, holder_of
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
    """With `node`, only that node claims. With `waits_until`, none does yet. With `missing`, any that fires does.

    `most` is the room that is left in `worker`, a session or a launcher which other destinations may name too.
    """

    node: str | None = None
    session: str | None = None
    worker: str | None = None
    most: int | None = None
    waits_until: int | None = None
    missing: str | None = None


@dataclass
class Roster:
    sessions: list[Presence] = field(default_factory=list)  # newest first
    offers: Mapping[str, list[str]] = field(default_factory=dict)  # launchers and runnables, by node
    open_runs: Counter[str] = field(default_factory=Counter)  # by session


@dataclass
class Observer:
    """A session that was cut off is waited for, for `grace` from then or from this node's start: it is reconnecting."""

    node: str
    started_at: int
    grace: int
    now: int


def place(target: Target, roster: Roster, configuration: Configuration, here: Observer, spec: Spec | None) -> Place:
    """With `spec`, a flow goes to a member whose role rule that schedule meets."""
    if reason := configuration.unknown_in(target):
        return Place(missing=reason)
    if local := target.host_local:
        return _host_local(target, local, roster, here)
    candidates = list(_candidates(target, roster, configuration))
    if holders := _holders(candidates, target.flow):
        admitting = [each for each in holders if spec and door.admits(holder_of(each.id), spec, configuration)]
        return _least_busy(admitting or holders, roster.open_runs, is_shared=len(holders) > 1)
    if target.resumable and candidates:
        return Place(waits_until=LATEST)
    returning = (each for each in candidates if each.cut_off and (not target.flow or target.flow in each.flows))
    until = max((max(each.seen_at, here.started_at) + here.grace for each in returning), default=0)
    return Place(waits_until=until) if until > here.now else Place(missing=_absence(target))


def _least_busy(holders: list[Presence], open_runs: Counter[str], *, is_shared: bool) -> Place:
    if not (with_room := [each for each in holders if open_runs[each.id] < each.capacity]):
        return Place(waits_until=LATEST)
    chosen = min(with_room, key=lambda session: (open_runs[session.id], session.id))
    return Place(chosen.node, chosen.id, chosen.id, most=1 if is_shared else chosen.capacity - open_runs[chosen.id])


def _host_local(target: Target, local: str, roster: Roster, here: Observer) -> Place:
    nodes = [node for node, offers in roster.offers.items() if local in offers]
    if not nodes:
        return Place(missing=f"no live node has the {local.replace(':', ' ')}")
    node = here.node if here.node in nodes else nodes[0]
    if target.runnable:
        return Place(node)
    room = MAX_LAUNCHED - sum(runs for session, runs in roster.open_runs.items() if holder_of(session) == local)
    return Place(node, worker=local, most=room) if room > 0 else Place(waits_until=LATEST)


def _candidates(target: Target, roster: Roster, configuration: Configuration) -> Iterable[Presence]:
    if target.session:
        return (session for session in roster.sessions if session.id == target.session)
    names = configuration.members(target.mob) if target.mob and target.flow else [target.named_identity]
    return (session for session in roster.sessions if holder_of(session.id) in names)


def _holders(candidates: list[Presence], flow: str | None) -> list[Presence]:
    """Each identity's newest attached session."""
    newest = {holder_of(session.id): session for session in reversed(candidates) if session.node}
    return [session for session in newest.values() if not flow or flow in session.flows]


def _absence(target: Target) -> str:
    if target.session:
        return f"the session {target.session} has ended"
    if target.flow:
        return f"no attached member of the mob {target.mob} offers the flow {target.flow}"
    return f"no session is attached as {target.named_identity}"
