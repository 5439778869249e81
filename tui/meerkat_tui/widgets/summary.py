"""What is wrong, a line for each route, and the keys that deal with it."""

from collections.abc import Sequence

from rich.text import Text

from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.tones import fitted, toned
from meerkatctl.client import Failure
from meerkatctl.core.values.durations import DAY
from meerkatctl.core.values.text import counted, shorten


class Summary(TextLine):
    def __init__(self, state: DashboardState) -> None:
        super().__init__(classes="-empty")
        self._state = state
        self.failures: Sequence[Failure] = ()

    def draw(self, route: str | None) -> None:
        """Draws the failures, and the keys for the cursor's `route`. A single failure is left to the list's top row."""
        failures = self.failures if sum(each.count for each in self.failures) > 1 else ()
        lines = self._lines(failures, max(self.app.size.height // 5, 2))
        if restore := self._restore():
            lines.append(restore)
        if keys := self._keys(route, failures):
            lines.append([Cell(keys, "quiet")])
        width = self.app.size.width - 2
        self.show(Text("\n").join(fitted(toned(self.app, *line, between="  "), width) for line in lines))

    def _lines(self, failures: Sequence[Failure], room: int) -> list[list[Cell]]:
        shown = failures if len(failures) <= room else failures[: room - 1]
        lines = [self._cells(failure) for failure in shown]
        for place in range(3):  # all but the answer line up
            width = max((len(line[place].text) for line in lines), default=0)
            for line in lines:
                line[place] = Cell(line[place].text.ljust(width), line[place].tone)
        if rest := failures[len(shown) :]:
            more = f"✗ {sum(each.count for each in rest):,} failing on {counted(len(rest), 'more route')}"
            lines.append([Cell(more, "bad")])
        return lines

    def _restore(self) -> list[Cell]:
        """Tells of a restore from backup for a day, and for as long as it leaves turns unknown."""
        state, status = self._state, self._state.status
        if status is None:
            return []
        restored = f"Restored from a backup {state.when(status.restored_at)}" if status.restored_at else "Restored"
        if status.unknown:
            unknown = Cell(f"! {restored}: {status.unknown:,} unknown", "bad")
            return [unknown, Cell("meerkatctl replay --unknown", "quiet")]
        if status.restored_at and state.now - status.restored_at < DAY // 1000:
            return [Cell(restored, "strong"), Cell("state:overdue lists what is about to go", "quiet")]
        return []

    def _cells(self, failure: Failure) -> list[Cell]:
        hold, digits = self._state.holds.get(failure.route), len(f"{self.failures[0].count:,}")
        return [
            Cell(f"✗ {shorten(failure.route, 24)}", "bad"),
            Cell(f"{failure.count:>{digits},} failing since {self._state.when(failure.since)}", "strong"),
            Cell(f"held by {shorten(hold.by, 12)}", "held") if hold else Cell("not held", "quiet"),
            Cell(cells.answer(failure.answer, self.app.size.width)),
        ]

    def _keys(self, route: str | None, failures: Sequence[Failure]) -> str:
        state, keys = self._state, []
        if state.status and state.may("operator"):
            if failures and all(route != each.route for each in failures):
                keys.append("g: to the top")
            elif failures and route and route not in state.holds:
                keys.append(f"o: hold {route}")
            if held := state.to_release(route):
                keys.append(f"O: release {held}")
            if state.status.undone:
                keys.append("!: replay all undone")
        return "  ·  ".join([*keys, ":routes"] if keys or failures else [])
