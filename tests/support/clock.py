from dataclasses import dataclass

from meerkat_daemon.engine.clock import Clock
from meerkatctl.core.values.moments import parse

START = parse("2030-01-07T12:00:00Z")  # a Monday


@dataclass(eq=False)
class Timer:
    at: int
    callback: object
    timers: set

    def cancel(self):
        self.timers.discard(self)


class ManualClock(Clock):
    """Time passes only when a test says so."""

    def __init__(self, start=START):
        self.wall, self.elapsed, self.timers = start, 0, set()

    def now(self):
        return self.wall

    def monotonic(self):
        return self.elapsed

    def call_later(self, delay, callback):
        self.timers.add(timer := Timer(self.elapsed + delay, callback, self.timers))
        return timer

    def advance(self, length):
        self.wall, self.elapsed = self.wall + length, self.elapsed + length
        for timer in [timer for timer in self.timers if timer.at <= self.elapsed]:
            timer.cancel()
            timer.callback()

    def sleepers(self):
        """How many loops are asleep with nothing about to wake them."""
        return sum(not timer.callback.__self__.is_set() for timer in self.timers)
