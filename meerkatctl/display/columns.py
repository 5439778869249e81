"""How a table's columns share a terminal's width, for the command line and the dashboard."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

GAP = 2
_LEGIBLE = 16  # a column is left out rather than cut below this, while another can still give way
_NARROWEST = 8


class Column(NamedTuple):
    """A table's column. A narrow terminal cuts columns in the order of `gives_way`, from 1. 0 is never cut."""

    heading: str
    gives_way: int = 0
    overflows: bool = False  # the last column only: what does not fit goes whole on the lines below
    is_name: bool = False  # it gives way last of all, and in its middle, since names differ at either end


def share(columns: Sequence[Column], wanted: Sequence[int], room: int) -> list[int]:
    """Divides `room` among the columns, and returns their widths. A column that is left out has 0."""
    widths = list(wanted)
    places = sorted(range(len(columns)), key=lambda place: columns[place].gives_way)
    others = [place for place in places if columns[place].gives_way and not columns[place].is_name]
    names = [place for place in places if columns[place].is_name]

    def excess() -> int:
        return sum(width + GAP for width in widths if width) - GAP - room

    def narrow(these: Sequence[int], floor: int) -> None:
        """Narrows these columns until the table fits, the widest first, and none below `floor`."""
        for place in these:
            widths[place] = min(widths[place], room)
        while these and excess() > 0 and widths[widest := max(these, key=widths.__getitem__)] > floor:
            widths[widest] -= 1

    def spare() -> int:
        return sum(max(0, widths[place] - _LEGIBLE) for place in others)

    while len(others) > 1 and excess() > spare():
        widths[others.pop(0)] = 0
    narrow(others, _NARROWEST)
    narrow(names, _NARROWEST)
    return widths


def cut_in_the_middle(text: str, width: int, measure: Callable[[str], int]) -> str:
    """Shortens a text to `width` with an ellipsis in its middle. `measure` gives a text's width on the terminal."""
    if measure(text) <= width:
        return text
    head, tail = text[: (width - 1) // 2], text[len(text) - width // 2 :]
    while measure(f"{head}…{tail}") > width and (head or tail):
        head, tail = (head[:-1], tail) if len(head) > len(tail) else (head, tail[1:])
    return f"{head}…{tail}"
