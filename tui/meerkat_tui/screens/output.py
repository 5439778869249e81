"""What a run's command wrote."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Footer, Static

from meerkat_tui.screens.live import LiveScreen
from meerkatctl.client import RunView
from meerkatctl.core.values.text import printable, printable_lines


class Output(ModalScreen[None]):
    BINDINGS = [Binding("escape,l,q", "dismiss", "Back")]

    def __init__(self, row: RunView, text: str) -> None:
        super().__init__()
        self._row, self._text = row, text

    def compose(self) -> ComposeResult:
        row = self._row
        yield Static(Text(printable(f"Output of {row.schedule_name} · {row.state} · {row.id}"), "bold"), id="title")
        with VerticalScroll():
            yield Static(Text(printable_lines(self._text).expandtabs()))
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.query_one(VerticalScroll).scroll_end(animate=False)


async def show_output(screen: LiveScreen, row: RunView | None) -> None:
    """Opens a row's output at its end, or says why there is none."""
    if row and (text := await screen.attempt(lambda: screen.state.client.run_output(row.id))):
        screen.app.push_screen(Output(row, text))
