"""When a message that waits is tried, when it lets later ones pass, and when it is given up.

Attempts are counted, not hours, so that a clock that jumps gives up nothing.
"""

from collections.abc import Sequence
from itertools import accumulate, count
from typing import NamedTuple

from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.values.durations import DAY, MINUTE, SECOND


def wait_after(attempts: int) -> int:
    return min(SECOND << min(attempts, 20), 5 * MINUTE)


TRIED_FOR = DAY
TIMEOUT = 10 * SECOND
CLAIMED_FOR = 3 * TIMEOUT  # a route may wait for its access token, and then for the answer
MAX_ATTEMPTS = next(n for n, waited in enumerate(accumulate(map(wait_after, count(1))), 2) if waited >= TRIED_FOR)

_PATIENT_ATTEMPTS = 3
_ATTEMPTS_IF_REMOVED = 10
_SKEW = 30 * SECOND  # between nodes' clocks


class Message(NamedTuple):
    """A message that its channel has yet to take."""

    key: int
    incident: Incident
    created_at: int
    attempts: int
    next_at: int
    claimed_until: int | None
    reached: frozenset[str]  # digests of the recipients that have it
    removed_alert: Alert | None  # its channel, if the alert is gone


def due_at(queue: Sequence[Message], now: int) -> int:
    """When an incident's messages are next tried. They go by the first, so that they arrive in order."""
    first = queue[0]
    if first.claimed_until is not None:
        return _end_of_wait(CLAIMED_FOR, first.claimed_until, now)
    if first.attempts == 0 or (lets_others_pass(first) and queue[-1].attempts == 0):
        return min(first.next_at, now)
    return _end_of_wait(wait_after(first.attempts), first.next_at, now)


def lets_others_pass(failed: Message) -> bool:
    return failed.attempts >= _PATIENT_ATTEMPTS


def next_attempt_at(failed: Message, now: int) -> int | None:
    """None if it is given up. A removed alert's messages get fewer attempts, since its channel may be dead."""
    limit = _ATTEMPTS_IF_REMOVED if failed.removed_alert else MAX_ATTEMPTS
    return None if failed.attempts >= limit else now + wait_after(failed.attempts)


def _end_of_wait(wait: int, end: int, now: int) -> int:
    """The end of a wait. If more is left than it ever had, the clock has been put back, and it is over."""
    return now if end - now > wait + _SKEW else end
