from rich.text import Text
from textual.widgets import Static


class TextLine(Static):
    """Drawn again only when its text has changed."""

    _shown: Text | None = None

    def show(self, text: Text) -> None:
        if text != self._shown:
            self._shown = text
            self.update(text)
            self.set_class(not text, "-empty")
