"""How many calls a destination may start, and when to ask again. It holds a route's limit and a node's."""

from collections.abc import Mapping
from heapq import heapify, heappop, heappush
from typing import Literal, NamedTuple

from meerkatctl.core.routing.table import RoutingTable
from meerkatctl.core.targets.placement import Place
from meerkatctl.core.values.concurrency import DEFAULT_MAX_CONCURRENT

AHEAD_WINDOW = 100  # milliseconds: a route claims ahead as many calls as it has just begun and ended in this time
MAX_AHEAD = 1000
MAX_QUEUED_FOR = 1000  # milliseconds, after which a call that was claimed ahead is handed back

Obstacle = Literal["destination is full", "node is full", "target is not ready"]


class Load(NamedTuple):
    """What one node has in hand."""

    in_flight: Mapping[str, int]  # by destination
    free: int  # of the node's own limit
    ahead: Mapping[str, int] = {}  # how many calls each destination's queue wants, from `wanted_ahead`


class Admission(NamedTuple):
    """Without `ask_again_at`, there is no use in asking before a call ends or something is changed."""

    calls: int
    obstacles: tuple[Obstacle, ...] = ()
    ask_again_at: int | None = None
    ahead: int = 0  # claims beyond `calls`, which wait in memory for a slot


def admit(destination: str, table: RoutingTable, load: Load, place: Place | None = None) -> Admission:
    """`place` is where a target's turn can go. A route has none."""
    if place and place.waits_until:
        return Admission(0, ("target is not ready",), place.waits_until)
    route = table.routes.get(destination)
    room = (route.max_concurrent if route else DEFAULT_MAX_CONCURRENT) - load.in_flight.get(destination, 0)
    obstacles: list[Obstacle] = []
    if room <= 0:
        obstacles.append("destination is full")
    if load.free <= 0:
        obstacles.append("node is full")
    ahead = load.ahead.get(destination, 0) if route and load.free > 0 else 0
    if obstacles:
        return Admission(0, tuple(obstacles), ahead=ahead)
    return Admission(min(room, place.room) if place and place.room else room, ahead=ahead)


def wanted_ahead(just_ended: int, queued: int) -> int:
    """A queue is filled only once it is half empty, so that each step carries many calls."""
    return just_ended - queued if queued <= just_ended // 2 else 0


def allot(admitted: Mapping[str, Admission], load: Load, limit: int) -> dict[str, Admission]:
    """Cuts admissions down to the node's free slots, and to `limit` claims in all.

    A queue keeps its destination's slots taken, so nothing is claimed ahead while the node has none to spare.
    """
    calls = share(min(load.free, limit), {key: each.calls for key, each in admitted.items()}, load.in_flight)
    started = sum(calls.values())
    spare = limit - started if started < load.free else 0
    ahead = share(spare, {key: each.ahead for key, each in admitted.items()}, {})
    return {key: Admission(calls.get(key, 0), ahead=ahead.get(key, 0)) for key in calls | ahead}


def share(free: int, admitted: Mapping[str, int], in_flight: Mapping[str, int]) -> dict[str, int]:
    """Each of a node's free slots goes to the destination with the fewest calls. Ties go to the earlier one."""
    wanted = {destination: calls for destination, calls in admitted.items() if calls > 0}
    if sum(wanted.values()) <= free:
        return wanted
    queue = [(in_flight.get(destination, 0), place, destination) for place, destination in enumerate(wanted)]
    heapify(queue)
    shares: dict[str, int] = {}
    for _ in range(free):
        calls, place, destination = heappop(queue)
        shares[destination] = shares.get(destination, 0) + 1
        if shares[destination] < wanted[destination]:
            heappush(queue, (calls + 1, place, destination))
    return shares
