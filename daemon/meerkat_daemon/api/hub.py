"""Gathers changes for each reader of the event stream. A reader that falls behind costs a flag, not a queue."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from meerkat_daemon import events
from meerkat_daemon.events import ScheduleRef
from meerkatctl.core.access.reach import Reach
from meerkatctl.core.wire import Event

_MAX_PENDING = 1000


class Subscription:
    def __init__(self) -> None:
        self.has_news = asyncio.Event()
        self._changed: dict[str, ScheduleRef] = {}
        self._deleted: dict[str, ScheduleRef] = {}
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
        changed = [each.id for each in self._changed.values() if each.id not in self._deleted and reach.holds(each)]
        deleted = [each.id for each in self._deleted.values() if reach.holds(each)]
        found = [Event(kind="config")] if self._config and with_config else []
        if self._behind:
            found.append(Event(kind="reload"))
        elif changed or deleted:
            found.append(Event(kind="change", changed=changed, deleted=deleted))
        self._changed, self._deleted, self._config, self._behind = {}, {}, False, False
        self.has_news.clear()
        return found

    def _note(self, pending: dict[str, ScheduleRef], schedules: list[ScheduleRef]) -> None:
        self._behind |= len(self._changed) + len(self._deleted) + len(schedules) > _MAX_PENDING
        if not self._behind:
            pending.update((each.id, each) for each in schedules)


class Hub:
    def __init__(self) -> None:
        self.closed = False
        self._subscriptions: set[Subscription] = set()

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
