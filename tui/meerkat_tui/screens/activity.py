"""Runs as they end, across schedules."""

import asyncio
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer

from meerkat_tui.listing import spell_filter
from meerkat_tui.screens.drawer import open_drawer
from meerkat_tui.screens.live import LiveScreen
from meerkat_tui.screens.output import show_output
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets.header import Header
from meerkat_tui.widgets.runs import Runs
from meerkat_tui.widgets.text_line import TextLine
from meerkatctl.client import Filters
from meerkatctl.client.following import latest_runs
from meerkatctl.core.schedules.state import TROUBLE


class Activity(LiveScreen):
    NEEDS = {"output": "operator"}
    BINDINGS = [
        Binding("escape,v", "dismiss", "Back"),
        Binding("x", "only_trouble", "Only trouble"),
        Binding("l", "output", "Output", show=False),
    ]

    def __init__(self, state: DashboardState, filters: Filters) -> None:
        super().__init__(state)
        self._filters = Filters(meta=filters.meta, route=filters.route, tenant=filters.tenant)
        self.runs = Runs(state, of_one_schedule=False)

    def compose(self) -> ComposeResult:
        yield Header(self.state)
        yield TextLine(id="title")
        yield self.runs
        yield Footer(compact=True, show_command_palette=False)

    async def reload(self) -> None:
        is_held = self.runs.grid.cursor_row > 0  # a row cannot be read while thousands push it off the screen
        if not is_held:
            runs = await asyncio.to_thread(latest_runs, self.state.client, None, self._filters, self.size.height)
            self.runs.show_runs(runs)
        title = "Activity" + (", held until the cursor is back at the top" if is_held else "")
        self.show_title(f"{title}  {spell_filter(self._filters)}")

    def action_only_trouble(self) -> None:
        self._filters = replace(self._filters, state=None if self._filters.state else ",".join(TROUBLE))
        self.runs.grid.move_cursor(row=0)
        self.state.feed.poke()

    async def action_output(self) -> None:
        await show_output(self, self.runs.current_run)

    def on_data_table_row_highlighted(self) -> None:
        self.state.feed.poke()

    async def on_data_table_row_selected(self) -> None:
        if row := self.runs.current_run:
            await open_drawer(self, row.schedule_id)
