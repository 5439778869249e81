"""Outside text as styled text. Nothing here reads markup."""

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.app import App
from textual.color import Color

from meerkat_tui.widgets.cells import Cell
from meerkatctl.core.values.text import printable
from meerkatctl.display.columns import Column, cut_in_the_middle

_VARIABLES = {
    "bad": "text-error",
    "removed": "text-error",
    "held": "text-warning",
    "busy": "text-primary",
    "good": "text-success",
}


def toned(app: App[None], *cells: Cell, between: str = "") -> Text:
    return Text(between, _style(app, "quiet")).join(Text(printable(text), _style(app, tone)) for text, tone in cells)


def fitted(text: Text, width: int) -> Text:
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text


def in_column(text: Text, column: Column, width: int) -> Text:
    if column.is_name and text.cell_len > width:
        text = Text(cut_in_the_middle(text.plain, width, cell_len), text.spans[0].style if text.spans else "")
    return fitted(text, width)


def _style(app: App[None], tone: str) -> Style:
    colours = app.theme_variables
    ink = Color.parse(colours[_VARIABLES.get(tone, "foreground")])
    if tone == "quiet":
        ink = ink.blend(Color.parse(colours["background"]), 0.32)
    return Style(color=ink.rich_color, bold=tone in ("bad", "strong"))
