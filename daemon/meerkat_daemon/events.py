"""What the daemon's parts tell each other. runtime/wiring.py says who listens to what.

A transaction's events are published when it commits: on this node, and on the others unless it says otherwise.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from meerkatctl.core.schedules.state import EndedRun, Schedule

log = logging.getLogger("meerkat")


class ScheduleRef(Struct, array_like=True, gc=False):
    """A schedule, with what decides which tokens may hear of it."""

    id: str
    destination: str
    tenant_id: str | None
    roles: list[str]


class Claim(NamedTuple):
    """One node's hold on one attempt. A resend shares the run's identifier, so that alone would not do."""

    schedule_key: int
    run_id: str
    attempt: int
    owner: str


class Event(Struct, tag=True, omit_defaults=True):
    pass


class SchedulesChanged(Event):
    schedules: list[ScheduleRef]
    by_scheduler: bool = False


class WorkOwed(Event):
    """The earliest moments at which some schedules need the scheduler."""

    due_at: dict[str, int] = {}  # by destination
    timer_at: int | None = None  # the end of a pause, or another of the lifecycle's timers
    lease_until: int | None = None


class SchedulesDeleted(Event):
    schedules: list[ScheduleRef]


class ErasureQueued(Event):
    """Deleted schedules have left history to be removed. Only the node that deleted them hears of it."""


class RunsEnded(Event):
    """History rows were written. Only the node that wrote them hears of it."""

    rows: list[tuple[Schedule, EndedRun]]


class RunsCancelled(Event):
    """Their calls should be abandoned."""

    run_ids: list[str]


class RunAcknowledged(Event):
    """A session has taken the run, or answered it."""

    run_id: str


class SessionRunEnded(Event):
    """The session should stop working on it."""

    session: str
    run_id: str


class SessionEnded(Event):
    """For good: it must not attach again."""

    session: str


class SessionsChanged(Event):
    """A session attached or left, or a node joined with what it offers."""


class ConfigurationChanged(Event):
    """Also a token's revocation, and a breaker that holds or releases its route."""


class IncidentsChanged(Event):
    """An incident has opened, moved or ended, or a message has been tried."""


class BatchesChanged(Event):
    """A batch of replays was begun, cancelled or closed."""


class NodeLeft(Event):
    pass


class AnythingChanged(Event):
    """Events were lost, or were too many to tell. If they were a scheduler's, its `WorkOwed` was told all the same."""

    by_scheduler: bool = False


# These travel to the other nodes.
SharedEvent = (
    SchedulesChanged
    | WorkOwed
    | SchedulesDeleted
    | RunsCancelled
    | RunAcknowledged
    | SessionRunEnded
    | SessionEnded
    | SessionsChanged
    | ConfigurationChanged
    | IncidentsChanged
    | BatchesChanged
    | NodeLeft
    | AnythingChanged
)


# The rest come from this node's heartbeat rather than from a transaction.


class HeartbeatWritten(Event):
    possible_orphans: list[Claim]  # claims whose node is gone, and this node's own
    has_news: bool  # the scheduler may now do something that it could not before


class ClockPutBack(Event):
    pass


class NodeRejoined(Event):
    """This node was given up for dead, and has a new id."""


E = TypeVar("E", bound=Event)


class Bus:
    def __init__(self) -> None:
        self._listeners: defaultdict[type[Event], list[Callable[[Any], object]]] = defaultdict(list)

    def subscribe(self, kind: type[E], *listeners: Callable[[E], object]) -> None:
        self._listeners[kind] += listeners

    def call_on(self, action: Callable[[], object], *kinds: type[Event]) -> None:
        """Subscribes a listener that needs to know only that an event of one of these kinds has come."""
        for kind in kinds:
            self.subscribe(kind, lambda event: action())

    def publish(self, *events: Event) -> None:
        """On the event loop. One listener's fault reaches neither the others nor the publisher."""
        for event in events:
            for listener in self._listeners[type(event)]:
                try:
                    listener(event)
                except Exception:
                    log.exception("a listener to %s failed", type(event).__name__)
