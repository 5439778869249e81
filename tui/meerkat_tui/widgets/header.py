"""The top of every screen: where this is, how things stand, and whether what is shown can be trusted."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Static

from meerkat_tui.state import Session
from meerkat_tui.widgets import cells
from meerkat_tui.widgets.cells import Cell
from meerkat_tui.widgets.tones import fitted, toned
from meerkatctl.client import Unreachable
from meerkatctl.core.values.text import counted, printable
from meerkatctl.display import wording


class Line(Static):
    """Drawn again only when its text has changed."""

    _shown: Text | None = None

    def show(self, text: Text) -> None:
        if text != self._shown:
            self._shown = text
            self.update(text)
            self.set_class(not text, "-empty")


class Header(VerticalGroup):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def compose(self) -> ComposeResult:
        yield from (Line(id=name) for name in ("place", "counts", "banner"))

    def on_mount(self) -> None:
        self.tick()

    def on_resize(self) -> None:
        self.tick()

    def tick(self) -> None:
        for line, text in zip(self.query(Line), (self._place(), self._counts(), self._banner()), strict=False):
            line.show(text)

    def _place(self) -> Text:
        session, status = self._session, self._session.status
        colour = session.client.context.colour
        left = Text.assemble((" meerkatctl ", "bold"), (f" {printable(session.name)} ", f"bold reverse {colour or ''}"))
        if status:
            names = ", ".join(node.name + ("" if node.firing else f" ({wording.node(node)})") for node in status.nodes)
            left += Text(f"  {counted(len(status.nodes), 'node')}: {printable(names)}")
            left += Text(f"  attached: {', '.join(status.attached)}" if status.attached else "")
        right = ("" if session.may("operator") or not status else " read-only ") + session.time(
            session.now, " %H:%M %Z "
        )
        return fitted(left, self.app.size.width - len(right)) + Text(right)

    def _counts(self) -> Text:
        if not (status := self._session.status):
            return Text()
        shown = wording.counts(status)
        counts = [
            Cell(f"{sign} {shown[state]:,} {state}", cells.TONES[state] if shown[state] else "quiet")
            for state, sign in cells.STATE_SIGNS.items()
        ]
        alarms = {"overdue": status.overdue, "set aside": len(status.faulty)}
        alarming = [Cell(f"! {count:,} {what}", "bad") for what, count in alarms.items() if count]
        return Text(" ") + toned(self.app, *alarming, *counts, between="  ")

    def _banner(self) -> Text:
        session = self._session
        if session.trouble is None:
            stalled = [node for node in session.status.nodes if node.trouble] if session.status else []
            return Text(printable(f"! {stalled[0].name} makes no calls: {stalled[0].trouble}") if stalled else "")
        age = session.span(max(session.now - session.fresh_at, 0))
        headline = f"! What is shown is {age} old." if session.status else "! Nothing could be read."
        step = " Reconnecting." if isinstance(session.trouble, Unreachable) else " Trying again."
        return Text.assemble((headline + step, "bold"), f"\n{printable(str(session.trouble))}")
