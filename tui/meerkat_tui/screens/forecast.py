"""The calls to come as a histogram, over a table of the busiest minutes."""

from functools import partial

from rich.text import Text
from textual.binding import Binding

from meerkat_tui.listing import spell_filter
from meerkat_tui.screens.tables import TableScreen
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.table import Row
from meerkat_tui.widgets.tones import toned
from meerkat_tui.widgets.views import MAX_ROWS, View
from meerkatctl.client import Client, Filters, ForecastMinute
from meerkatctl.display import histogram
from meerkatctl.display.columns import Column

_HOUR, _DAY = 3600, 86400
_SPIKES = 20


class Forecast(TableScreen):
    BINDINGS = [Binding("w", "switch_length", "An hour or a day")]

    def __init__(self, state: DashboardState, filters: Filters) -> None:
        self._filters, self._seconds = filters, _HOUR
        self._chart: tuple[list[ForecastMinute], range] = [], range(0)  # one value, since a thread sets it
        super().__init__(state, self._view())

    async def slow_reload(self) -> None:
        await super().slow_reload()
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    async def open_row(self, row: Row) -> None:
        self.app.push_screen(TableScreen(self.state, _due_at(int(row.key), self.state, self._filters)))

    def action_switch_length(self) -> None:
        self._seconds = _DAY if self._seconds == _HOUR else _HOUR
        self.view = self._view()
        self.slow_reloads.hurry()

    def _view(self) -> View:
        length, read = "hour" if self._seconds == _HOUR else "day", partial(self._read, self._seconds)
        title = f"Calls a minute in the next {length}  {spell_filter(self._filters)}"
        return View(title, histogram.SPIKE_COLUMNS, read, "No call is to come.")

    def _read(self, seconds: int, state: DashboardState) -> list[Row]:
        with Client(state.client.context) as patient:  # a million take longer than the dashboard's own client waits
            calls = patient.forecast(self._filters, within=f"{seconds}s")
        self._chart = calls, histogram.minutes_ahead(calls, state.now, seconds)
        return [
            Row(
                str(spike.at),
                [Cell(state.when(spike.at)), Cell(f"{spike.by_route.total():,}", "strong"), Cell(spike.routes)],
                [Cell("Enter lists this minute's schedules.", "quiet")],
            )
            for spike in histogram.spikes(calls, _SPIKES)
        ]

    def _draw(self) -> None:
        width, height = self.size
        clock = partial(self.state.time, form="%H:%M")
        lines = histogram.lines(*self._chart, width - 2, max((height - 10) // 2, 2), clock)
        chart = (Cell(line, "busy" if number else "quiet") for number, line in enumerate(lines))
        self.show_text("chart", toned(self.app, *chart, between="\n") if lines else Text())


def _due_at(minute: int, state: DashboardState, filters: Filters) -> View:
    def read(state: DashboardState) -> list[Row]:
        return [
            Row(view.id, [Cell(view.name, "strong"), Cell(view.destination), cells.rule(view, state)], (), view.id)
            for view in state.client.schedules_due(minute, filters, limit=MAX_ROWS)
        ]

    columns = Column("NAME", is_name=True), Column("ROUTE", 2), Column("RULE", 1)
    return View(f"Due at {state.when(minute)}", columns, read, "That minute has passed.")
