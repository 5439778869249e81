from rich.text import Text
from textual.widgets import Static


class TextLine(Static):
    """A piece of text that is drawn again only when it has changed."""

    _shown: Text | None = None

    def show(self, text: Text) -> None:
        if text != self._shown:
            self._shown = text
            self.update(text)
            self.set_class(not text, "-empty")
