"""How many calls a destination may start, and when to ask again. Holds, rates, the breaker and limits all meet here."""

from collections.abc import Mapping
from heapq import heapify, heappop, heappush
from typing import Literal, NamedTuple

from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import holds, rates
from meerkatctl.core.routing.breaker import Breaker
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.routing.rates import Pace
from meerkatctl.core.routing.retry_after import AskedWait
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.routing.table import RoutingTable
from meerkatctl.core.targets.placement import Place
from meerkatctl.core.values.concurrency import DEFAULT_MAX_CONCURRENT

QUICK_CALL = 100  # milliseconds
AHEAD_WINDOW = 250  # milliseconds, over which a route's quick calls are counted
_SHORTEST_SAMPLE = AHEAD_WINDOW // 4  # so that the first few answers of a burst do not promise too much
_FULL_QUEUE = 400  # milliseconds' worth of calls, which outlasts two slow steps
MAX_AHEAD = 2000
MAX_QUEUED_FOR = 1000  # milliseconds, after which a call that was claimed ahead is handed back

MAX_BODY_BYTES = 32 * 1024 * 1024  # of large bodies in a node's memory. Each is copied a few times on its way

Obstacle = Literal["destination is full", "node is full"]


class RouteState(NamedTuple):
    """What all nodes share of a route that has a rate or a breaker."""

    pace: Pace = Pace()
    breaker: Breaker = Breaker()
    asked: AskedWait = AskedWait()


FRESH = RouteState()


class Load(NamedTuple):
    """The calls that one node has in flight or queued, and the room that it has left."""

    in_flight: Mapping[str, int]  # by destination
    free: int  # of the node's own limit
    ahead: Mapping[str, int] = {}  # how many calls each destination's queue wants, from `wanted_ahead`
    body_bytes: Mapping[str, int] = {}  # of the large bodies of each destination's calls, queued ones too
    expected: Mapping[str, int] = {}  # the calls that a step under way has claimed, by destination


class Admission(NamedTuple):
    """How many calls may start, or why none. Without `ask_again_at`, ask when a call ends or something changes."""

    calls: int
    obstacles: tuple[Obstacle, ...] = ()
    ask_again_at: int | None = None
    ahead: int = 0  # claims beyond `calls`, which wait in memory for a slot


def admit(
    destination: str, table: RoutingTable, load: Load, now: int, state: RouteState = FRESH, place: Place | None = None
) -> Admission:
    """Decides how many calls a destination may start now. `place` is for a target; a route has none."""
    if place and place.waits_until:
        return Admission(0, ask_again_at=place.waits_until)
    route = table.routes.get(destination)
    if route and (waits := _waits(route, table.holds.get(destination), state, now)):
        return Admission(0, ask_again_at=max(waits))
    limit = _limit_of_one_step(route, state) if route else place and place.room
    room = slots(destination, table) - load.in_flight.get(destination, 0)
    obstacles: list[Obstacle] = []
    if room <= 0:
        obstacles.append("destination is full")
    if load.free <= 0:
        obstacles.append("node is full")
    ahead = load.ahead.get(destination, 0) if route and not limit and load.free > 0 else 0
    if obstacles:
        return Admission(0, tuple(obstacles), ahead=ahead)
    return Admission(min(room, limit or room), ahead=ahead)


def has_room_for_body(size: int, of_destination: int, of_node: int) -> bool:
    """Whether a node may load a large body. A destination with none gets twice the limit, in case others hang."""
    return of_node + size <= (MAX_BODY_BYTES if of_destination else 2 * MAX_BODY_BYTES)


def slots(destination: str, table: RoutingTable) -> int:
    route = table.routes.get(destination)
    return route.max_concurrent if route else DEFAULT_MAX_CONCURRENT


def after_claims(route: Route, state: RouteState, calls: int, probe_wait: int, now: int) -> RouteState:
    pace, breaker, asked = state
    if breaker.held_since is not None:
        breaker = breaker._replace(tried_at=now, probe_wait=probe_wait)
    return RouteState(Pace(now, calls) if route.rate else pace, breaker, asked)


def bears_on_state(route: Route, outcome: Outcome | None) -> bool:
    """Whether an answer could change the state of a route that has one."""
    return bool(route.hold_after or (outcome and outcome.asks_all_to_wait))


def after_answer(route: Route, state: RouteState, outcome: Outcome, probe_wait: int, now: int) -> RouteState:
    pace, breaker, asked = state
    if route.hold_after:
        breaker = breaker.after(outcome, route.hold_after, probe_wait, now)
    return RouteState(pace, breaker, asked.after(outcome, now))


def leave_by(destination: str, table: RoutingTable, now: int) -> int:
    """The last moment at which a call that is claimed ahead now may leave."""
    hold = table.holds.get(destination)
    if hold and holds.starts_at(hold) > now:
        return min(now + MAX_QUEUED_FOR, holds.starts_at(hold) - 1)
    return now + MAX_QUEUED_FOR


def stops_the_queue(route_id: str, table: RoutingTable, outcome: Outcome) -> bool:
    """Whether to stop a route's queued calls. Refused connections are so quick that they would outrun its breaker."""
    return outcome.service == "away" and route_id in table.routes and bool(table.routes[route_id].hold_after)


def room_for_replays(destination: str, table: RoutingTable, load: Load, admitted: Admission) -> int:
    """How many replays a batch may start. It leaves a quarter of the slots free for the destination's own turns."""
    own, in_use = slots(destination, table), load.in_flight.get(destination, 0) + load.expected.get(destination, 0)
    return max(min(admitted.calls, load.free * 3 // 4 or 1, own - own // 4 - in_use), 0)


def hold_of(route_id: str, table: RoutingTable, state: RouteState, now: int) -> Hold | None:
    """The hold that is in force, or else the one that is booked."""
    hold = table.holds.get(route_id)
    if hold and holds.is_in_force(hold, now):
        return hold
    return state.breaker.hold() or state.asked.hold(now) or (hold if hold and now < holds.starts_at(hold) else None)


def makes_turns_wait(route: Route, table: RoutingTable, state: RouteState, now: int) -> bool:
    """Whether a rate or a hold delays the route's turns on purpose, so that they do not count as overdue."""
    hold = hold_of(route.id, table, state, now)
    return bool(route.rate or (hold and holds.is_in_force(hold, now)))


def _waits(route: Route, hold: Hold | None, state: RouteState, now: int) -> list[int]:
    """Until when the route is kept shut by each of its hold, its breaker, its service and its rate."""
    waits = []
    if hold and holds.is_in_force(hold, now):
        waits.append(holds.ends_at(hold))
    if state.breaker.held_since is not None and (moment := state.breaker.probe_at(now)) > now:
        waits.append(moment)
    if state.asked.is_in_force(now):
        waits.append(state.asked.until)
    if route.rate and (moment := rates.parse(route.rate).next_at(state.pace, now)) > now:
        waits.append(moment)
    return waits


def _limit_of_one_step(route: Route, state: RouteState) -> int | None:
    if state.breaker.held_since is not None:
        return 1  # the probe
    return rates.parse(route.rate).group if route.rate else None


def wanted_ahead(just_ended: int, within: int, queued: int) -> int:
    """How many calls to claim ahead, when so many have ended quickly `within` this time.

    A queue is refilled only once a quarter of it has gone, so each step carries many.
    """
    full = min(just_ended * _FULL_QUEUE // max(within, _SHORTEST_SAMPLE), MAX_AHEAD)
    return full - queued if queued <= full * 3 // 4 else 0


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
    """Hands out a node's free slots, each to the destination with the fewest calls. Ties go to the earlier one."""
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
