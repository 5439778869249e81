"""What became of the last day's or week's turns: a strip for each route, hour by hour."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import ceil

from textual import work
from textual.binding import Binding

from meerkat_tui.feed import Pacer
from meerkat_tui.listing import spell_filter
from meerkat_tui.screens import actions
from meerkat_tui.screens.actions import Due
from meerkat_tui.screens.tables import TableScreen
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.table import Row
from meerkat_tui.widgets.views import MAX_ROWS, View
from meerkatctl.client import Client, Filters, Refusal, ReportRow, TurnReport
from meerkatctl.core.explaining.report import ROUTE_AND_HOUR
from meerkatctl.core.schedules.record import OUTCOMES
from meerkatctl.core.values import moments
from meerkatctl.display import report
from meerkatctl.display.columns import GAP, Column

_HOUR, _DAY, _WEEK = 3600, 24, 7 * 24  # seconds, and hours
_COUNTED = {"done": "plain", "undone": "bad", "owed": "held"}  # with their tones
_COLUMNS = (Column("ROUTE", is_name=True), *(Column(name.upper()) for name in _COUNTED))
_LEGEND = Cell("✓ done  ✗ undone  x under a tenth undone  ? unknown  ○ owed  ▶ open  - other", "quiet")
_LONGEST_NAME = 16


class Report(TableScreen):
    BINDINGS = [
        Binding("left,h", "move(1)", "Earlier", priority=True),
        Binding("right,l", "move(-1)", "Later", priority=True),
        Binding("w", "switch_length", "A day or a week"),
    ]

    def __init__(self, state: DashboardState, filters: Filters) -> None:
        super().__init__(state, View("Turns", _COLUMNS, lambda _: [], "Reading…"))
        self.slow_reloads = Pacer(lambda took: max(2, 10 * took))  # it reads every turn of its window
        self._filters, self._hours = replace(filters, state=None), _DAY  # last night's turns, however they stand now
        self._by_route: dict[str, dict[int, ReportRow]] = {}
        self._end, self._remark, self._if_empty = _end_of_the_hour(state.now), "", "Reading…"
        self._spans: list[range] = []  # the hours of each sign, by their first seconds
        self._back = 0  # how many signs before the last the chosen one is

    async def slow_reload(self) -> None:
        end, hours = _end_of_the_hour(self.state.now), self._hours
        try:
            found = await asyncio.to_thread(_read, self.state, self._filters, end - hours * _HOUR, None, ROUTE_AND_HOUR)
            self._if_empty = "No turn was due."
        except Refusal as refusal:
            found, self._if_empty = TurnReport(rows=[]), str(refusal)
        if hours == self._hours:
            self._by_route, self._end = defaultdict(dict), end
            for row in found.rows:
                route, hour = row.key.rsplit(" ", 1)
                self._by_route[route][moments.parse(hour) // 1000] = row
            self._remark = f", whole only since {self.state.when(found.kept_since)}" if found.kept_since else ""
            self._draw()

    def on_resize(self) -> None:
        self._draw()

    async def open_row(self, row: Row) -> None:
        due = self._due(self._spans[-1 - self._back])
        self.app.push_screen(Hour(self.state, replace(self._filters, route=row.key), due))

    def action_move(self, signs: int) -> None:
        self._back = max(self._back + signs, 0)
        self._draw()

    def action_switch_length(self) -> None:
        self._hours, self._back = _WEEK if self._hours == _DAY else _DAY, 0
        self._by_route, self._if_empty = {}, "Reading…"
        self._draw()
        self.slow_reloads.hurry()

    @property
    def _counted(self) -> Sequence[str]:
        return list(_COUNTED) if self._hours == _DAY else ["undone"]  # a week needs the room

    def _draw(self) -> None:
        totals = {route: report.total(list(hours.values())) for route, hours in self._by_route.items()}
        routes = sorted(totals, key=lambda it: (-totals[it].undone - totals[it].unknown, -totals[it].owed, it))
        width = self._divide(totals)
        self.table.columns = (_COLUMNS[0], *(Column(name.upper()) for name in self._counted), Column(self._axis(width)))
        self.table.show([self._row(route, totals[route], width) for route in routes[:MAX_ROWS]], self._if_empty)
        each = len(self._spans[0])
        title = f"Turns of the last {'day' if self._hours == _DAY else 'week'}{self._remark}, "
        title += "hour by hour" if each == 1 else f"{each} hours to a sign"
        title += f", on the first {MAX_ROWS} routes" if routes[MAX_ROWS:] else ""
        self.show_title(f"{title}  {spell_filter(self._filters)}")

    def _divide(self, totals: dict[str, ReportRow]) -> int:
        """Divides the hours among as many signs as fit, and returns the width of each."""
        everything = report.total(list(totals.values()))
        taken = [min(max(map(len, ["ROUTE", *totals])), _LONGEST_NAME)]
        taken += (max(len(name), len(f"{getattr(everything, name):,}")) for name in self._counted)
        room = max(self.app.size.width - 4 - sum(each + GAP for each in taken), _DAY)
        hours, each = range(self._end - self._hours * _HOUR, self._end, _HOUR), ceil(self._hours / room)
        while self._hours % each:
            each += 1
        self._spans = [hours[first : first + each] for first in range(0, len(hours), each)]
        self._back = min(self._back, len(self._spans) - 1)
        return min(room // len(self._spans), 4)

    def _axis(self, width: int) -> str:
        """The times of the signs, and a mark over the chosen one."""
        form = "%H:%M" if self._hours == _DAY else "%a"
        if self._hours == _WEEK:  # a day's name stands where it begins
            days = [self.state.time(span[0], form) for span in self._spans]
            ticks = [place for place in range(1, len(days)) if days[place] != days[place - 1]]
        else:
            ticks = list(range(0, len(self._spans), 6 if width == 1 else 3))
        axis, chosen = " " * (len(self._spans) * width), (len(self._spans) - 1 - self._back) * width
        for place in ticks:
            label, at = self.state.time(self._spans[place][0], form), place * width
            if at + len(label) <= len(axis) and not at <= chosen < at + len(label):
                axis = axis[:at] + label + axis[at + len(label) :]
        return f"{axis[:chosen]}▼{axis[chosen + 1 :]}"

    def _row(self, route: str, total: ReportRow, width: int) -> Row:
        hours = self._by_route[route]
        sums = [report.total([hours[hour] for hour in span if hour in hours]) for span in self._spans]
        strip = [Cell(sign.text.ljust(width), sign.tone) for sign in map(_sign, sums)]
        chosen = f"{route}, {self._due(self._spans[-1 - self._back]).text}: {_outcomes(sums[-1 - self._back])}"
        detail = [Cell(chosen, "strong"), Cell(f"In all: {_outcomes(total)}. Enter lists the chosen turns."), _LEGEND]
        return Row(route, [Cell(route, "strong"), *_counts(total, self._counted)], detail, strip=strip)

    def _due(self, span: range) -> Due:
        since, end = span[0], span[-1] + _HOUR
        return Due(since, end - 1, f"{self.state.when(since)} to {self.state.time(end, '%H:%M')}")


class Hour(TableScreen):
    """The turns behind one sign, by schedule."""

    NEEDS = dict.fromkeys(("replay_undone", "dismiss_undone"), "operator")
    BINDINGS = [
        Binding("exclamation_mark", "replay_undone", "Replay these undone"),
        Binding("D", "dismiss_undone", "Dismiss them *"),
    ]

    def __init__(self, state: DashboardState, filters: Filters, due: Due) -> None:
        self._filters, self._due = filters, due
        columns = Column("NAME", is_name=True), *_COLUMNS[1:], Column("OTHERS", 1)
        title = f"Turns due {due.text}  {spell_filter(filters)}"
        super().__init__(state, View(title, columns, self._rows, "No turn was due."))

    @work
    async def action_replay_undone(self) -> None:
        await actions.replay_undone(self, self._filters, self._due)

    @work
    async def action_dismiss_undone(self) -> None:
        await actions.dismiss_undone(self, self._filters, self._due)

    def _rows(self, state: DashboardState) -> list[Row]:
        rows = _read(state, self._filters, self._due.since, self._due.until, "schedule").rows
        rows.sort(key=lambda row: (-row.undone - row.unknown, -row.owed))
        others = [name for name in OUTCOMES if name not in _COUNTED]
        detail = [Cell(f"In all: {_outcomes(report.total(rows))}. Enter opens the schedule's runs.")]
        return [
            Row(
                it.key,
                [Cell(it.name or "", "strong"), *_counts(it, _COUNTED), Cell(_listed(it, others))],
                detail,
                it.key,
            )
            for it in rows[:MAX_ROWS]
        ]


def _end_of_the_hour(now: int) -> int:
    return (now // _HOUR + 1) * _HOUR


def _read(state: DashboardState, filters: Filters, since: int, until: int | None, by: str) -> TurnReport:
    with Client(state.client.context) as patient:  # a million take longer than the dashboard's own client waits
        return patient.turn_report(filters, since=since, until=until, by=by)


def _sign(row: ReportRow) -> Cell:
    """The worst that became of any of these turns."""
    signs = (
        (row.undone, Cell("✗" if 10 * row.undone >= row.due else "x", "bad")),
        (row.unknown, Cell("?", "bad")),
        (row.owed, Cell("○", "held")),
        (row.open, Cell("▶", "busy")),
        (row.due - row.done, Cell("-", "held")),
        (row.done, Cell("✓", "good")),
    )
    return next((sign for count, sign in signs if count), Cell("·", "quiet"))


def _counts(row: ReportRow, outcomes: Iterable[str]) -> list[Cell]:
    return [cells.count(getattr(row, name), _COUNTED[name]) for name in outcomes]


def _outcomes(row: ReportRow) -> str:
    return _listed(row, OUTCOMES) or "no turn was due"


def _listed(row: ReportRow, outcomes: Sequence[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name in outcomes if (count := getattr(row, name)))
