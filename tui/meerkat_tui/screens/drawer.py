"""One schedule: its runs, why it stands as it does, and how to reach it."""

import asyncio

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, HorizontalGroup, VerticalScroll
from textual.widgets import Collapsible, Footer, OptionList, Sparkline, TabbedContent, TabPane

from meerkat_tui import recipes
from meerkat_tui.screens.live import LiveScreen
from meerkat_tui.screens.output import show_output
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.header import Header
from meerkat_tui.widgets.runs import Runs
from meerkat_tui.widgets.schedule_list import WIDE
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.tones import fitted, toned
from meerkatctl.client import Conflict, Filters, NotFound, Occurrence, RunView, ScheduleView, Version, Why
from meerkatctl.client.following import latest_runs
from meerkatctl.core.schedules.identifiers import ordinal_of
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import quoted, shorten
from meerkatctl.display import wording

_PAGE = 100


class Drawer(LiveScreen):
    NEEDS = {"replay": "operator", "output": "operator"}
    AUTO_FOCUS = "DataTable"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    BINDINGS = [
        Binding("escape", "dismiss", "Back"),
        Binding("R", "replay", "Replay this row"),
        Binding("l", "output", "Output", show=False),
        Binding("1", "tab('runs')", "Runs", show=False),
        Binding("2", "tab('why')", "Why and next", show=False),
        Binding("3", "tab('api')", "API", show=False),
        Binding("4", "tab('versions')", "Versions", show=False),
        Binding("y", "copy", "Copy"),
    ]

    def __init__(self, state: DashboardState, view: ScheduleView) -> None:
        super().__init__(state)
        self.view, self.runs = view, Runs(state, of_one_schedule=True)
        self._wanted_rows = _PAGE
        self._recipes: dict[str, str] = {}

    def compose(self) -> ComposeResult:
        yield Header(self.state)
        yield TextLine(id="title")
        with TabbedContent():
            with TabPane("1 Runs", id="runs"):
                with HorizontalGroup(id="plot"):
                    yield TextLine(id="range")
                    yield Sparkline()
                with Horizontal():
                    yield self.runs
                    yield TextLine(id="beside")
            with TabPane("2 Why and next", id="why"), VerticalScroll():
                yield TextLine(id="reasons")
                yield Collapsible(TextLine(id="payload"), title="The payload that recreates it (y copies)")
            with TabPane("3 API", id="api"):
                yield OptionList()
            with TabPane("4 Versions", id="versions"), VerticalScroll(id="history"):
                yield TextLine(id="diffs")
        yield Footer(compact=True, show_command_palette=False)

    async def reload(self) -> None:
        try:
            self.view, runs, why, coming, versions = await asyncio.to_thread(self._load)
        except (NotFound, Conflict):
            if self.is_current:
                self.tell(f"{quoted(self.view.name)} has been deleted, or can no longer be read")
                self.dismiss()
            return
        self.tick()
        self.runs.show_runs(runs)
        self._plot([row.duration_ms for row in reversed(runs) if row.run_id and row.ended_at])
        for line_id in ("reasons", "beside"):
            self.show_text(line_id, self._explanation(why, coming))
        self.show_text("payload", Text(shorten(recipes.payload(self.view), 20_000)))
        self.show_text("diffs", self._diffs(versions))
        self._show_recipes()

    def tick(self) -> None:
        view, app, width = self.view, self.app, self.size.width - 2
        call = Cell(wording.call(view), "quiet")
        name = toned(app, cells.state_sign(view), Cell(f"{view.name}  ", "strong"), call)
        timing = toned(app, cells.rule(view, self.state), cells.next_turn(view, self.state), between=" · ")
        lines = name, timing, toned(app, *cells.result(view, self.state), between=" · ")
        self.show_text("title", Text("\n").join(fitted(line, width) for line in lines))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return None if action in self.NEEDS and self._tab != "runs" else super().check_action(action, parameters)

    def on_data_table_row_highlighted(self) -> None:
        if self.runs.grid.cursor_row > self._wanted_rows - 20:
            self._wanted_rows += _PAGE
            self.state.feed.poke()

    def on_tabbed_content_tab_activated(self, event: TabbedContent.TabActivated) -> None:
        # Scrolling to the payload's title would hide the first reasons.
        event.pane.query("DataTable, CollapsibleTitle, OptionList, #history").first().focus(scroll_visible=False)
        self.refresh_bindings()

    def on_option_list_option_selected(self) -> None:
        self.action_copy()

    def action_tab(self, name: str) -> None:
        self.set_focus(None)  # or the focused widget would bring its own tab back
        self.query_one(TabbedContent).active = name

    @work
    async def action_replay(self) -> None:
        row = self.runs.current_run
        if row is None:
            return
        if row.state == "open":
            self.tell("this run has not ended; choose a row below it")
        elif await self.attempt(lambda: self.state.client.run(row.schedule_id, replay_of=row.id)):
            self.tell(f"replaying #{ordinal_of(row.id)} of {quoted(row.schedule_name)}")

    async def action_output(self) -> None:
        await show_output(self, self.runs.current_run)

    def action_copy(self) -> None:
        """Copies what the tab shows, through the terminal itself (OSC 52), so that it works over SSH."""
        if not self._recipes:  # until it is loaded, the view is the list's, which has no body
            return
        row, line = self.runs.current_run, self.query_one(OptionList).highlighted
        what, text = "the payload", recipes.payload(self.view)
        if self._tab == "runs" and row:
            what, text = "the row", f"{row.id} {row.state}: {row.detail}"
        elif self._tab == "api" and line is not None:
            what, text = "the line", list(self._recipes.values())[line]
        self.app.copy_to_clipboard(text)
        self.tell(f"copied {what}")

    @property
    def _tab(self) -> str:
        return next((tabs.active for tabs in self.query(TabbedContent)), "runs")

    def _load(self) -> tuple[ScheduleView, list[RunView], Why, list[Occurrence], list[Version]]:
        client, own = self.state.client, self.view.id
        view, versions = client.get(own), client.versions(own)
        runs = latest_runs(client, own, Filters(), self._wanted_rows)
        return view, runs, client.why(own), client.occurrences(own, 5), versions

    def _diffs(self, versions: list[Version]) -> Text:
        lines = []
        for each in versions:
            heading = f"Version {each.version} · {each.action} by {each.actor} · {self.state.when(each.at, '%H:%M:%S')}"
            lines += [Cell(heading, "strong"), *cells.diff(each.changes), Cell("")]
        if len(versions) > 1:
            lines.append(Cell(f"To go back: meerkatctl schedule revert {self.view.id} --to VERSION", "quiet"))
        return toned(self.app, *lines, between="\n")

    def _explanation(self, why: Why, coming: list[Occurrence]) -> Text:
        lines = [Cell(f"• {self.state.sentence(each)}", "held" if each.is_warning else "plain") for each in why.details]
        lines += [Cell(""), Cell("Coming turns" if coming else "No turn is coming", "strong")]
        lines += [
            Cell(f"  {self.state.time(turn.due_at, '%a %F %H:%M:%S')}  {wording.occurrence(turn)}") for turn in coming
        ]
        return toned(self.app, *lines, between="\n")

    def _plot(self, lengths: list[int]) -> None:
        self.query_one("#plot").display = len(lengths) > 1
        if lengths and self.query_one(Sparkline).data != lengths:
            self.query_one(Sparkline).data = lengths
            span = f"took {durations.roughly(min(lengths))} to {durations.roughly(max(lengths))}, oldest first"
            self.show_text("range", Text(span))

    def _show_recipes(self) -> None:
        assert self.state.status
        if self._recipes != (lines := recipes.api_lines(self.view, self.state.status.internal_url)):
            self._recipes, options = lines, self.query_one(OptionList)
            place = options.highlighted or 0
            options.set_options(
                Text.assemble((f"{title}\n", "bold"), shorten(line, 400), "\n") for title, line in lines.items()
            )
            options.highlighted = place


async def open_drawer(screen: LiveScreen, schedule_id: str) -> None:
    if view := await screen.attempt(lambda: screen.state.client.get(schedule_id)):
        screen.app.push_screen(Drawer(screen.state, view))
