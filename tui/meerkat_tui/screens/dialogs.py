"""Questions, and the list of keys."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Label, Static

from meerkat_tui.widgets import cells
from meerkatctl.core.errors import Refusal
from meerkatctl.core.values.text import printable

T = TypeVar("T")

_OFFERED = 10


class Form(ModalScreen[T | None], Generic[T]):
    """Asks for some fields. It stays open, showing the refusal, until `read` accepts what was typed."""

    BINDINGS = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self, question: str, fields: dict[str, str], read: Callable[..., T], hint: str = "") -> None:
        super().__init__()
        self._question, self._fields, self._read, self._hint = question, fields, read, hint

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog"):
            yield Static(Text(printable(self._question)), classes="question")
            for label, value in self._fields.items():
                yield Label(Text(label))
                yield Input(value, compact=True, select_on_focus=False)
            yield Static(id="problem")
            keys = "Enter confirms" + (", Tab changes field" if len(self._fields) > 1 else "") + ", Esc cancels"
            yield Static(Text(f"{self._hint}\n{keys}".strip()), classes="hint")

    def on_input_submitted(self) -> None:
        try:
            self.dismiss(self._read(*(field.value.strip() for field in self.query(Input))))
        except Refusal as refusal:
            self.query_one("#problem", Static).update(Text(f"! {printable(refusal.message)}"))


class Confirm(ModalScreen[bool]):
    BINDINGS = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n,escape", "dismiss(False)", "No"),
        Binding("left,right", "app.focus_next", show=False),
    ]

    def __init__(self, question: str, verb: str, details: Sequence[str] = ()) -> None:
        super().__init__()
        self._question, self._verb, self._details = question, verb, details

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog danger"):
            yield Static(Text(printable(self._question)), classes="question")
            if self._details:
                yield Static(Text("\n".join(map(printable, self._details))), classes="details")
            with HorizontalGroup():
                yield Button("No (n)", compact=True)
                yield Button(f"{self._verb} (y)", "error", id="yes", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")


class Prompt(ModalScreen[str | None]):
    """Asks for one of some names, of which a part is enough. `choices` gives each name's description."""

    BINDINGS = [
        Binding("escape", "dismiss(None)", "Cancel"),
        Binding("tab", "complete", "Complete"),
    ]

    def __init__(self, choices: dict[str, str]) -> None:
        super().__init__()
        self._choices = choices

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog"):
            yield Input(placeholder="A view or a command. Tab completes, Enter goes, Esc cancels", compact=True)
            yield Static(self._offer())

    def on_input_changed(self) -> None:
        self.query_one(Static).update(self._offer(self.query_one(Input).value))

    def on_input_submitted(self) -> None:
        if matches := self._matches(self.query_one(Input).value):
            self.dismiss(matches[0])

    def action_complete(self) -> None:
        field = self.query_one(Input)
        if matches := self._matches(field.value):
            field.value = matches[0]
            field.action_end()

    def _matches(self, typed: str) -> list[str]:
        typed = typed.strip().lower()
        return sorted((name for name in self._choices if typed in name), key=lambda name: not name.startswith(typed))

    def _offer(self, typed: str = "") -> Text:
        lines = [
            Text.assemble((f"{'>' if not place else ' '} {name:26} ", "bold"), self._choices[name])
            for place, name in enumerate(self._matches(typed)[:_OFFERED])
        ]
        return Text("\n").join(lines or [Text("! No view or command has that name.")])


class Help(ModalScreen[None]):
    BINDINGS = [Binding("escape,question_mark,q", "dismiss", "Close")]

    def __init__(self, keys: Iterable[tuple[str, str]]) -> None:
        super().__init__()
        self._keys = [cell for key, meaning in keys for cell in (Text(key, "bold"), Text(meaning))]

    def compose(self) -> ComposeResult:
        grid, half = Table.grid(padding=(0, 2)), (len(self._keys) + 2) // 4 * 2
        for row in range(0, half, 2):
            grid.add_row(*self._keys[row : row + 2], *self._keys[half + row : half + row + 2])
        with VerticalScroll(classes="dialog", id="help"):
            yield Static("Keys (Esc closes; * cannot be undone)", classes="question")
            yield Static(grid)
            yield Static(
                "Runs: " + "  ".join(f"{sign} {state}" for state, sign in cells.RUN_SIGNS.items()), classes="hint"
            )
