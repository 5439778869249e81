"""A table of runs, with the whole sentence of the one under the cursor."""

from collections.abc import Iterator, Sequence

from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.table import Row, Table
from meerkatctl.client import RunView
from meerkatctl.core.schedules.identifiers import ordinal_of
from meerkatctl.core.values import durations
from meerkatctl.display import wording
from meerkatctl.display.columns import Column


def chained(rows: Sequence[RunView]) -> Iterator[tuple[RunView, str]]:
    """Groups each run with its retries, newest first. Yields each row with the piece of line that joins them."""
    parents = {row.id: row.of_run for row in rows}
    chains: dict[str, list[RunView]] = {}
    for row in rows:
        root = row.id
        while parent := parents.get(root):
            root = parent
        chains.setdefault(root, []).append(row)
    for chain in chains.values():
        yield from zip(chain, " " if len(chain) == 1 else "┌" + "├" * (len(chain) - 2) + "└", strict=True)


_COLUMNS = (
    Column("ENDED"),
    Column("STATE"),
    Column("NODE", 1),
    Column("TRY"),
    Column("TOOK"),
    Column("ANSWER", 2),
)


class Runs(Table):
    def __init__(self, state: DashboardState, *, of_one_schedule: bool) -> None:
        super().__init__((Column("  RUN") if of_one_schedule else Column("SCHEDULE", is_name=True), *_COLUMNS))
        self._state, self._of_one_schedule = state, of_one_schedule
        self._runs: dict[str, RunView] = {}

    @property
    def current_run(self) -> RunView | None:
        return self._runs[self.current.key] if self.current else None

    def show_runs(self, runs: Sequence[RunView]) -> None:
        self._runs = {run.id: run for run in runs}
        if self._of_one_schedule:
            self.show([self._row(run, _in_chain(run, link)) for run, link in chained(runs)], "It has not run yet.")
        else:
            self.show([self._row(run, run.schedule_name) for run in runs], "No run matches.")

    def _row(self, run: RunView, label: str) -> Row:
        sign, when = cells.run_sign(run.state), self._state.when
        columns = [
            Cell(label),
            Cell(when(run.ended_at, "%H:%M:%S") if run.ended_at else ""),
            Cell(f"{sign.text} {run.state}", sign.tone),
            Cell(run.node or "", "quiet"),
            Cell(str(run.attempt), "quiet"),
            Cell(durations.roughly(run.duration_ms) if run.run_id else "", "quiet"),
            Cell(cells.answer(wording.run_detail(run), self.app.size.width)),
        ]
        late = f"left {durations.roughly(run.late_ms)} late" if run.run_id else "never sent"
        detail = [
            Cell(wording.run_detail(run)),
            Cell(f"due {when(run.due_at, '%H:%M:%S')} · {late} · {run.id}", "quiet"),
            Cell(f"trace {run.trace_id}" if run.trace_id else "", "quiet"),
            Cell("l shows its output" if run.has_output else "", "quiet"),
            Cell(f"kept answer: {run.answer}" if run.answer else ""),
        ]
        return Row(run.id, columns, detail)


def _in_chain(run: RunView, link: str) -> str:
    number = "now" if run.state == "open" else f"#{ordinal_of(run.id)}"
    return f"{link} {number}" + (f" {wording.cause(run.cause)}" if run.cause else "")
