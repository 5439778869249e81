"""The list of schedules. It draws its own lines, and only those that are on screen."""

from collections.abc import Container

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from meerkat_tui.listing import Window
from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.tones import fitted, in_column, toned
from meerkatctl.client import ScheduleView
from meerkatctl.display.columns import GAP, Column, share

WIDE = 150  # from here a schedule fits on one line
_GUTTER, _NEXT, _RECENT, _LAST = 4, 14, 10, 60
_NAME = Column("NAME", is_name=True)
_ON_TWO_LINES = (_NAME, Column("ROUTE", 2), Column("RULE", 1), Column("NEXT"))
_ON_ONE_LINE = (
    _NAME,
    Column("ORGANISATION", 1),
    Column("ROUTE", 3),
    Column("RULE", 2),
    Column("NEXT"),
    Column("RECENT"),
    Column("LAST", 4),
)


class ScheduleList(Widget, can_focus=True):
    COMPONENT_CLASSES = {"list--cursor", "list--heading"}
    BINDINGS = [
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
    ]

    class Moved(Message):
        pass

    class NearTheEdge(Message):
        """The cursor is near the end of the rows that are loaded."""

    class Chosen(Message):
        pass

    def __init__(self, state: DashboardState, marks: dict[str, ScheduleView]) -> None:
        super().__init__()
        self.window, self.has_moved = Window(), False
        self._state, self._marks = state, marks
        self._top = 0
        self._countdowns: list[Cell] = []
        self._widths: dict[Column, int] = {}

    @property
    def current(self) -> ScheduleView | None:
        return self.window.rows[self.window.cursor] if self.window.rows else None

    @property
    def page(self) -> int:
        return max((self.size.height - 1) // self._lines_each, 1)

    def show(self, window: Window) -> None:
        """Shows new rows. The cursor keeps its line on the screen, where the rows around it allow."""
        before, line = self._visible(), self.window.cursor - self._top
        was_at_the_top, self.window = self._top == 0 and not self.window.more_above, window
        self._start_at(0 if was_at_the_top and not window.more_above else window.cursor - line)
        widths, self._widths = self._widths, self._share_the_width()
        if (before, line, widths) != (self._visible(), window.cursor - self._top, self._widths):
            self.refresh()

    def tick(self) -> None:
        before, self._countdowns = self._countdowns, [cells.next_turn(view, self._state) for view in self._visible()]
        for place, countdown in enumerate(self._countdowns):
            if before[place : place + 1] != [countdown]:
                self.refresh(Region(0, 1 + place * self._lines_each, self.size.width, 1))

    def redraw(self, ids: Container[str]) -> None:
        """Redraws only these schedules' lines, so that a key costs no more on a full screen."""
        for place, view in enumerate(self._visible()):
            if view.id in ids:
                self.refresh(Region(0, 1 + place * self._lines_each, self.size.width, self._lines_each))

    def action_move(self, rows: int) -> None:
        window, self.has_moved = self.window, True
        top, left = self._top, self.current
        window.cursor = max(min(window.cursor + rows, len(window.rows) - 1), 0)
        self._start_at(top)
        if self._top == top:
            self.redraw({view.id for view in (left, self.current) if view})
        else:
            self.refresh()
        self.post_message(self.Moved())
        if (window.more_above and window.cursor <= self.page) or (
            window.more_below and len(window.rows) - window.cursor <= self.page
        ):
            self.post_message(self.NearTheEdge())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.page)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_click(self, event: events.Click) -> None:
        place = self._top + (event.y - 1) // self._lines_each
        if event.y and place < len(self.window.rows):
            self.action_move(place - self.window.cursor)
            if event.chain > 1:
                self.post_message(self.Chosen())

    def on_resize(self) -> None:
        self._widths = self._share_the_width()
        self._start_at(self._top)
        self.post_message(self.NearTheEdge())

    def render_line(self, y: int) -> Strip:
        place, line = divmod(y - 1, self._lines_each)
        style, text = self.rich_style, Text()
        if y == 0:
            style, text = self.get_component_rich_style("list--heading"), self._heading()
        elif place < len(visible := self._visible()):
            is_current = self._top + place == self.window.cursor
            style = self.get_component_rich_style("list--cursor") if is_current else style
            text = self._line(visible[place], line, is_current)
        return Strip(fitted(text, self.size.width).render(self.app.console)).apply_style(style)

    @property
    def _lines_each(self) -> int:
        return 1 if self.size.width >= WIDE else 2

    def _visible(self) -> list[ScheduleView]:
        return self.window.rows[self._top : self._top + self.page]

    def _start_at(self, top: int) -> None:
        cursor = self.window.cursor
        self._top = max(min(top, cursor, len(self.window.rows) - self.page), cursor - self.page + 1, 0)

    def _cells_by_heading(self, view: ScheduleView) -> dict[str, Cell]:
        if view.alike:  # the rest of a row would be true of one of them only
            return dict.fromkeys(("ORGANISATION", "NEXT"), Cell("")) | {
                "NAME": Cell(f"{view.alike:,} alike", "bad"),
                "ROUTE": Cell(view.destination),
                "RULE": Cell("Enter lists them", "quiet"),
            }
        return {
            "NAME": Cell(view.name, "strong"),
            "ORGANISATION": Cell(view.tenant_id or ""),
            "ROUTE": Cell(view.destination),
            "RULE": cells.rule(view, self._state),
            "NEXT": cells.next_turn(view, self._state),
        }

    def _share_the_width(self) -> dict[Column, int]:
        """Sizes the columns by all the loaded rows, so that they stay put while the cursor moves."""
        columns = _ON_ONE_LINE if self._lines_each == 1 else _ON_TWO_LINES
        wanted = {column.heading: len(column.heading) for column in columns}
        wanted |= {"NEXT": _NEXT, "RECENT": _RECENT, "LAST": _LAST}
        for view in self.window.rows:
            for heading, cell in self._cells_by_heading(view).items():
                wanted[heading] = max(wanted.get(heading, 0), cell_len(cell.text))
        widths = share(columns, [wanted[column.heading] for column in columns], self.size.width - _GUTTER)
        if self._lines_each == 1:
            widths[-1] = self.size.width - _GUTTER - sum(each + GAP for each in widths[:-1] if each)  # all that is left
        return {column: width for column, width in zip(columns, widths, strict=True) if width}

    def _columns(self, texts: dict[str, Text]) -> Text:
        shown = (in_column(texts[column.heading], column, width) for column, width in self._widths.items())
        return Text(" " * GAP).join(shown)

    def _heading(self) -> Text:
        window = self.window
        above = "↑" if self._top or window.more_above else " "
        below = "↓" if window.more_below or self._top + self.page < len(window.rows) else " "
        return Text(f" {above}{below} ") + self._columns({each.heading: Text(each.heading) for each in self._widths})

    def _line(self, view: ScheduleView, line: int, is_current: bool) -> Text:
        app = self.app
        edge = Cell("▌" if is_current else " ", "busy")
        recent = toned(app, *map(cells.run_sign, () if view.alike else view.recent))
        said = cells.folded_result(view, self.size.width) if view.alike else cells.result(view, self._state)
        result = toned(app, *said, between=" · ")
        if line:
            return toned(app, edge, Cell("   ")) + (recent + " " if recent else Text()) + result
        gutter = (edge, Cell("*" if view.id in self._marks else " ", "strong"), cells.state_sign(view))
        texts = {heading: toned(app, cell) for heading, cell in self._cells_by_heading(view).items()}
        return toned(app, *gutter) + self._columns(texts | {"RECENT": recent, "LAST": result})
