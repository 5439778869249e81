"""The screens that show one table, and the keys that some of them add."""

import asyncio

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer

from meerkat_tui.screens import actions, alerting
from meerkat_tui.screens.drawer import open_drawer
from meerkat_tui.screens.live import LiveScreen, ShowSchedules
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets.header import Header
from meerkat_tui.widgets.table import Row, Table
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.views import MAX_ROWS, View, members_of
from meerkatctl.client import Filters, Incident, Refusal
from meerkatctl.core.values.text import quoted


class TableScreen(LiveScreen):
    AUTO_FOCUS = "DataTable"
    BINDINGS = [Binding("escape", "dismiss", "Back")]

    def __init__(self, state: DashboardState, view: View) -> None:
        super().__init__(state)
        self.view, self.table = view, Table(view.columns, follows_the_top=view.is_newest_first)

    def compose(self) -> ComposeResult:
        yield Header(self.state)
        yield TextLine(Text(self.view.title, "bold"), id="title")
        yield TextLine(id="chart", classes="-empty")
        yield self.table
        yield Footer(compact=True, show_command_palette=False)

    async def slow_reload(self) -> None:
        view = self.view
        try:
            rows, if_empty = await asyncio.to_thread(view.read, self.state), view.if_empty
        except Refusal as refusal:
            rows, if_empty = [], str(refusal)
        self.table.show(rows, if_empty)
        more = f", the {'newest' if view.is_newest_first else 'first'} {len(rows)}" if len(rows) >= MAX_ROWS else ""
        self.show_title(view.title + more)

    def tick(self) -> None:
        self.slow_reloads.poke()  # not all that these tables show is announced by an event

    async def on_data_table_row_selected(self) -> None:
        if row := self.table.current:
            await self.open_row(row)

    async def open_row(self, row: Row) -> None:
        place = row.leads_to
        if isinstance(place, Filters):
            self.post_message(ShowSchedules(place))
        elif place:
            await open_drawer(self, place)


class Routes(TableScreen):
    NEEDS = dict.fromkeys(("hold", "release", "replay_undone", "dismiss_undone", "mute", "unmute"), "operator")
    BINDINGS = [
        Binding("o", "hold", "Hold"),
        Binding("O", "release", "Release"),
        Binding("exclamation_mark", "replay_undone", "Replay", tooltip="Replay its undone"),
        Binding("D", "dismiss_undone", "Dismiss", tooltip="Dismiss its undone *"),
        Binding("m", "mute", "Mute", show=False),
        Binding("M", "unmute", "Unmute", show=False),
    ]

    @work
    async def action_hold(self) -> None:
        if row := self.table.current:
            await actions.hold(self, row.key)

    @work
    async def action_release(self) -> None:
        if row := self.table.current:
            await actions.release(self, row.key)

    @work
    async def action_replay_undone(self) -> None:
        if row := self.table.current:
            await actions.replay_undone(self, Filters(route=row.key))

    @work
    async def action_dismiss_undone(self) -> None:
        if row := self.table.current:
            await actions.dismiss_undone(self, Filters(route=row.key))

    @work
    async def action_mute(self) -> None:
        if row := self.table.current:
            await alerting.mute(self, None, row.key)

    @work
    async def action_unmute(self) -> None:
        await alerting.unmute(self, self.table.current.key if self.table.current else None)


class Incidents(TableScreen):
    NEEDS = dict.fromkeys(("acknowledge", "mute", "unmute"), "operator")
    BINDINGS = [
        Binding("A", "acknowledge", "Acknowledge"),
        Binding("m", "mute", "Mute"),
        Binding("M", "unmute", "Unmute"),
    ]

    async def open_row(self, row: Row) -> None:
        self.app.push_screen(TableScreen(self.state, members_of(row.key)))

    @work
    async def action_acknowledge(self) -> None:
        if incident := await self._current():
            await alerting.acknowledge(self, [incident] if incident.state == "firing" else [])

    @work
    async def action_mute(self) -> None:
        if incident := await self._current():
            await alerting.mute(self, incident.alert, incident.route)

    @work
    async def action_unmute(self) -> None:
        incident = await self._current()
        await alerting.unmute(self, incident.route if incident else None)

    async def _current(self) -> Incident | None:
        row = self.table.current
        return await self.attempt(lambda: self.state.client.incident(row.key)) if row else None


class Replays(TableScreen):
    NEEDS = {"cancel": "operator"}
    BINDINGS = [Binding("c", "cancel", "Cancel the rest *")]

    @work
    async def action_cancel(self) -> None:
        if (row := self.table.current) and await self.confirmed(f"Cancel what is left of {row.key}?", "Cancel"):
            await self.carry_out(lambda: self.state.client.cancel_batch(row.key), f"cancelled {row.key}")


class Trash(TableScreen):
    NEEDS = {"restore": "operator"}
    BINDINGS = [Binding("b", "restore", "Bring it back")]

    @work
    async def action_restore(self) -> None:
        if row := self.table.current:
            await self.carry_out(lambda: self.state.client.restore(row.key), f"restored {quoted(row.cells[0].text)}")
