"""The part of the list that is loaded: a screenful on either side of the cursor, however long the list is."""

import re
from dataclasses import dataclass, field
from typing import Literal

from meerkatctl.client import Client, Filters, Invalid, NotFound, ScheduleView
from meerkatctl.core.schedules.filters import read_filter
from meerkatctl.core.values.text import quoted

End = Literal["top", "bottom"]

ORDERS = {"attention": "failing first", "name": "by name", "next": "by next turn", "last": "by last run"}
_PREFIXES = ("route", "tenant", "state")


@dataclass(frozen=True)
class Query:
    filters: Filters = field(default_factory=Filters)
    sort: str = "attention"
    hide_finished_dates: bool = False

    def read(
        self, client: Client, limit: int, start: str | None = None, *, reverse: bool = False
    ) -> list[ScheduleView]:
        return client.schedules(
            self.filters,
            sort=self.sort,
            hide_finished_dates=self.hide_finished_dates,
            hide_bodies=True,
            start=start,
            reverse=reverse,
            limit=limit,
        )


@dataclass
class Window:
    rows: list[ScheduleView] = field(default_factory=list)
    cursor: int = 0
    more_above: bool = False
    more_below: bool = False
    anchor_is_gone: bool = False


def load_window(client: Client, query: Query, anchors: list[str] | End, size: int) -> Window:
    """Around the first of the anchors that still exists, or at one end of the list."""
    for anchor in anchors if isinstance(anchors, list) else ():
        try:
            below, above = (query.read(client, size + 1, anchor, reverse=reverse) for reverse in (False, True))
        except NotFound:
            continue
        listed_below = {view.id for view in below}
        rows = [view for view in reversed(above) if view.id not in listed_below] + below
        cursor = min(len(rows) - len(below), len(rows) - 1)
        return Window(rows, max(cursor, 0), len(above) > size, len(below) > size, anchor != anchors[0])
    if anchors == "bottom":
        rows = query.read(client, size + 1, reverse=True)[::-1]
        return Window(rows, max(len(rows) - 1, 0), more_above=len(rows) > size)
    rows = query.read(client, size + 1)
    return Window(rows, more_below=len(rows) > size, anchor_is_gone=anchors != "top")


def parse_filter(text: str) -> Filters:
    """Name text, `station=42`, `station=~^st-`, `route:x`, `tenant:y` and `state:failing`. Quote a space."""
    meta, named, words = [], {}, []
    for term in re.findall(r'(?:"[^"]*"|\S)+', text):
        is_quoted, term = term.startswith('"'), term.replace('"', "")  # noqa: PLW2901
        prefix, _, value = term.partition(":")
        if not is_quoted and prefix in _PREFIXES and ":" in term:
            if not value:
                raise Invalid(f"{quoted(term)} has no value; write it after the colon, with no space")
            named[prefix] = value
        elif not is_quoted and "=" in term:
            meta.append((term.partition("=")[0], term.partition("=")[2]))
        else:
            words.append(term)
    filters = Filters(meta=meta, q=" ".join(words) or None, **named)
    read_filter((name, str(value)) for name, value in filters.parameters())
    return filters


def spell_filter(filters: Filters) -> str:
    """The text that `parse_filter` reads back."""
    terms = []
    for name, value in filters.parameters():
        text = f'"{value}"' if re.search(r"[\s=:]" if name == "q" else r"\s", str(value)) else value
        terms.append(
            {"q": ""}.get(name, f"{name}:" if name in _PREFIXES else f"{name.removeprefix('meta.')}=") + str(text)
        )
    return " ".join(terms)
