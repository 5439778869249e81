"""This node's calls, by destination: those in flight, and those claimed ahead that wait for a slot."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable

from meerkat_daemon.delivery.call import Call, Delivery
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.endings import Ending
from meerkat_daemon.events import Claim
from meerkatctl.core.outcomes import UNSENT, Outcome
from meerkatctl.core.routing import admission
from meerkatctl.core.routing.admission import AHEAD_WINDOW, MAX_AHEAD, QUICK_CALL, Load
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.system import shortage

_GATHERING = 0.01  # seconds

log = logging.getLogger("meerkat")


class _Lane:
    def __init__(self) -> None:
        self.in_flight = self.body_bytes = 0
        self.queue: deque[tuple[Claim, Call]] = deque()
        self.quick_ends: deque[int] = deque(maxlen=MAX_AHEAD)
        self.needs_room_until = 0  # its turns cannot be claimed ahead
        self.stopped_by: Ending | None = None  # the last answer that made it hand back its queue

    def just_ended(self, now: int) -> int:
        ends = self.quick_ends
        while ends and not now - AHEAD_WINDOW <= ends[0] <= now:
            ends.popleft()
        return len(ends)

    def wanted_ahead(self, now: int) -> int:
        if now < self.needs_room_until or not (ended := self.just_ended(now)):
            return 0
        return admission.wanted_ahead(ended, now - self.quick_ends[0], len(self.queue))


class Lanes:
    def __init__(self, delivery: Delivery, clock: Clock, max_concurrent: int, on_need: Callable[[], None]) -> None:
        """`on_need` is called when a call ends, unless its lane has plenty more in hand."""
        self._delivery, self._clock, self._max_concurrent, self._on_need = delivery, clock, max_concurrent, on_need
        self.endings: list[Ending] = []
        self.queued = 0
        self.has_freed_memory = False  # by the end of a large body's call, since this was last reset
        self._lanes: defaultdict[str, _Lane] = defaultdict(_Lane)
        self._tasks: dict[Claim, asyncio.Task[None]] = {}
        self._expected: dict[str, int] = {}
        self._quiet_until = 0
        self._gathering: asyncio.TimerHandle | None = None

    @property
    def is_idle(self) -> bool:
        return not (self._tasks or self.queued or self.endings)

    @property
    def has_urgent_endings(self) -> bool:
        """While calls are queued, answers can wait for the step that claims more."""
        return bool(self.endings) and (not self.queued or any(ending.never_left for ending in self.endings))

    def claims(self) -> set[Claim]:
        queued = (claim for lane in self._lanes.values() for claim, _ in lane.queue)
        return {*self._tasks, *queued, *(ending.claim for ending in self.endings)}

    def load(self, *, with_ahead: bool = False) -> Load:
        """Other threads may ask too, without `with_ahead`."""
        expected = self._expected  # first, so that a call which starts meanwhile is counted twice rather than never
        lanes, free = self._lanes.copy(), self._max_concurrent - len(self._tasks)
        in_flight = {key: lane.in_flight for key, lane in lanes.items()}
        body_bytes = {key: lane.body_bytes for key, lane in lanes.items() if lane.body_bytes}
        if not with_ahead:
            return Load(in_flight, free, body_bytes=body_bytes, expected=expected)
        now = self._clock.now()
        ahead = {key: lane.wanted_ahead(now) for key, lane in lanes.items()}
        return Load(in_flight, free, ahead, body_bytes)

    def expect(self, counts: dict[str, int]) -> None:
        """Notes, from a step's thread, how many calls it is about to commit. Until `add`, nothing else shows them."""
        self._expected = counts

    def add(self, calls: Iterable[Call], owner: str) -> None:
        # The step that claimed these calls has not seen an answer that came while it ran.
        stopped = [lane for lane in self._lanes.values() if lane.stopped_by and lane.stopped_by in self.endings]
        for call in calls:
            claim, destination = Claim(call.schedule_key, call.run_id, call.attempt, owner), call.spec.destination
            lane = self._lanes[destination]
            lane.body_bytes += call.body_size
            if call.leave_by is None:
                self._start(lane, claim, call)
            else:
                lane.queue.append((claim, call))
                self.queued += 1
                if lane in stopped:
                    self._hand_back_queue(lane)
                elif lane.in_flight < admission.slots(destination, call.configuration):
                    self._start_next(lane)
        self._expected = {}

    def make_room(self, destinations: Iterable[str]) -> None:
        """Their next turns need a free slot. They claim nothing ahead for a while, as each step would read in vain."""
        for destination in destinations:
            self._lanes[destination].needs_room_until = self._clock.now() + AHEAD_WINDOW

    def withdraw(self, is_affected: Callable[[Call], bool]) -> None:
        """Hands back calls that have not left."""
        for lane in self._lanes.values() if self.queued else ():
            waiting, lane.queue = lane.queue, deque()
            for claim, call in waiting:
                if is_affected(call):
                    self._unclaim(claim, call)
                else:
                    lane.queue.append((claim, call))

    def tidy(self) -> None:
        """Hands back calls that have waited too long, and forgets lanes that are idle."""
        now = self._clock.now()
        for destination, lane in list(self._lanes.items()):
            while lane.queue and _is_too_late(lane.queue[0][1], now):
                self._unclaim(*lane.queue.popleft())
            if not (lane.in_flight or lane.queue or lane.just_ended(now)):
                del self._lanes[destination]

    def abandon(self, run_ids: Collection[str] | None = None) -> None:
        """These calls in flight, or all of them, need no answer any more."""
        for claim, task in self._tasks.items():
            if run_ids is None or claim.run_id in run_ids:
                # Not at once: a task that is cancelled before its first step never reaches its `finally`.
                task.get_loop().call_soon(self._cancel, claim)

    def _cancel(self, claim: Claim) -> None:
        if task := self._tasks.get(claim):  # by now its slot may be making another call
            task.cancel()

    def _start(self, lane: _Lane, claim: Claim, call: Call) -> None:
        lane.in_flight += 1
        self._tasks[claim] = asyncio.create_task(self._work(lane, claim, call))

    def _start_next(self, lane: _Lane) -> None:
        if lane.queue and (following := self._take_next(lane, self._clock.now())):
            self._start(lane, *following)

    def _take_next(self, lane: _Lane, now: int) -> tuple[Claim, Call] | None:
        while lane.queue:
            claim, call = lane.queue.popleft()
            if not _is_too_late(call, now):
                self.queued -= 1
                return claim, call
            self._unclaim(claim, call)
        return None

    def _hand_back_queue(self, lane: _Lane) -> None:
        lane.quick_ends.clear()
        while lane.queue:
            self._unclaim(*lane.queue.popleft())

    def _free_body(self, call: Call) -> None:
        self._lanes[call.spec.destination].body_bytes -= call.body_size
        self.has_freed_memory |= call.body_size > 0

    def _unclaim(self, claim: Claim, call: Call) -> None:
        self.queued -= 1
        self._free_body(call)
        self.endings.append(Ending(claim, None, self._clock.now(), never_left=call.spec))
        self._on_need()

    async def _work(self, lane: _Lane, claim: Claim, call: Call) -> None:
        """Holds one slot, and makes queued calls in it until there are none."""
        now = self._clock.now()
        try:
            while True:
                left_at, outcome = now, None
                try:
                    outcome = await self._delivery.deliver(call)
                except Exception as error:
                    outcome = await self._outcome_of_fault(call, error)
                finally:
                    now, task = self._clock.now(), self._tasks.pop(claim)
                    if call.body_size:
                        self._free_body(call)
                    self.endings.append(Ending(claim, outcome, now, left_at, call.spec.destination))
                if outcome and admission.stops_the_queue(call.spec.route_id, call.configuration, outcome):
                    lane.stopped_by = self.endings[-1]
                    self._hand_back_queue(lane)
                elif outcome and now - left_at <= QUICK_CALL:
                    lane.quick_ends.append(now)
                if not (following := self._take_next(lane, now)):
                    return
                claim, call = following
                self._tasks[claim] = task
                if lane.wanted_ahead(now):
                    self._on_need()
        finally:
            lane.in_flight -= 1
            self._start_next(lane)
            self._ask_for_a_step(may_wait=lane.in_flight > 0 and now < lane.needs_room_until)

    def _ask_for_a_step(self, *, may_wait: bool) -> None:
        """A step costs about as much for one answer as for many, so it may wait a moment for the lane's others."""
        if may_wait:
            self._gathering = self._gathering or asyncio.get_running_loop().call_later(_GATHERING, self._stop_gathering)
        else:
            self._stop_gathering()

    def _stop_gathering(self) -> None:
        if self._gathering:
            self._gathering.cancel()
        self._gathering = None
        self._on_need()

    async def _outcome_of_fault(self, call: Call, error: Exception) -> Outcome:
        if not shortage.is_shortage(error):
            # Only its kind is told: the message could quote a header, and so a secret.
            log.error("the call of %s could not be made: %s", call.schedule_id, type(error).__name__)
            return Outcome("failed", f"the call could not be made ({type(error).__name__}); check its route")
        if self._clock.monotonic() >= self._quiet_until:
            self._quiet_until = self._clock.monotonic() + MINUTE
            log.error("this process is short of files or memory, so calls wait; raise its limits (ulimit -n)")
        await asyncio.sleep(shortage.RETRY_WAIT / 1000)  # it keeps its slot, so that nothing spins meanwhile
        return UNSENT


def _is_too_late(call: Call, now: int) -> bool:
    return call.leave_by is not None and now > call.leave_by
