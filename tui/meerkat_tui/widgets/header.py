"""The top of every screen: where this is, how things stand, and whether what is shown can be trusted."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalGroup

from meerkat_tui.state import DashboardState
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.text_line import TextLine
from meerkat_tui.widgets.tones import fitted, toned
from meerkatctl.client import Unreachable
from meerkatctl.core.values.text import counted, listed, printable, shorten
from meerkatctl.display import wording


class Header(VerticalGroup):
    def __init__(self, state: DashboardState) -> None:
        super().__init__()
        self._state = state

    def compose(self) -> ComposeResult:
        yield from (TextLine(id=name) for name in ("place", "counts", "banner"))

    def on_mount(self) -> None:
        self.tick()

    def on_resize(self) -> None:
        self.tick()

    def tick(self) -> None:
        for line, text in zip(self.query(TextLine), (self._place(), self._counts(), self._banner()), strict=False):
            line.show(text)

    def _place(self) -> Text:
        state, status = self._state, self._state.status
        colour = state.client.context.colour
        left = Text.assemble((" meerkatctl ", "bold"), (f" {printable(state.name)} ", f"bold reverse {colour or ''}"))
        if status:
            names = ", ".join(node.name + ("" if node.firing else f" ({wording.node(node)})") for node in status.nodes)
            left += Text(f"  {counted(len(status.nodes), 'node')}: {printable(names)}")
            left += Text(f"  attached: {', '.join(status.attached)}" if status.attached else "")
        right = ("" if state.may("operator") or not status else " read-only ") + state.time(state.now, " %H:%M %Z ")
        return fitted(left, self.app.size.width - len(right)) + Text(right)

    def _counts(self) -> Text:
        if not (status := self._state.status):
            return Text()
        shown = wording.counts(status)
        counts = {
            state: Cell(f"{sign} {shown[state]:,} {state}", cells.TONES[state] if shown[state] else "quiet")
            for state, sign in cells.STATE_SIGNS.items()
        }
        alarms = {
            "incident" if len(status.incidents) == 1 else "incidents": len(status.incidents),
            "undone": status.undone,
            "unknown": status.unknown,
            "silent": status.silent,
            "overdue": status.overdue,
            "set aside": len(status.faulty),
        }
        alarming = [Cell(f"! {count:,} {what}", "bad") for what, count in alarms.items() if count]
        line = toned(self.app, *alarming, *counts.values(), between="  ")
        if line.cell_len >= self.app.size.width:  # the zeros give way first
            line = toned(self.app, *alarming, *(counts[state] for state in counts if shown[state]), between="  ")
        return Text(" ") + line

    def _banner(self) -> Text:
        state = self._state
        if state.trouble is None:
            return Text(printable(next(self._notices(), "")))
        age = state.span(max(state.now - state.fresh_at, 0))
        headline = f"! What is shown is {age} old." if state.status else "! Nothing could be read."
        step = " Reconnecting." if isinstance(state.trouble, Unreachable) else " Trying again."
        return Text.assemble((headline + step, "bold"), f"\n{printable(str(state.trouble))}")

    def _notices(self) -> Iterator[str]:
        """Yields the warnings for the banner, the gravest first."""
        state = self._state
        if status := state.status:
            yield from (f"! {node.name} makes no calls: {node.trouble}" for node in status.nodes if node.trouble)
            yield from (f"! The alert {each.alert} cannot deliver: {each.error}" for each in status.undelivered)
            for incident in status.incidents:  # one line of it; :incidents has the rest
                yield shorten(f"! {incident.text.partition('. See: ')[0]}", self.app.size.width - 3)
            held = state.holds
            if len(held) > 1:
                yield f"! Routes {listed(held, 'and')} are held"
            for route, hold in held.items():
                yield f"! Route {route} is {wording.hold(hold, state.now, state.when)}"
