"""Gathers changes for each reader of the event stream. A reader that falls behind costs a flag, not a queue."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from meerkat_daemon.store.changes import Changes, ScheduleRef
from meerkatctl.core.access.tokens import Reach
from meerkatctl.core.wire import Event

_MAX_PENDING = 1000


class Subscription:
    def __init__(self) -> None:
        self.stirred = asyncio.Event()
        self._changed: dict[str, ScheduleRef] = {}
        self._deleted: dict[str, ScheduleRef] = {}
        self._config = self._behind = False

    def add(self, changes: Changes) -> None:
        pending = len(self._changed) + len(self._deleted) + len(changes.changed) + len(changes.deleted)
        self._behind |= changes.unknown or pending > _MAX_PENDING
        self._config |= changes.config or changes.nodes or changes.sessions
        if not self._behind:
            self._changed.update((ref.id, ref) for ref in changes.changed)
            self._deleted.update((ref.id, ref) for ref in changes.deleted)
        self.stirred.set()

    def take(self, reach: Reach, *, with_config: bool) -> list[Event]:
        def reached(schedules: dict[str, ScheduleRef]) -> list[str]:
            return [each.id for each in schedules.values() if reach.holds(each.destination, each.tenant_id, each.roles)]

        changed = [each for each in reached(self._changed) if each not in self._deleted]
        deleted = reached(self._deleted)
        events = [Event(kind="config")] if self._config and with_config else []
        if self._behind:
            events.append(Event(kind="reload"))
        elif changed or deleted:
            events.append(Event(kind="change", changed=changed, deleted=deleted))
        self._changed, self._deleted, self._config, self._behind = {}, {}, False, False
        self.stirred.clear()
        return events


class Hub:
    def __init__(self) -> None:
        self.closed = False
        self._subscriptions: set[Subscription] = set()

    def publish(self, changes: Changes) -> None:
        for subscription in self._subscriptions:
            subscription.add(changes)

    @contextmanager
    def subscription(self) -> Iterator[Subscription]:
        self._subscriptions.add(subscription := Subscription())
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)

    def close(self) -> None:
        self.closed = True
        self.publish(Changes())
