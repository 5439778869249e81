"""Gathers changes for each reader of the event stream. One that falls behind is told to reload instead."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from meerkat_daemon import events
from meerkat_daemon.events import ScheduleRef
from meerkatctl.core.access.reach import EVERYTHING, Reach
from meerkatctl.core.wire import Event

_MAX_PENDING = 1000
_LEAST_PAUSE, _PAUSE_A_READER = 0.05, 0.0025  # seconds


class Subscription:
    def __init__(self) -> None:
        self.has_news = asyncio.Event()
        self._changed: list[ScheduleRef] = []
        self._deleted: list[ScheduleRef] = []
        self._config = self._behind = False

    def add(self, event: events.Event) -> None:
        match event:
            case events.SchedulesChanged(schedules):
                self._note(self._changed, schedules)
            case events.SchedulesDeleted(schedules):
                self._note(self._deleted, schedules)
            case events.AnythingChanged():
                self._behind = True
            case _:
                self._config = True
        self.has_news.set()

    def take(self, reach: Reach, *, with_config: bool) -> list[Event]:
        deleted = _ids_within(reach, self._deleted)
        changed = [each for each in _ids_within(reach, self._changed) if each not in deleted]
        found = [Event(kind="config")] if self._config and with_config else []
        if self._behind:
            found.append(Event(kind="reload"))
        elif changed or deleted:
            found.append(Event(kind="change", changed=changed, deleted=list(deleted)))
        self._changed, self._deleted, self._config, self._behind = [], [], False, False
        self.has_news.clear()
        return found

    def _note(self, pending: list[ScheduleRef], schedules: list[ScheduleRef]) -> None:
        self._behind |= len(self._changed) + len(self._deleted) + len(schedules) > _MAX_PENDING
        if self._behind:
            self._changed, self._deleted = [], []
        else:
            pending += schedules


def _ids_within(reach: Reach, schedules: list[ScheduleRef]) -> dict[str, None]:
    """The ids of the schedules that are within reach, each once and in order."""
    within = schedules if reach == EVERYTHING else filter(reach.holds, schedules)
    return dict.fromkeys(each.id for each in within)


class Hub:
    def __init__(self) -> None:
        self.closed = False
        self._subscriptions: set[Subscription] = set()

    @property
    def pause(self) -> float:
        """Seconds between two messages to a reader. It grows with the readers, so that they never slow calls."""
        return max(_LEAST_PAUSE, _PAUSE_A_READER * len(self._subscriptions))

    def pass_on(self, event: events.Event) -> None:
        for subscription in self._subscriptions:
            subscription.add(event)

    @contextmanager
    def subscription(self) -> Iterator[Subscription]:
        self._subscriptions.add(subscription := Subscription())
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)

    def close(self) -> None:
        self.closed = True
        for subscription in self._subscriptions:
            subscription.has_news.set()
