"""Sums up what became of turns, by schedule, route, organisation, metadata, hour or day."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from meerkatctl.core.errors import in_field
from meerkatctl.core.schedules.filters import META
from meerkatctl.core.schedules.metadata import check_metadata_key
from meerkatctl.core.schedules.record import OUTCOMES, Turns
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.values.durations import DAY, HOUR
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.core.values.text import check_choice
from meerkatctl.core.wire import Percentiles, ReportRow

MAX_ROWS = 100_000
_FEW_LENGTHS = 2000
ROUTE_AND_HOUR = "route,hour"
PERIODS = {"hour": HOUR, "day": DAY, ROUTE_AND_HOUR: HOUR}
GROUPINGS = ("schedule", "route", "tenant", f"{META}KEY", *PERIODS)


def check_grouping(by: str) -> str:
    if by.startswith(META):
        return META + check_metadata_key(by.removeprefix(META))
    return check_choice(by, GROUPINGS)


_Key = str | int | tuple[str, int]  # a label, the start of a period, or both


class _Lengths:
    """Holds the first few lengths in an array, and counts how often each later one is seen, to save memory."""

    __slots__ = ("_first", "_seen")

    def __init__(self) -> None:
        self._first, self._seen = array("q"), Counter[int]()

    def add(self, lengths: Sequence[int]) -> None:
        if len(self._first) + len(lengths) <= _FEW_LENGTHS:
            self._first.extend(lengths)
        else:
            self._seen.update(lengths)

    def percentiles(self) -> Percentiles:
        """By nearest rank, so each is a length that was seen."""
        if self._seen:
            seen = self._seen + Counter(self._first)
            lengths = sorted(seen)
            ranks: Sequence[int] = list(accumulate(map(seen.__getitem__, lengths)))
        elif lengths := sorted(self._first):
            ranks = range(1, len(lengths) + 1)
        else:
            return Percentiles()
        p50, p95 = (lengths[bisect_left(ranks, ceil(ranks[-1] * percent / 100))] for percent in (50, 95))
        return Percentiles(p50=p50, p95=p95)


class _Sums:
    __slots__ = ("durations", "lateness", "runs", "turns")

    def __init__(self) -> None:
        self.runs = 0
        self.turns: dict[str | None, int] = {}  # by outcome
        self.lateness, self.durations = _Lengths(), _Lengths()


class Alike(NamedTuple):
    """Turns of one label, period and outcome. Without an outcome they are in hand, so only their runs count."""

    label: str
    outcome: str | None
    due_at: int  # of any of them
    turns: int
    runs: int = 0
    lateness: Sequence[int] = ()
    durations: Sequence[int] = ()


class Tally:
    """A label is what a schedule is grouped by: its destination, say, or its id and its name with a space between."""

    def __init__(self, by: str, since: int, until: int) -> None:
        self._by, self._period, self._since, self._until = by, PERIODS.get(by), since, until
        self._sums: dict[_Key, _Sums] = {}

    def add_alike(self, alike: Alike) -> None:
        """Counts turns that are known to lie in the window."""
        key: _Key = alike.label
        if self._period:
            start = alike.due_at - alike.due_at % self._period
            key = (alike.label, start) if alike.label else start
        sums = self._sums.get(key) or self._new_sums(key)
        sums.turns[alike.outcome] = sums.turns.get(alike.outcome, 0) + alike.turns
        sums.runs += alike.runs
        sums.lateness.add(alike.lateness)
        sums.durations.add(alike.durations)

    def add(self, label: str, turns: Turns) -> None:
        """Counts those of them that lie in the window, each at its own due moment."""
        if (part := turns.within(self._since, self._until)) is None:
            return
        period, first = self._period, part.first_due_at
        for each in part.cut_before(range(first - first % period, part.due_at + 1, period)) if period else [part]:
            self.add_alike(Alike(label, each.outcome, each.due_at, each.count))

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
            raise in_field("by", f"this makes over {MAX_ROWS:,} rows; group by route or day, or narrow it")
        sums = self._sums[key] = _Sums()
        return sums

    def _row(self, label: _Key, sums: _Sums) -> ReportRow:
        parts = label if isinstance(label, tuple) else (label,)
        key, name = " ".join(rfc3339(part) if isinstance(part, int) else part for part in parts), None
        if self._by == "schedule":
            key, name = key.split(" ", 1)
        counts: dict[str, int] = {outcome: sums.turns.get(outcome, 0) for outcome in OUTCOMES}
        late, duration = sums.lateness.percentiles(), sums.durations.percentiles()
        return ReportRow(
            key=key, name=name, due=sum(counts.values()), runs=sums.runs, late_ms=late, duration_ms=duration, **counts
        )
