"""A clock on which time passes only when a test says so."""

from collections.abc import Callable
from dataclasses import dataclass

from meerkat_daemon.engine.clock import Clock


@dataclass(eq=False)
class _Timer:
    at: int
    callback: Callable[[], None]
    timers: set["_Timer"]

    def cancel(self) -> None:
        self.timers.discard(self)


class ManualClock(Clock):
    """Advance it on the daemon's event loop."""

    def __init__(self, start: int) -> None:
        self.wall, self.elapsed = start, 0
        self.timers: set[_Timer] = set()

    def now(self) -> int:
        return self.wall

    def monotonic(self) -> int:
        return self.elapsed

    def for_credentials(self) -> int:
        """The services that check them keep the real time."""
        return Clock().now()

    def call_later(self, delay: int, callback: Callable[[], None]) -> _Timer:
        self.timers.add(timer := _Timer(self.elapsed + delay, callback, self.timers))
        return timer

    def advance(self, length: int) -> None:
        self.wall, self.elapsed = self.wall + length, self.elapsed + length
        for timer in [timer for timer in self.timers if timer.at <= self.elapsed]:
            timer.cancel()
            timer.callback()
