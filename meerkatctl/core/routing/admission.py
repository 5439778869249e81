"""How a node's free capacity is shared among destinations that have turns owed."""

from collections.abc import Mapping
from heapq import heapify, heappop, heappush


def share(free: int, room: Mapping[str, int], in_flight: Mapping[str, int]) -> dict[str, int]:
    """Each slot goes to the destination with the fewest calls, up to its `room`. Ties go to the earlier one."""
    wanted = {destination: slots for destination, slots in room.items() if slots > 0}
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
