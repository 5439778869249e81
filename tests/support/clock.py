from datetime import UTC, datetime

from meerkatctl.core.values.moments import parse
from meerkatctl.testing import clock

START = parse("2030-01-07T12:00:00Z")  # a Monday


class ManualClock(clock.ManualClock):
    def __init__(self, start=START):
        super().__init__(start)

    def for_credentials(self):
        return self.now()

    def sleepers(self):
        """How many loops are asleep with nothing about to wake them."""
        return sum(not timer.callback.__self__.is_set() for timer in self.timers)


def far_from_now(text):
    """Moves a manual's nightly turn half a day away, for a daemon on the real clock."""
    return text.replace("0 23 * * *", f"0 {(datetime.now(UTC).hour + 12) % 24} * * *")
