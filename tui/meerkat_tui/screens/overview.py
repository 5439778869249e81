"""The first screen: the schedules, and what can be done to them."""

import asyncio
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer

from meerkat_tui.listing import ORDERS, End, Query, Window, load_window, parse_filter, spell_filter, stay_on_the_fold
from meerkat_tui.screens import actions, alerting
from meerkat_tui.screens.activity import Activity
from meerkat_tui.screens.dialogs import Form
from meerkat_tui.screens.drawer import Drawer
from meerkat_tui.screens.live import LiveScreen
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.header import Header
from meerkat_tui.widgets.schedule_list import WIDE, ScheduleList
from meerkat_tui.widgets.summary import Summary
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.tones import fitted, toned
from meerkatctl.client import Filters, ScheduleView
from meerkatctl.core.values.text import quoted
from meerkatctl.display import wording

_MAX_MARKS = 1000
_FILTER_HINT = "name text   station=42   station=~^st-   route:x   tenant:y   state:failing,overdue"
_NO_SCHEDULES = """No schedules yet. Services create them; to try one from a shell:

meerkatctl route add orders --upstream http://127.0.0.1:8000
meerkatctl schedule create close --route orders --path /close --every 1h"""


class Overview(LiveScreen):
    NEEDS = {
        **dict.fromkeys(("pause", "resume", "run", "cancel", "delete", "restore", "hold", "release"), "operator"),
        **dict.fromkeys(("replay_undone", "dismiss_undone", "acknowledge", "mute", "unmute"), "operator"),
        "retention": "root",
    }
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open its runs"),
        Binding("slash", "filter", "Filter"),
        Binding("f", "same_route", "Route", tooltip="Show only this route"),
        Binding("space", "mark", "Mark", show=False),
        Binding("a", "mark_all", "All", tooltip="Mark all"),
        Binding("p", "pause", "Pause"),
        Binding("u", "resume(False)", "Resume"),
        Binding("U", "resume(True)", "Resume, skipping missed", show=False),
        Binding("r", "run", "Run now", show=False),
        Binding("c", "cancel", "Cancel the run *", show=False),
        Binding("d", "delete", "Delete", show=False),
        Binding("b", "restore", "Bring back the deleted", show=False),
        Binding("o", "hold", "Hold the route", show=False),
        Binding("O", "release", "Release the route", show=False),
        Binding("exclamation_mark", "replay_undone", "Replay all undone", show=False),
        Binding("R", "replay", "Replay the marked, or open", show=False),
        Binding("D", "dismiss_undone", "Dismiss undone *", show=False),
        Binding("A", "acknowledge", "Acknowledge the incident", show=False),
        Binding("m", "mute", "Mute the route's alerts", show=False),
        Binding("M", "unmute", "Unmute", show=False),
        Binding("escape", "clear", "Clear marks, then filter", show=False),
        Binding("s", "sort", "Next order", show=False),
        Binding("h", "hide", "Hide finished dates", show=False),
        Binding("H", "retention", "Set the retention *", show=False),
        Binding("v", "activity", "Activity view", show=False),
        Binding("home,g", "jump('top')", "Top", show=False),
        Binding("end,G", "jump('bottom')", "Bottom", show=False),
    ]

    def __init__(self, state: DashboardState, filters: Filters) -> None:
        super().__init__(state)
        self.wanted = Query(filters)
        self.marks: dict[str, ScheduleView] = {}
        self.schedules = ScheduleList(state, self.marks)
        self.summary = Summary(state)
        self._deleted: list[ScheduleView] = []
        self._shown: Query | None = None
        self._jump: End | None = "top"
        self._retention_days = 0

    def compose(self) -> ComposeResult:
        yield Header(self.state)
        yield self.summary
        yield TextLine(id="empty", classes="-empty")
        yield self.schedules
        yield TextLine(id="preview", classes="detail -empty")
        yield TextLine(id="settings")
        yield Footer(compact=True, show_command_palette=False)

    async def reload(self) -> None:
        client, schedules, query = self.state.client, self.schedules, self.wanted
        rows, cursor = schedules.window.rows, schedules.window.cursor
        anchors = self._jump or [view.id for view in rows[cursor : cursor + 3] + rows[:cursor][-1:]] or "top"
        schedules.has_moved, under_cursor = False, schedules.current
        window = await asyncio.to_thread(load_window, client, query, anchors, 2 * schedules.page)
        if under_cursor and under_cursor.alike and query is self._shown and not self._jump:
            route, size = under_cursor.destination, 2 * schedules.page
            window = await asyncio.to_thread(stay_on_the_fold, client, query, window, route, size)
        if query.hide_finished_dates:
            self._retention_days = await asyncio.to_thread(client.retention_days)
        if query is not self.wanted or self._jump not in (None, anchors):
            return  # something else has been asked for meanwhile, and another reload is due
        self._jump = None
        if schedules.has_moved and (current := schedules.current):
            if current.id not in (ids := [view.id for view in window.rows]):
                self.state.feed.poke()
                return
            window.cursor = ids.index(current.id)
        if window.anchor_is_gone and under_cursor and all(under_cursor.id != view.id for view in self._deleted):
            self.tell(f"{quoted(under_cursor.name)} has been deleted")
        self._update_marks(window.rows)
        window.carry_over(schedules.window if query is self._shown else Window())
        if query is not self._shown:
            self.slow_reloads.hurry()
        self._shown = query
        schedules.show(window)
        self._draw_around_the_list()

    async def slow_reload(self) -> None:
        if self._shown is None:  # the summary offers keys that act on a row
            return
        client, status = self.state.client, self.state.status
        self.summary.failures = await asyncio.to_thread(client.failures) if not status or status.failing else ()
        self._draw_around_the_list()
        query, view = self._shown, self.schedules.current
        if view and not self.schedules.window.is_whole:
            position = await asyncio.to_thread(query.position, client, view.id)
            if query is self._shown:
                self.schedules.window.locate(view.id, position)
                self._draw_around_the_list()

    def show_only(self, filters: Filters) -> None:
        self._ask_for(replace(self.wanted, filters=filters), "top")

    def tick(self) -> None:
        self.schedules.tick()

    def on_schedule_list_moved(self) -> None:
        self._draw_around_the_list()

    def on_schedule_list_near_the_edge(self) -> None:
        self.state.feed.poke()

    def on_schedule_list_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        view = self.schedules.current
        if view and view.alike:
            state = "failing" if view.failing_since else "silent"
            self.show_only(replace(self.wanted.filters, route=view.destination, state=state))
        elif view:
            self.app.clear_notifications()  # they would cover the run's answer
            self.app.push_screen(Drawer(self.state, view))

    def action_activity(self) -> None:
        self.app.push_screen(Activity(self.state, self.wanted.filters))

    def action_jump(self, end: End) -> None:
        self._ask_for(self.wanted, end)

    @work
    async def action_filter(self) -> None:
        form = Form("Filter", {"All must hold": spell_filter(self.wanted.filters)}, parse_filter, _FILTER_HINT)
        if filters := await self.app.push_screen_wait(form):
            self.show_only(filters)

    def action_same_route(self) -> None:
        if view := self.schedules.current:
            self._ask_for(replace(self.wanted, filters=Filters(route=view.destination)))

    def action_sort(self) -> None:
        orders = [*ORDERS, *ORDERS]
        self._ask_for(replace(self.wanted, sort=orders[orders.index(self.wanted.sort) + 1]), "top")

    def action_hide(self) -> None:
        self._ask_for(replace(self.wanted, hide_finished_dates=not self.wanted.hide_finished_dates))

    def action_clear(self) -> None:
        if self.marks:
            self._mark([])
        else:
            self._ask_for(replace(self.wanted, filters=Filters()))

    def action_mark(self) -> None:
        if (view := self.schedules.current) and not self._is_on_a_fold():
            others = [each for each in self.marks.values() if each.id != view.id]
            self._mark(others if view.id in self.marks else [*others, view])
            self.schedules.action_move(1)

    async def action_mark_all(self) -> None:
        matches = await self.attempt(lambda: self.wanted.unfolded(self.state.client, _MAX_MARKS + 1)) or []
        if len(matches) > _MAX_MARKS:
            self.tell(f"more than {_MAX_MARKS:,} match; narrow the filter, or use the command line", is_error=True)
        else:
            self._mark(matches)

    @work
    async def action_pause(self) -> None:
        chosen = self._chosen()
        # Those that were paused before keep their own note, and are not resumed with these.
        chosen = [view for view in chosen if not view.paused] or chosen
        if chosen and (answer := await actions.ask_note_and_end(self, f"Pause {wording.naming(chosen)}", "resumed")):
            self._mark(chosen if self.marks else [])
            pause = partial(self.state.client.pause, note=answer[0], until=answer[1])
            self._update_marks(await actions.act_on_each(self, chosen, "paused {}", pause))

    @work
    async def action_resume(self, skip_missed: bool) -> None:
        self._update_marks(await actions.resume(self, self._chosen(), skip_missed))

    @work
    async def action_run(self) -> None:
        chosen = await self._confirmed("Run {} now?", "Run") if len(self.marks) > 1 else self._chosen()
        await actions.act_on_each(self, chosen, "started {}", self.state.client.run)

    @work
    async def action_cancel(self) -> None:
        chosen = await self._confirmed("Cancel the run of {}?", "Cancel")
        await actions.act_on_each(self, chosen, "cancelled the run of {}", self.state.client.cancel)

    @work
    async def action_delete(self) -> None:
        if chosen := await self._confirmed("Delete {}?", "Delete"):
            self._deleted = chosen
            self._deleted = await actions.act_on_each(self, chosen, "deleted {}; b undoes it", self.state.client.delete)
            self._mark([])

    @work
    async def action_restore(self) -> None:
        deleted, self._deleted = self._deleted, []
        if not deleted:
            self.tell("there is no delete to undo here; see :trash")
        await actions.act_on_each(self, deleted, "restored {}", self.state.client.restore)

    @work
    async def action_retention(self) -> None:
        await actions.set_retention(self)

    @work
    async def action_hold(self) -> None:
        if self._route:
            await actions.hold(self, self._route)

    @work
    async def action_release(self) -> None:
        await actions.release(self, self._route)

    @work
    async def action_replay_undone(self) -> None:
        await actions.replay_undone(self, self.wanted.filters)

    @work
    async def action_dismiss_undone(self) -> None:
        if self.marks:
            await actions.dismiss_undone_of(self, self._chosen())
        else:
            await actions.dismiss_undone(self, self.wanted.filters)

    @work
    async def action_acknowledge(self) -> None:
        await alerting.acknowledge(self, self.state.to_acknowledge(self._destination))

    @work
    async def action_mute(self) -> None:
        if self._destination:
            await alerting.mute(self, None, self._destination)

    @work
    async def action_unmute(self) -> None:
        await alerting.unmute(self, self._destination)

    @work
    async def action_replay(self) -> None:
        if self.marks:
            await actions.replay_undone_of(self, self._chosen())
        else:
            self.action_open()

    @property
    def _route(self) -> str | None:
        view = self.schedules.current
        return view.route_id if view and view.route_id else None

    @property
    def _destination(self) -> str | None:
        return self.schedules.current.destination if self.schedules.current else None

    def _is_on_a_fold(self) -> bool:
        """If it is, this says why the key does nothing."""
        if alike := self.schedules.current and self.schedules.current.alike:
            self.tell(f"this row stands for {alike:,} schedules; Enter lists them, and then a marks all")
        return bool(alike)

    def _chosen(self) -> list[ScheduleView]:
        if self._jump and not self.marks:  # the row under the cursor is about to be another
            self.tell("the list is still loading, so nothing was done; press the key again", is_error=True)
            return []
        if self.marks or self._is_on_a_fold():
            return list(self.marks.values())
        return list(filter(None, [self.schedules.current]))

    async def _confirmed(self, question: str, verb: str) -> list[ScheduleView]:
        chosen = self._chosen()
        return chosen if chosen and await self.confirmed(question.format(wording.naming(chosen)), verb) else []

    def _update_marks(self, views: list[ScheduleView]) -> None:
        self.marks.update({view.id: view for view in views if view.id in self.marks})

    def _mark(self, views: list[ScheduleView]) -> None:
        before = set(self.marks)
        self.marks.clear()
        self.marks.update({view.id: view for view in views})
        self.schedules.redraw(before ^ set(self.marks))
        self._draw_around_the_list()

    def _ask_for(self, query: Query, jump: End | None = None) -> None:
        if query.filters != self.wanted.filters:
            self._mark([])  # or a key would act on rows that are out of sight
        self.wanted, self._jump = query, jump
        self.state.feed.hurry()

    def _draw_around_the_list(self) -> None:
        self.summary.draw(self._route)
        view, width = self.schedules.current, self.size.width - 2
        lines = cells.preview(view, self.state) if view and not view.alike and self.size.width >= WIDE else []
        preview = (fitted(toned(self.app, *line, between="  ·  "), width) for line in lines)
        self.show_text("preview", Text("\n").join(preview))
        self._show_settings()

    def _show_settings(self) -> None:
        text, hidden = spell_filter(self.wanted.filters), self.wanted.hide_finished_dates
        hiding = f"h: finished dates hidden (H: kept {self._retention_days}d)" if hidden else "h: hide finished"
        settings = [
            Cell(self.schedules.window.position),
            Cell(f"* {len(self.marks):,} marked" if self.marks else "", "strong"),
            Cell(f"filter: {text}" if text else "", "busy"),
            Cell(f"s: {ORDERS[self.wanted.sort]}", "quiet"),
            Cell(hiding, "quiet"),
            Cell("v: activity", "quiet"),
        ]
        self.show_text("settings", toned(self.app, *(each for each in settings if each.text), between="  ·  "))
        if text:
            empty = "Nothing matches. Esc clears the filter."
        else:
            empty = "Nothing is left. h shows finished dates." if hidden else _NO_SCHEDULES
        self.show_text("empty", Text("" if self.schedules.window.rows else empty))
