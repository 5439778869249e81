"""A forecast as lines of text: a row of bars for each route, on one scale."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

from meerkatctl.core.values.text import printable
from meerkatctl.core.wire import ForecastMinute
from meerkatctl.display.columns import Column

SPIKE_COLUMNS = (Column("BUSIEST"), Column("CALLS"), Column("BY ROUTE", 1))
_BARS = " ▁▂▃▄▅▆▇█"
_TICK = 12  # cells between the times on the axis, at least


class Spike(NamedTuple):
    at: int
    by_route: Counter[str]

    @property
    def routes(self) -> str:
        return ", ".join(f"{route} {calls:,}" for route, calls in self.by_route.most_common())


def spikes(forecast: Sequence[ForecastMinute], count: int) -> list[Spike]:
    """Returns the `count` busiest minutes, busiest first."""
    minutes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for each in forecast:
        minutes[each.at][each.route] += each.calls
    found = [Spike(at, by_route) for at, by_route in minutes.items()]
    return sorted(found, key=lambda spike: (-spike.by_route.total(), spike.at))[:count]


def minutes_ahead(forecast: Sequence[ForecastMinute], now: int, seconds: int) -> range:
    """The start of each minute to draw, in epoch seconds. If this machine's clock is off, the forecast's decides."""
    if forecast:
        now = min(forecast[0].at, max(now, forecast[-1].at - seconds))
    start = now - now % 60
    return range(start, start + seconds + 1, 60)


def lines(
    forecast: Sequence[ForecastMinute], minutes: range, width: int, max_routes: int, clock: Callable[[int], str]
) -> list[str]:
    """Draws the histogram. A bar for several minutes shows the busiest, so that no spike is averaged away."""
    rows = _rows(forecast, max_routes)
    if not rows:
        return []
    peaks = {label: f"{max(calls.values()):,}" for label, calls in rows.items()}
    label_width, peak_width = max(map(len, rows)), max(len("PEAK"), *map(len, peaks.values()))
    room = max(_TICK, width - label_width - peak_width - 4)
    count, cells = min(len(minutes), room), max(1, room // len(minutes))
    spans = [minutes[bar * len(minutes) // count : (bar + 1) * len(minutes) // count] for bar in range(count)]
    top = max(max(calls.values()) for calls in rows.values())

    def bars(calls: Counter[int]) -> str:
        return "".join(_BARS[ceil(8 * max(calls[at] for at in span) / top)] * cells for span in spans)

    every = ceil(_TICK / cells)
    axis = "".join(f"{clock(span[0]):{every * cells}}" for span in spans[: len(spans) - ceil(5 / cells) + 1 : every])
    drawn = [f"{label:{label_width}}  {peaks[label]:>{peak_width}}  {bars(calls)}" for label, calls in rows.items()]
    return [line.rstrip() for line in (f"{'':{label_width}}  {'PEAK':>{peak_width}}  {axis}", *drawn)]


def _rows(forecast: Sequence[ForecastMinute], max_routes: int) -> dict[str, Counter[int]]:
    """Calls by minute: of all the routes, of the busiest ones, and of the rest together."""
    totals: Counter[str] = Counter()
    for each in forecast:
        totals[each.route] += each.calls
    named = [route for route, _ in totals.most_common(max_routes - (len(totals) > max_routes))]
    everything, rest = "all routes", f"{len(totals) - len(named)} others"
    rows: dict[str, Counter[int]] = {label: Counter() for label in (everything, *named, rest)}
    for each in forecast:
        rows[each.route if each.route in named else rest][each.at] += each.calls
        if len(totals) > 1:
            rows[everything][each.at] += each.calls
    return {printable(label): calls for label, calls in rows.items() if calls}
