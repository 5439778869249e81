"""What is wrong, a line for each route, and the keys that deal with it."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.tones import fitted, toned
from meerkatctl.client import Backlog, Failure
from meerkatctl.core.values.durations import DAY
from meerkatctl.core.values.text import counted, shorten

_LONG = 60  # seconds


class _Trouble(NamedTuple):
    size: int
    at_least: bool
    route: str
    line: list[Cell]


class Summary(TextLine):
    def __init__(self, state: DashboardState) -> None:
        super().__init__(classes="-empty")
        self._state = state
        self.failures: Sequence[Failure] = ()

    def draw(self, route: str | None) -> None:
        """Draws the trouble, and the keys for the cursor's `route`. A single failure is left to the list's top row."""
        failures = self.failures if sum(each.count for each in self.failures) > 1 else ()
        lines = self._lines(failures, max(self.app.size.height // 5, 2))
        if restore := self._restore():
            lines.append(restore)
        if keys := self._keys(route, failures):
            lines.append([Cell(keys, "quiet")])
        width = self.app.size.width - 2
        self.show(Text("\n").join(fitted(toned(self.app, *line, between="  "), width) for line in lines))

    def _lines(self, failures: Sequence[Failure], room: int) -> list[list[Cell]]:
        """The largest first, be it failures or a backlog."""
        state = self._state
        backlogs = [each for each in state.backlog.values() if self._is_trouble(each)]
        troubles = [
            *(_Trouble(each.count, False, each.route, self._failing(each)) for each in failures),
            *(_Trouble(each.turns, each.at_least, each.route, self._owed(each)) for each in backlogs),
        ]
        troubles.sort(key=lambda trouble: -trouble.size)
        shown = troubles if len(troubles) <= room else troubles[: room - 1]
        numbers = [cells.number(each.size, each.at_least) for each in shown]
        digits, lines = max(map(len, numbers), default=0), []
        for number, trouble in zip(numbers, shown, strict=True):
            name, what, *others = trouble.line
            lines.append([name, Cell(f"{number:>{digits}} {what.text}", what.tone), *others])
        for place in range(3):  # all but the last line up
            width = max((len(line[place].text) for line in lines), default=0)
            for line in lines:
                line[place] = Cell(line[place].text.ljust(width), line[place].tone)
        if rest := troubles[len(shown) :]:
            routes = counted(len({each.route for each in rest}), "route")
            more = cells.number(sum(each.size for each in rest), any(each.at_least for each in rest))
            lines.append([Cell(f"✗ {more} more failing or owed, on {routes}", "bad")])
        return lines

    def _is_trouble(self, backlog: Backlog) -> bool:
        """A paused schedule's turn or a retry that waits is owed too, and its row says so."""
        state = self._state
        is_overdue = bool(state.status and state.status.overdue) and state.now - backlog.oldest_due_at >= _LONG
        return backlog.route in state.holds or (is_overdue and backlog.turns > 1)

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

    def _failing(self, failure: Failure) -> list[Cell]:
        standing = self._hold(failure.route)
        if failure.tenant and failure.route not in self._state.holds:
            share = "only" if failure.of_tenant == failure.count else f"{failure.of_tenant:,} of"
            standing = Cell(f"{share} tenant:{shorten(failure.tenant, 16)}", "held")
        return [
            Cell(f"✗ {shorten(failure.route, 24)}", "bad"),
            Cell(f"failing since {self._state.when(failure.since)}", "strong"),
            standing,
            Cell(cells.answer(failure.answer, self.app.size.width)),
        ]

    def _owed(self, backlog: Backlog) -> list[Cell]:
        return [
            Cell(f"‖ {shorten(backlog.route, 24)}", "held"),
            Cell(f"owed since {self._state.when(backlog.oldest_due_at)}", "strong"),
            self._hold(backlog.route),
            Cell(self._state.trend(backlog.route)),
        ]

    def _hold(self, route: str) -> Cell:
        hold = self._state.holds.get(route)
        return Cell(f"held by {shorten(hold.by, 12)}", "held") if hold else Cell("not held", "quiet")

    def _keys(self, route: str | None, failures: Sequence[Failure]) -> str:
        state, keys = self._state, []
        if state.status and state.may("operator"):
            failure = next((each for each in failures if each.route == route), None)
            if failures and failure is not failures[0]:
                keys.append("g: to the top")
            if failure and route not in state.holds and not failure.tenant:  # a hold would stop the others too
                keys.append(f"o: hold {route}")
            if held := state.to_release(route):
                keys.append(f"O: release {held}")
            if state.to_acknowledge(route):
                keys.append("A: acknowledge")
            if state.status.undone:
                keys += ["!: replay all undone", "D: dismiss"]
        keys += [":routes"] if keys or failures else []
        while len(line := "  ·  ".join(keys)) > self.app.size.width - 2 and keys:
            keys.pop()
        return line
