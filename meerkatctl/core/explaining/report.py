"""Sums up what became of turns, by schedule, route, organisation, metadata, hour or day."""

from bisect import bisect_left
from itertools import accumulate
from math import ceil

from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.filters import META
from meerkatctl.core.schedules.metadata import check_metadata_key
from meerkatctl.core.schedules.record import OUTCOMES, Turns
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.values.durations import DAY, HOUR
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.core.values.text import check_choice
from meerkatctl.core.wire import Percentiles, ReportRow

MAX_ROWS = 100_000
ROUTE_AND_HOUR = "route,hour"
PERIODS = {"hour": HOUR, "day": DAY, ROUTE_AND_HOUR: HOUR}
GROUPINGS = ("schedule", "route", "tenant", f"{META}KEY", *PERIODS)


def check_grouping(by: str) -> str:
    if by.startswith(META):
        return META + check_metadata_key(by.removeprefix(META))
    return check_choice(by, GROUPINGS)


_Key = str | int | tuple[str, int]  # a label, the start of a period, or both


class _Sums:
    __slots__ = ("durations", "lateness", "runs", "turns")

    def __init__(self) -> None:
        self.runs = 0
        self.turns: dict[str | None, int] = {}  # by outcome
        # How often each length was seen. That is far fewer to hold and to sort than the lengths.
        self.lateness: dict[int, int] = {}
        self.durations: dict[int, int] = {}


class Tally:
    """A label is what a schedule is grouped by: its destination, say, or its id and its name with a space between."""

    def __init__(self, by: str, since: int, until: int) -> None:
        self._by, self._period, self._since, self._until = by, PERIODS.get(by), since, until
        self._sums: dict[_Key, _Sums] = {}

    def add_one(
        self, label: str, due_at: int, outcome: str | None, count: int, runs: int, late: int | None, took: int | None
    ) -> None:
        """Counts turns of one moment in the window. Without an outcome they are in hand, so only their runs count."""
        key: _Key = label
        if self._period:
            start = due_at - due_at % self._period
            key = (label, start) if label else start
        if (sums := self._sums.get(key)) is None:
            sums = self._new_sums(key)
        sums.turns[outcome] = sums.turns.get(outcome, 0) + count
        sums.runs += runs
        if late is not None and took is not None:
            sums.lateness[late] = sums.lateness.get(late, 0) + 1
            sums.durations[took] = sums.durations.get(took, 0) + 1

    def add(self, label: str, turns: Turns) -> None:
        """Counts those of them that lie in the window, each at its own due moment."""
        if (part := turns.within(self._since, self._until)) is None:
            return
        period, first = self._period, part.first_due_at
        for each in part.cut_before(range(first - first % period, part.due_at + 1, period)) if period else [part]:
            self.add_one(label, each.due_at, each.outcome, each.count, 0, None, None)

    def rows(self) -> list[ReportRow]:
        """In the order of their keys, and schedules in that of their names."""
        rows = (self._row(key, sums) for key, sums in self._sums.items())
        return sorted((row for row in rows if row.due), key=lambda row: (row.name or "", row.key))

    def _new_sums(self, key: _Key) -> _Sums:
        shared = route_label(str(key)) if self._by == "route" else key  # a mob's flows are one row
        if isinstance(key, tuple):
            shared = route_label(key[0]), key[1]
        if shared != key:
            return self._sums.get(shared) or self._new_sums(shared)
        if len(self._sums) == MAX_ROWS:
            raise Invalid(f"by: this makes over {MAX_ROWS:,} rows; group by route or day, or narrow it", "by")
        sums = self._sums[key] = _Sums()
        return sums

    def _row(self, label: _Key, sums: _Sums) -> ReportRow:
        parts = label if isinstance(label, tuple) else (label,)
        key, name = " ".join(rfc3339(part) if isinstance(part, int) else part for part in parts), None
        if self._by == "schedule":
            key, name = key.split(" ", 1)
        counts: dict[str, int] = {outcome: sums.turns.get(outcome, 0) for outcome in OUTCOMES}
        late, duration = _percentiles(sums.lateness), _percentiles(sums.durations)
        return ReportRow(
            key=key, name=name, due=sum(counts.values()), runs=sums.runs, late_ms=late, duration_ms=duration, **counts
        )


def _percentiles(seen: dict[int, int]) -> Percentiles:
    """By nearest rank, so each is a length that was seen."""
    if not seen:
        return Percentiles()
    lengths = sorted(seen)
    ranks = list(accumulate(map(seen.__getitem__, lengths)))
    p50, p95 = (lengths[bisect_left(ranks, ceil(ranks[-1] * percent / 100))] for percent in (50, 95))
    return Percentiles(p50=p50, p95=p95)
