"""A retry policy: as a route or a schedule writes it, and as it applies once the two are merged."""

import re
from functools import lru_cache
from typing import Annotated, NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.declarations import Kind, declare
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import check_count, listed, quoted

DEFAULT_ATTEMPTS = 3
MAX_ATTEMPTS = 1000
_FAILURES = ("5xx", "lost", "reported", "overrun", "unexpected")
OUTAGE_MEMORY = 12 * HOUR
# Work is rare if no next turn comes within a day, which may have 25 hours. Its turn goes on through an outage.
RARE, RARE_WORK_GOES_ON = 25 * HOUR, DAY
_RARE_WAITS = (10 * MINUTE, 30 * MINUTE, HOUR)
_MAX_DOUBLINGS = 40  # a second that is doubled so often is longer than any duration


def _check_attempts(attempts: int) -> int:
    if not 1 <= attempts <= MAX_ATTEMPTS:
        raise Invalid(f"give a number from 1 (no retry) to {MAX_ATTEMPTS:,}")
    return attempts


def _check_failures(names: list[str | int]) -> list[str]:
    check_count(len(names), 50)
    for name in map(str, names):
        if not (re.fullmatch("[345][0-9][0-9]", name) or name in _FAILURES):
            raise Invalid(f"{quoted(name)} is no failure; use a status from 300 to 599, {listed(_FAILURES)}")
    return list(dict.fromkeys(map(str, names)))


class Retry(Wire, kw_only=True):
    """A retry policy. A schedule's keys win over its route's, one by one."""

    attempts: Annotated[
        int | None,
        declare(Kind.NUMBER, "Attempts in all. Default 3, or 1,000 within a time. 1 is at most once.", _check_attempts),
    ] = None
    within: Annotated[
        str | None, declare(Kind.DURATION, "Retry for this long after a turn's first try.", durations.check_wait)
    ] = None
    backoff: Annotated[
        str | None, declare(Kind.DURATION, "The first wait, which then doubles. Default 30s.", durations.check_wait)
    ] = None
    max_backoff: Annotated[
        str | None, declare(Kind.DURATION, "The longest wait. Default 1h.", durations.check_wait)
    ] = None
    on: Annotated[
        list[str | int] | None,
        declare(Kind.NAMES, f"More to retry: a status, {listed(_FAILURES)}.", _check_failures, metavar="FAILURE"),
    ] = None


def check_retry(written: Retry) -> Retry:
    retry = decoding.check_group(written)
    if retry.backoff and retry.max_backoff and _length(retry.max_backoff, 0) < _length(retry.backoff, 0):
        raise Invalid(f"maxBackoff: it is shorter than backoff; give at least {retry.backoff}")
    return retry


def retry_meaning(retry: Retry) -> object:
    lengths = [_length(text, 0) for text in (retry.within, retry.backoff, retry.max_backoff)]
    return retry.attempts, lengths, retry.on and set(retry.on)


class RetryPolicy(NamedTuple):
    """When a turn that has failed is tried again. The default is one of these too. Lengths are milliseconds."""

    waits: tuple[int, ...]  # after each attempt. The last one repeats
    attempts: int = DEFAULT_ATTEMPTS
    within: int = 0  # of the first try. 0 is no bound
    on: frozenset[str | int] = frozenset()  # failures beyond those that always pass
    longest_wait: int = durations.MAX_DURATION
    spread: float = 0  # the share by which a wait may be longer, so that calls which failed together come apart
    gives_way: bool = False  # to the rule's next turn, rather than have that skipped
    outage_memory: int = 0  # for this long after a turn has ended in an outage, the next one gets no retry
    keeps_rare_work: bool = False  # nobody has written a bound on its attempts or their time

    def wait_after(self, attempt: int, chance: float) -> int:
        """`chance` is from 0 to 1."""
        wait = self.waits[min(attempt, len(self.waits)) - 1]
        return min(round(wait * (1 + chance * self.spread)), self.longest_wait)

    def wait_of_rare_work(self, attempt: int) -> int:
        """The wait after an attempt that would otherwise have been the last."""
        return _RARE_WAITS[min(max(attempt - self.attempts, 0), len(_RARE_WAITS) - 1)]

    def covers(self, failure: int | str) -> bool:
        """Whether it retries this status, or the failure of this name."""
        return str(failure) in self.on or (str(failure).startswith("5") and "5xx" in self.on)


def merged(of_schedule: Retry | None, of_route: Retry | None, default_waits: tuple[int, ...]) -> RetryPolicy:
    """The policy that a schedule's keys and its route's make together, or the default if neither has any."""
    if of_schedule is None and of_route is None:
        return _default(default_waits)
    own, inherited = of_schedule or Retry(), of_route or Retry()
    within = _length(own.within or inherited.within, 0)
    backoff = _length(own.backoff or inherited.backoff, 30 * SECOND)
    on = inherited.on if own.on is None else own.on
    return RetryPolicy(
        waits=_doubling(backoff),
        attempts=own.attempts or inherited.attempts or (MAX_ATTEMPTS if within else DEFAULT_ATTEMPTS),
        within=within,
        on=frozenset(on or ()),
        longest_wait=_length(own.max_backoff or inherited.max_backoff, max(HOUR, backoff)),
        spread=0.2,
        gives_way=True,
        keeps_rare_work=not (within or own.attempts or inherited.attempts),
    )


@lru_cache(maxsize=8)
def _default(waits: tuple[int, ...]) -> RetryPolicy:
    return RetryPolicy(waits, outage_memory=OUTAGE_MEMORY, keeps_rare_work=True)


@lru_cache(maxsize=256)
def _doubling(first: int) -> tuple[int, ...]:
    return tuple(first << doublings for doublings in range(_MAX_DOUBLINGS + 1))


def _length(written: str | None, default: int) -> int:
    return durations.parse_iso(written) if written else default
