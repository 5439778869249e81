"""A table that fits its columns to the screen, with more about the cursor's row beneath it."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import DataTable

from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.tones import in_column, toned
from meerkatctl.client import Filters
from meerkatctl.display.columns import GAP, Column, share


class Row(NamedTuple):
    key: str
    cells: Sequence[Cell]
    detail: Sequence[Cell] = ()  # a line each
    leads_to: Filters | str | None = None  # a list of schedules, or one by its id
    strip: Sequence[Cell] = ()  # a last column, in several tones


class _Grid(DataTable[Text]):
    BINDINGS = [
        Binding("j", "cursor_down", "Down", show=False),
        Binding("k", "cursor_up", "Up", show=False),
    ]


class Table(Vertical):
    def __init__(self, columns: Sequence[Column], *, follows_the_top: bool = True) -> None:
        super().__init__()
        self.grid = _Grid(cursor_type="row", cursor_foreground_priority="renderable")
        self.columns, self._follows_the_top = columns, follows_the_top
        self._rows: Sequence[Row] = ()
        self._if_empty = "Reading…"
        self._drawn: object = None

    @property
    def current(self) -> Row | None:
        return self._rows[self.grid.cursor_row] if self._rows else None

    def compose(self) -> ComposeResult:
        yield self.grid
        yield TextLine(classes="detail")

    def show(self, rows: Sequence[Row], if_empty: str) -> None:
        """Shows new rows. The cursor stays on its row, or at the top of a newest-first list if it is there."""
        room = (self.size.width or self.app.size.width) - 4  # the padding at either edge, and a scroll bar
        if self._drawn == (drawn := (rows, if_empty, room, self.app.theme, self.columns)):
            return
        kept = self.current if self.grid.cursor_row or not self._follows_the_top else None
        self._drawn, self._rows, self._if_empty = drawn, rows, if_empty
        self._fill([self._texts(row) for row in rows], room)
        self.grid.move_cursor(row=next((place for place, row in enumerate(rows) if kept and row.key == kept.key), 0))
        self._show_detail()

    def on_resize(self) -> None:
        self.show(self._rows, self._if_empty)

    def on_data_table_row_highlighted(self) -> None:
        self._show_detail()

    def _texts(self, row: Row) -> list[Text]:
        return [toned(self.app, cell) for cell in row.cells] + ([toned(self.app, *row.strip)] if row.strip else [])

    def _fill(self, lines: list[list[Text]], room: int) -> None:
        wanted = [
            max([len(column.heading), *(line[place].cell_len for line in lines)])
            for place, column in enumerate(self.columns)
        ]
        widths = share(self.columns, wanted, room)
        shown = [place for place, width in enumerate(widths) if width]
        widths[shown[-1]] += max(room + GAP - sum(widths[place] + GAP for place in shown), 0)
        self.grid.clear(columns=True)
        for place in shown:
            self.grid.add_column(self.columns[place].heading, width=widths[place])
        self.grid.add_rows(
            [in_column(line[place], self.columns[place], widths[place]) for place in shown] for line in lines
        )

    def _show_detail(self) -> None:
        lines = row.detail if (row := self.current) else [Cell(self._if_empty, "quiet")]
        self.query_one(TextLine).show(toned(self.app, *(line for line in lines if line.text), between="\n"))
