"""A table of ended runs, with the whole sentence of the one under the cursor."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import DataTable

from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.tones import fitted, toned
from meerkatctl.client import RunView
from meerkatctl.core.schedules.state import ordinal_of
from meerkatctl.core.values import durations
from meerkatctl.display import wording


def chained(rows: Sequence[RunView]) -> Iterator[tuple[RunView, str]]:
    """Newest first, but with each chain's rows together, and beside each the piece of line that joins them."""
    parents = {row.id: row.of_run for row in rows}
    chains: dict[str, list[RunView]] = {}
    for row in rows:
        root = row.id
        while parent := parents.get(root):
            root = parent
        chains.setdefault(root, []).append(row)
    for chain in chains.values():
        yield from zip(chain, " " if len(chain) == 1 else "┌" + "├" * (len(chain) - 2) + "└", strict=True)


class _Table(DataTable[Text]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", "Down", show=False),
        Binding("k", "cursor_up", "Up", show=False),
    ]


class Runs(Vertical):
    def __init__(self, state: DashboardState, *, of_one_schedule: bool) -> None:
        super().__init__()
        self._state, self._of_one_schedule = state, of_one_schedule
        self.table = _Table(cursor_type="row", cursor_foreground_priority="renderable", cell_padding=0)
        self.rows: list[RunView] = []
        self._drawn: object = None

    @property
    def current(self) -> RunView | None:
        return self.rows[self.table.cursor_row] if self.rows else None

    def compose(self) -> ComposeResult:
        yield self.table
        yield TextLine(classes="detail")

    def show(self, rows: Sequence[RunView]) -> None:
        """At the top, the cursor stays with the newest. Anywhere else it stays on its row."""
        width = (self.size.width or self.app.size.width) - 2
        if self._drawn == (drawn := (rows, width, self._state.in_utc, self.app.theme)):
            return
        self._drawn, kept = drawn, self.current if self.table.cursor_row else None
        linked = list(chained(rows)) if self._of_one_schedule else [(row, "") for row in rows]
        self.rows = [row for row, _ in linked]
        lines = [self._cells(row, link) for row, link in linked]
        headings = ["   RUN" if self._of_one_schedule else " SCHEDULE", "ENDED", "STATE", "NODE", "TRY", "TOOK"]
        widths = [
            min(max(len(heading), *(line[place].cell_len for line in lines), 0), max(width // 4, 22)) + 2
            for place, heading in enumerate(headings)
        ]
        widths.append(max(width - sum(widths), 8))
        self.table.clear(columns=True)
        for heading, column in zip([*headings, "ANSWER"], widths, strict=True):
            self.table.add_column(heading, width=column)
        self.table.add_rows(
            [fitted(text, column - 1) for text, column in zip(line, widths, strict=True)] for line in lines
        )
        self.table.move_cursor(row=self.rows.index(kept) if kept in self.rows else 0)
        self._explain()

    def on_resize(self) -> None:
        if self.rows:
            self.show(self.rows)

    def on_data_table_row_highlighted(self) -> None:
        self._explain()

    def _explain(self) -> None:
        if row := self.current:
            late = f"left {durations.roughly(row.late_ms)} late" if row.run_id else "never sent"
            facts = f"due {self._state.when(row.due_at, '%H:%M:%S')} · {late} · {row.id}"
            text = (
                toned(
                    self.app,
                    Cell(row.detail),
                    Cell(row.answer if row.answer and row.state == "done" else "", "quiet"),
                    between="  ",
                )
                + "\n"
                + toned(self.app, Cell(facts, "quiet"))
            )
        else:
            text = toned(
                self.app, Cell("No run has ended yet." if self._of_one_schedule else "No ended run matches.", "quiet")
            )
        self.query_one(TextLine).show(text)

    def _cells(self, row: RunView, link: str) -> list[Text]:
        origin = f" {wording.cause(row.cause)}" if row.cause else ""
        sign = cells.run_sign(row.state)
        columns = [
            Cell(f" {link} #{ordinal_of(row.id)}{origin}" if self._of_one_schedule else f" {row.schedule_name}"),
            Cell(self._state.when(row.ended_at, "%H:%M:%S")),
            Cell(f"{sign.text} {row.state}", sign.tone),
            Cell(row.node or "", "quiet"),
            Cell(str(row.attempt), "quiet"),
            Cell(durations.roughly(row.duration_ms) if row.run_id else "", "quiet"),
            # Where room is short, what the service said matters more than the status's standard phrase.
            Cell(re.sub(r"^(\d{3}) [A-Za-z ]+: ", r"\1 ", row.detail) if self.app.size.width < 120 else row.detail),
        ]
        return [toned(self.app, cell) for cell in columns]
