"""The record of turns: what became of each. A turn is a schedule and a due moment."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from meerkatctl.core.timing.series import Series
from meerkatctl.core.values.moments import LATEST

TurnOutcome = Literal["done", "undone", "owed", "open", "skipped", "cancelled", "dismissed", "unknown"]
OUTCOMES: tuple[TurnOutcome, ...] = get_args(TurnOutcome)
Unsettled = Literal["undone", "unknown"]  # someone has yet to replay or dismiss these
UNSETTLED = get_args(Unsettled)


class BatchPlace(NamedTuple):
    """Where a turn stands among those that a batch replays of one schedule."""

    batch_key: int
    place: int


class Turns(Struct, gc=False):
    """An entry of the record: one turn, or several in a row of a calendar that all came to the same.

    It is merged into any earlier entry for its `due_at`. There `done` is never replaced, and `owed` replaces nothing.
    """

    first_due_at: int
    due_at: int  # of the last of them
    outcome: TurnOutcome
    ordinal: int = 0  # of its last history row, if it has one
    ended_at: int = 0  # of that row
    runs: int = 0
    late: int | None = None  # of its first run
    duration: int | None = None  # of its last run
    count: int = 1
    series: Series | None = None  # of several
    own_id: str | None = None  # unless its identifier follows from its due moment
    is_in_hand: bool = False  # the schedule has a try at it, so it is owed or open whatever it was before
    batch: BatchPlace | None = None  # of the replay that it tells of. It is not stored
    since: int | None = None  # where its window begins, if it has been tried with one
    covers_from: int | None = None  # unsettled turns from then until this one become skipped. It is not stored

    @classmethod
    def of_calendar(cls, series: Series, first: int, until: int, outcome: TurnOutcome) -> "Turns":
        """The turns from `first`, which is one, up to and including `until`."""
        total, latest = series.passed(first, until)
        return cls(first, latest, outcome, count=total, series=series if total > 1 else None)

    def moments(self) -> Iterable[int]:
        return self.series.between(self.first_due_at, self.due_at) if self.series else [self.due_at]

    def within(self, since: int, until: int) -> "Turns | None":
        """Those of them that were due from `since` to `until`."""
        if since <= self.first_due_at and self.due_at <= until:
            return self
        first = self.series.first_from(max(since, self.first_due_at)) if self.series else None
        if self.series is None or first is None or first > min(until, self.due_at):
            return None
        part = Turns.of_calendar(self.series, first, min(until, self.due_at), self.outcome)
        return replace(self, first_due_at=first, due_at=part.due_at, count=part.count, series=part.series)

    def cut_before(self, moments: Iterable[int]) -> Iterator["Turns"]:
        """The same turns as several entries, of which none reaches across one of the moments."""
        start = self.first_due_at
        for moment in sorted({*moments, LATEST + 1}):
            if moment > start:
                yield from filter(None, [self.within(start, moment - 1)])
                start = moment
