"""The first screen: the schedules, and what can be done to them."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer

from meerkat_tui.listing import ORDERS, End, Query, load_window, parse_filter, spell_filter
from meerkat_tui.screens.activity import Activity
from meerkat_tui.screens.dialogs import Confirm, Form
from meerkat_tui.screens.drawer import Drawer
from meerkat_tui.screens.live import LiveScreen
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.header import Header
from meerkat_tui.widgets.schedule_list import ScheduleList
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.tones import toned
from meerkatctl.client import Filters, Refusal, ScheduleView, Unreachable
from meerkatctl.core.retention import read_days
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import counted, quoted
from meerkatctl.display import wording

_MAX_MARKS = 1000
_NEEDS = dict.fromkeys(("pause", "resume", "run", "cancel", "delete"), "operator") | {"retention": "root"}
_FILTER_HINT = "name text   station=42   station=~^st-   route:x   tenant:y   state:failing"
_NO_SCHEDULES = """No schedules yet. Services create them; to try one from a shell:

meerkatctl route add orders --upstream http://127.0.0.1:8000
meerkatctl schedule create close --route orders --path /close --every 1h"""


class Overview(LiveScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,R", "open", "Open", tooltip="Open its runs, to replay"),
        Binding("slash", "filter", "Filter"),
        Binding("f", "same_route", "Route", tooltip="Show only this route"),
        Binding("space", "mark", "Mark", show=False),
        Binding("a", "mark_all", "Mark all"),
        Binding("p", "pause", "Pause"),
        Binding("u", "resume(False)", "Resume"),
        Binding("U", "resume(True)", "Resume, skipping missed", show=False),
        Binding("r", "run", "Run now", show=False),
        Binding("c", "cancel", "Cancel the run !", show=False),
        Binding("d", "delete", "Delete !", show=False),
        Binding("escape", "clear", "Clear marks, then filter", show=False),
        Binding("s", "sort", "Next order", show=False),
        Binding("h", "hide", "Hide finished dates", show=False),
        Binding("H", "retention", "Set the retention !", show=False),
        Binding("v", "activity", "Activity view", show=False),
        Binding("home,g", "jump('top')", "Top", show=False),
        Binding("end,G", "jump('bottom')", "Bottom", show=False),
    ]

    def __init__(self, state: DashboardState, filters: Filters) -> None:
        super().__init__(state)
        self.wanted = Query(filters)
        self.marks: dict[str, ScheduleView] = {}
        self.schedules = ScheduleList(state, self.marks)
        self._jump: End | None = "top"
        self._retention_days = 0

    def compose(self) -> ComposeResult:
        yield Header(self.state)
        yield self.schedules
        yield TextLine(id="empty", classes="-empty")
        yield TextLine(id="settings")
        yield Footer(compact=True, show_command_palette=False)

    async def reload(self) -> None:
        client, schedules, query = self.state.client, self.schedules, self.wanted
        rows, cursor = schedules.window.rows, schedules.window.cursor
        anchors = self._jump or [view.id for view in rows[cursor : cursor + 3] + rows[:cursor][-1:]] or "top"
        schedules.has_moved, under_cursor = False, schedules.current
        window = await asyncio.to_thread(load_window, client, query, anchors, 2 * schedules.page)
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
        if window.anchor_is_gone and under_cursor:
            self.tell(f"{quoted(under_cursor.name)} has been deleted")
        self.marks.update({view.id: view for view in window.rows if view.id in self.marks})
        schedules.show(window)
        self._describe()

    def tick(self) -> None:
        self.schedules.tick()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return True if action not in _NEEDS or self.state.may(_NEEDS[action]) else None

    def on_schedule_list_moved(self) -> None:
        self.state.feed.poke()

    def on_schedule_list_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if view := self.schedules.current:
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
            self._ask_for(replace(self.wanted, filters=filters), "top")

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
        if view := self.schedules.current:
            others = [each for each in self.marks.values() if each.id != view.id]
            self._mark(others if view.id in self.marks else [*others, view])
            self.schedules.action_move(1)

    async def action_mark_all(self) -> None:
        matches = await self.attempt(lambda: self.wanted.read(self.state.client, _MAX_MARKS + 1)) or []
        if len(matches) > _MAX_MARKS:
            self.tell(f"more than {_MAX_MARKS:,} match; narrow the filter, or use the command line", is_error=True)
        else:
            self._mark(matches)

    @work
    async def action_pause(self) -> None:
        def read(note: str, length: str) -> tuple[str, float | None]:
            return note, self.state.clock() + durations.parse(length) / 1000 if length else None

        chosen = self._chosen()
        # Those that were paused before keep their own note, and are not resumed with these.
        if chosen := [view for view in chosen if not view.paused] or chosen:
            fields = {"Note": "", "For (such as 2h; empty is until resumed)": ""}
            if answer := await self.app.push_screen_wait(Form(f"Pause {wording.naming(chosen)}", fields, read)):
                self._mark(chosen if self.marks else [])
                pause = self.state.client.pause
                await self._each(chosen, "paused", lambda each: pause(each, note=answer[0], until=answer[1]))

    @work
    async def action_resume(self, skip_missed: bool) -> None:
        chosen = self._chosen()
        paused = [view for view in chosen if view.paused]
        if chosen and not paused:
            self.tell(f"nothing to resume in {wording.naming(chosen)}")
        if len(pauses := wording.pauses(paused)) > 1:
            question = Confirm(f"These pauses differ ({'; '.join(pauses[:5])}). Lift them all?", "Resume")
            if not await self.app.push_screen_wait(question):
                return
        await self._each(paused, "resumed", lambda each: self.state.client.resume(each, skip_missed=skip_missed))

    @work
    async def action_run(self) -> None:
        chosen = await self._confirmed("Run {} now?", "Run") if len(self.marks) > 1 else self._chosen()
        await self._each(chosen, "started", self.state.client.run)

    @work
    async def action_cancel(self) -> None:
        if chosen := await self._confirmed("Cancel the run of {}?", "Cancel"):
            await self._each(chosen, "cancelled the run of", self.state.client.cancel)

    @work
    async def action_delete(self) -> None:
        if chosen := await self._confirmed("Delete {}? meerkatctl schedule restore undoes it.", "Delete"):
            await self._each(chosen, "deleted", self.state.client.delete)
            self._mark([])

    @work
    async def action_retention(self) -> None:
        client = self.state.client
        if (kept := await self.attempt(client.retention_days)) is not None:
            question = "Keep history and finished single dates for how long? Anything older is deleted."
            if days := await self.app.push_screen_wait(Form(question, {"Days": str(kept)}, read_days)):
                await self.attempt(lambda: client.set_retention_days(days))

    def _chosen(self) -> list[ScheduleView]:
        if self._jump and not self.marks:  # the row under the cursor is about to be another
            self.tell("the list is still loading, so nothing was done; press the key again", is_error=True)
            return []
        return list(self.marks.values()) or list(filter(None, [self.schedules.current]))

    async def _confirmed(self, question: str, verb: str) -> list[ScheduleView]:
        if not (chosen := self._chosen()):
            return []
        is_sure = await self.app.push_screen_wait(Confirm(question.format(wording.naming(chosen)), verb))
        return chosen if is_sure else []

    async def _each(self, chosen: list[ScheduleView], verb: str, request: Callable[[str], object]) -> None:
        done, refusals = [], []
        for view in chosen:
            try:
                answer = await asyncio.to_thread(request, view.id)
            except (Refusal, Unreachable) as error:
                refusals.append(error)
                if isinstance(error, Unreachable):
                    break
            else:
                done.append(view)
                if view.id in self.marks and isinstance(answer, ScheduleView):
                    self.marks[view.id] = answer
        if done:
            self.tell(f"{verb} {wording.naming(done)}")
        if refusals:
            others = len(chosen) - len(done) - 1
            self.tell(
                f"{refusals[0]}" + (f" ({counted(others, 'other')} not done either)" if others else ""), is_error=True
            )

    def _mark(self, views: list[ScheduleView]) -> None:
        self.marks.clear()
        self.marks.update({view.id: view for view in views})
        self.schedules.refresh()
        self._describe()

    def _ask_for(self, query: Query, jump: End | None = None) -> None:
        if query.filters != self.wanted.filters:
            self._mark([])  # or a key would act on rows that are out of sight
        self.wanted, self._jump = query, jump
        self.state.feed.poke()

    def _describe(self) -> None:
        text, hidden = spell_filter(self.wanted.filters), self.wanted.hide_finished_dates
        settings = [
            Cell(f"* {len(self.marks):,} marked" if self.marks else "", "strong"),
            Cell(f"filter: {text}" if text else "", "busy"),
            Cell(f"s: {ORDERS[self.wanted.sort]}", "quiet"),
            Cell(
                f"h: finished dates hidden (H: kept {self._retention_days}d)" if hidden else "h: hide finished", "quiet"
            ),
            Cell("v: activity", "quiet"),
        ]
        self.query_one("#settings", TextLine).show(
            toned(self.app, *(each for each in settings if each.text), between="  ·  ")
        )
        empty = (
            "Nothing matches. Esc clears the filter."
            if text
            else "Nothing is left. h shows finished dates."
            if hidden
            else _NO_SCHEDULES
        )
        self.query_one("#empty", TextLine).show(Text("" if self.schedules.window.rows else empty))
