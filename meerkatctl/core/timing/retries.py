"""A retry policy: as a route or a schedule writes it, and as it applies once the two are merged."""

import re
from typing import Annotated, NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.declarations import Kind, declare
from meerkatctl.core.values.durations import HOUR, SECOND
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import check_count, quoted

DEFAULT_ATTEMPTS = 3
MAX_ATTEMPTS = 1000
ALWAYS_ON = ("408", "429")
_MAX_DOUBLINGS = 40  # a second that is doubled so often is longer than any duration


def _check_attempts(attempts: int) -> int:
    if not 1 <= attempts <= MAX_ATTEMPTS:
        raise Invalid(f"give a number from 1 (no retry) to {MAX_ATTEMPTS:,}")
    return attempts


def _check_failures(names: list[str | int]) -> list[str]:
    check_count(len(names), 50)
    for name in map(str, names):
        if not re.fullmatch("[345][0-9][0-9]|5xx|lost|reported", name):
            raise Invalid(f"{quoted(name)} is no failure; use a status from 300 to 599, 5xx, lost or reported")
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
        declare(Kind.NAMES, "More to retry: a status, 5xx, lost or reported.", _check_failures, metavar="FAILURE"),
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
    """Lengths are milliseconds. A `within` of 0 is no bound."""

    attempts: int
    within: int
    backoff: int
    max_backoff: int
    on: frozenset[str | int]

    def wait_after(self, attempt: int, chance: float) -> int:
        """`chance`, from 0 to 1, spreads out the retries of calls that failed together."""
        doubled = self.backoff << min(attempt - 1, _MAX_DOUBLINGS)
        return min(round(doubled * (1 + chance / 5)), self.max_backoff)

    def covers(self, failure: int | str) -> bool:
        """A status, `lost` or `reported`."""
        return str(failure) in self.on or (str(failure).startswith("5") and "5xx" in self.on)


def merged(of_schedule: Retry | None, of_route: Retry | None) -> RetryPolicy | None:
    """None if neither has a policy."""
    if of_schedule is None and of_route is None:
        return None
    own, inherited = of_schedule or Retry(), of_route or Retry()
    within = _length(own.within or inherited.within, 0)
    backoff = _length(own.backoff or inherited.backoff, 30 * SECOND)
    on = inherited.on if own.on is None else own.on
    return RetryPolicy(
        attempts=own.attempts or inherited.attempts or (MAX_ATTEMPTS if within else DEFAULT_ATTEMPTS),
        within=within,
        backoff=backoff,
        max_backoff=_length(own.max_backoff or inherited.max_backoff, max(HOUR, backoff)),
        on=frozenset([*ALWAYS_ON, *(on or ())]),
    )


def _length(written: str | None, default: int) -> int:
    return durations.parse_iso(written) if written else default
