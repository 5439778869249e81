"""How many calls a destination may start, and when to ask again. Every limit on starting a call is decided here."""

from collections.abc import Mapping
from heapq import heapify, heappop, heappush
from typing import Literal, NamedTuple

from meerkatctl.core.routing.table import RoutingTable
from meerkatctl.core.targets.placement import Place
from meerkatctl.core.values.concurrency import DEFAULT_MAX_CONCURRENT

Obstacle = Literal["destination is full", "node is full", "target is not ready"]


class Load(NamedTuple):
    """What one node has in hand."""

    in_flight: Mapping[str, int]  # by destination
    free: int  # of the node's own limit


class Admission(NamedTuple):
    """Without `ask_again_at`, there is no use in asking before a call ends or something is changed."""

    calls: int
    obstacles: tuple[Obstacle, ...] = ()
    ask_again_at: int | None = None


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
    if obstacles:
        return Admission(0, tuple(obstacles))
    return Admission(min(room, place.room) if place and place.room else room)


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
