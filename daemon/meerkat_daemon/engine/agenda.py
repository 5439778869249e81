"""When each destination next needs the scheduler. It is kept in memory, so that an idle one costs a step nothing.

Its moments may be too early, never too late. Commits bring them forward, and a step that finds nothing puts them back.
"""

from collections.abc import Iterable, Mapping
from heapq import heappop, heappush

from meerkat_daemon.events import WorkOwed
from meerkatctl.core.values.moments import LATEST

NEVER = LATEST + 1


class Agenda:
    def __init__(self) -> None:
        self.due: dict[str, int] = {}  # since when, for those that are not parked
        self.lapses: dict[str, int] = {}  # for a target whose turns wait: none of them is too late before then
        self.timer_at = self.lease_until = NEVER
        self._earliest: dict[str, int] = {}
        self._coming: list[tuple[int, str]] = []  # a heap. An entry that differs from `_earliest` is outdated
        self._parked: dict[str, int] = {}  # until when
        self._unparking: list[tuple[int, str]] = []  # a heap of the same

    def note(self, owed: WorkOwed) -> None:
        for destination, moment in owed.due_at.items():
            if moment < self._earliest.get(destination, NEVER):
                self._earliest[destination] = moment
                heappush(self._coming, (moment, destination))
            if moment < self._parked.get(destination, 0):
                self.park({destination: moment})
            if destination in self.lapses:
                self.lapses[destination] = min(self.lapses[destination], moment)
        if owed.timer_at is not None:
            self.timer_at = min(self.timer_at, owed.timer_at)
        if owed.lease_until is not None:
            self.lease_until = min(self.lease_until, owed.lease_until)

    def correct(self, destinations: Iterable[str], found: WorkOwed, *, with_timers: bool) -> None:
        """The database was asked about these."""
        for destination in destinations:
            del self._earliest[destination], self.due[destination]
        if with_timers:
            self.timer_at = self.lease_until = NEVER
        self.note(found)

    def park(self, until: Mapping[str, int]) -> None:
        """These have turns owed that cannot leave from this node yet."""
        for destination, moment in until.items():
            self.due.pop(destination, None)
            self._parked[destination] = moment
            if moment < LATEST:
                heappush(self._unparking, (moment, destination))

    def unpark(self) -> None:
        for destination in list(self._parked):
            self._unpark(destination)
        self._unparking = []

    def advance(self, now: int) -> int:
        """Brings `due` up to date, and returns when it will next gain a destination."""
        unparks_at = self._unpark_until(now)
        while self._coming:
            moment, destination = self._coming[0]
            if self._earliest.get(destination) == moment and destination not in self._parked:
                if moment > now:
                    return min(moment, unparks_at)
                self.due[destination] = moment
            heappop(self._coming)
        return unparks_at

    def _unpark_until(self, now: int) -> int:
        """Returns when the next is to be unparked."""
        while self._unparking:
            moment, destination = self._unparking[0]
            if self._parked.get(destination) == moment:
                if moment > now:
                    return moment
                self._unpark(destination)
            heappop(self._unparking)
        return NEVER

    def _unpark(self, destination: str) -> None:
        del self._parked[destination]
        if destination in self._earliest:
            heappush(self._coming, (self._earliest[destination], destination))
