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
from meerkatctl.client import Concern, Incident, Unreachable
from meerkatctl.core.alerting.incidents import OF_MEMBERS
from meerkatctl.core.values.text import counted, listed, printable, shorten
from meerkatctl.display import wording

# What needs attention, by its kind. The other kinds are in the counts by state, or take the banner.
_ALARMS = {
    **{kind: kind for kind in ("incidents", "undone", "unknown", "silent", "overdue")},
    "breaker": "held by breaker",
    "backlog": "long held",
    "setAside": "set aside",
}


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
        right = state.time(state.now, " %H:%M %Z ")
        if status:
            paging = " no alert set up " if not status.alerts else " alerts muted " if status.mutes else ""
            right = paging + ("" if state.may("operator") else " read-only ") + right
        return fitted(left, self.app.size.width - len(right)) + Text(right)

    def _counts(self) -> Text:
        if not (status := self._state.status):
            return Text()
        shown = wording.counts(status)
        counts = {
            state: Cell(f"{sign} {shown[state]:,} {state}", cells.TONES[state] if shown[state] else "quiet")
            for state, sign in cells.STATE_SIGNS.items()
        }
        alarming = [Cell(f"! {it.count:,} {_alarm(it)}", "bad") for it in status.attention if it.kind in _ALARMS]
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
            yield from ("! No node is firing, so no call is made" for it in status.attention if it.kind == "noNode")
            yield from (f"! The alert {each.alert} cannot deliver: {each.error}" for each in status.undelivered)
            for incident in sorted(state.unacknowledged, key=lambda each: -each.count):
                yield shorten(f"! {_headline(incident)}", self.app.size.width - 3)  # :incidents has the rest
            held = state.holds
            if len(held) > 1:
                yield f"! Routes {listed(held, 'and')} are held"
            for route, hold in held.items():
                yield f"! Route {route} is {wording.hold(hold, state.now, state.when)}"


def _alarm(concern: Concern) -> str:
    return "incident" if (concern.kind, concern.count) == ("incidents", 1) else _ALARMS[concern.kind]


def _headline(it: Incident) -> str:
    """Its own text may lead with the names of what is new, which would fill the line."""
    if it.kind in OF_MEMBERS and it.count > 1 and it.schedules:
        return f"Incident on {it.route}, {it.count:,} schedules {it.kind}: {it.schedules[0].detail}"
    return it.text.partition(". See: ")[0]
