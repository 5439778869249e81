"""Outside text as styled text. Nothing here reads markup."""

from rich.style import Style
from rich.text import Text
from textual.app import App
from textual.color import Color

from meerkat_tui.widgets.cells import Cell
from meerkatctl.core.values.text import printable

_VARIABLES = {"bad": "text-error", "held": "text-warning", "busy": "text-primary", "good": "text-success"}


def toned(app: App[None], *cells: Cell, between: str = "") -> Text:
    return Text(between, _style(app, "quiet")).join(Text(printable(text), _style(app, tone)) for text, tone in cells)


def fitted(text: Text, width: int) -> Text:
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text


def _style(app: App[None], tone: str) -> Style:
    colours = app.theme_variables
    ink = Color.parse(colours[_VARIABLES.get(tone, "foreground")])
    if tone == "quiet":
        ink = ink.blend(Color.parse(colours["background"]), 0.32)
    return Style(color=ink.rich_color, bold=tone in ("bad", "strong"))
