"""A real daemon for one test."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from meerkat_daemon import Daemon, Settings
from meerkatctl.client import Client, Filters, Route
from meerkatctl.core.values import durations, moments
from meerkatctl.testing.clock import ManualClock
from meerkatctl.testing.servers import serving

T = TypeVar("T")

_NEVER = durations.MAX_DURATION  # a lone node on a clock that leaps needs no heartbeat and no backstop


class Meerkat:
    """A daemon on SQLite in `folder`, for the length of a `with` block. Its clock moves only in `advance`.

    `client` has every right. `patience` is how many real seconds it waits for a service. No lease runs out on this
    clock, so accepted work that never reports stays open.
    """

    client: Client

    def __init__(self, folder: Path, *, start: datetime | None = None, patience: float = 130) -> None:
        if start is not None and not (isinstance(start, datetime) and start.tzinfo):
            raise ValueError(f"the clock cannot start at {start!r}; give a datetime with its zone")
        self._clock = ManualClock(moments.from_datetime(start or datetime.now(UTC)))
        settings = Settings(
            data_dir=folder, internal_port=0, console_port=0, node="test", node_lease=_NEVER, backstop=_NEVER, drain=0
        )
        self._daemon, self.patience = Daemon(settings, clock=self._clock), patience

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.client = stack.enter_context(stack.enter_context(self._daemon).client("test"))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def now(self) -> datetime:
        """The time on its clock, in UTC. The application's own clock is not moved."""
        return moments.to_datetime(self._clock.now())

    def serve(self, app: Any, route: str, **fields: Any) -> str:
        """Serves a WSGI application, or an ASGI one with uvicorn, and returns its URL.

        It adds a route to it, with the identity `jwt` and any other `fields` of a `Route`.
        """

        def add_route(url: str) -> None:
            self.client.put_route(Route(id=route, upstream=url, **{"identity": "jwt", **fields}))

        return self._stack.enter_context(serving(app, add_route))

    def advance(self, by: str | timedelta | datetime = "0s", *, wait_for_work: bool = True) -> None:
        """Moves the clock by a duration or to a moment, and returns when what fell due has been called and answered.

        It stops at each turn, retry and alert's message on the way. There it also waits for work that was accepted
        with a 202 to end, unless `wait_for_work` is false.
        """
        end = self._end_of(by)
        while True:
            self._until(lambda: self._on_loop(self._is_quiet), "a call has not been answered")
            if wait_for_work and self._has_open_runs():
                self._until(lambda: not self._has_open_runs(), "accepted work has not ended; see wait_for_work")
            elif self._on_loop(partial(self._step_towards, end, self._let_alerts_look())):
                return

    def _end_of(self, by: str | timedelta | datetime) -> int:
        if isinstance(by, str):
            return self._clock.now() + durations.parse(by)
        moment = by if isinstance(by, datetime) else self.now + by
        if moment.tzinfo is None or moment < self.now:
            raise ValueError(f"the clock is at {self.now}; give a later moment, with its zone")
        return moments.from_datetime(moment)

    def _is_quiet(self) -> bool:
        return self._daemon.server.parts.scheduler.quiet_for() is not None

    def _let_alerts_look(self) -> int:
        """Has them see what is so now and send what is due, and returns how long they then have nothing to do."""
        watcher = self._daemon.server.parts.watcher
        self._on_loop(watcher.wake_if_at_work)
        self._until(lambda: self._on_loop(lambda: watcher.is_idle), "an alert's channel has not answered")
        return self._result(watcher.quiet_for()) or _NEVER

    def _step_towards(self, end: int, alerts_quiet_for: int) -> bool:
        """Moves to whatever falls due next, and says whether nothing was left to do."""
        if (quiet_for := self._daemon.server.parts.scheduler.quiet_for()) is None:
            return False
        if (left := end - self._clock.now()) > 0:
            self._clock.advance(min(quiet_for, alerts_quiet_for, left))
        return left <= 0

    def _has_open_runs(self) -> bool:
        return bool(self.client.schedules(Filters(state="running"), limit=1, hide_bodies=True))

    def _on_loop(self, function: Callable[[], T]) -> T:
        async def call() -> T:
            return function()

        return self._result(call())

    def _result(self, work: Coroutine[None, None, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._daemon.server.loop).result(self.patience)

    def _until(self, condition: Callable[[], bool], trouble: str) -> None:
        deadline = time.monotonic() + self.patience
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"after {self.patience:g} s, {trouble}")
            time.sleep(0.002)
