"""The part of the list that is loaded: a screenful on either side of the cursor, however long the list is."""

import re
from dataclasses import dataclass, field
from typing import Literal

from meerkatctl.client import Client, Filters, Invalid, ListPosition, NotFound, ScheduleView
from meerkatctl.core.schedules.filters import read_filter
from meerkatctl.core.values.text import quoted

End = Literal["top", "bottom"]

ORDERS = {
    "attention": "failing first",
    "name": "by name",
    "next": "by next turn",
    "last": "by last run",
    "slow": "slow first",
}
_PREFIXES = ("route", "tenant", "state")


@dataclass(frozen=True)
class Query:
    filters: Filters = field(default_factory=Filters)
    sort: str = "attention"
    hide_finished_dates: bool = False

    @property
    def folds(self) -> bool:
        """Whether one row stands for all that fail alike. Whoever names a route or a schedule wants to see each."""
        return self.sort == "attention" and not (self.filters.route or self.filters.q)

    def unfolded(self, client: Client, limit: int) -> list[ScheduleView]:
        """The matches, with a row for each even if they fail alike."""
        hidden = self.hide_finished_dates
        return client.schedules(self.filters, sort=self.sort, hide_finished_dates=hidden, hide_bodies=True, limit=limit)

    def read(
        self, client: Client, limit: int, start: str | None = None, *, reverse: bool = False
    ) -> list[ScheduleView]:
        return client.schedules(
            self.filters,
            sort=self.sort,
            hide_finished_dates=self.hide_finished_dates,
            hide_bodies=True,
            fold=self.folds,
            start=start,
            reverse=reverse,
            limit=limit,
        )

    def position(self, client: Client, schedule_id: str) -> ListPosition:
        return client.position(
            schedule_id, self.filters, sort=self.sort, hide_finished_dates=self.hide_finished_dates, fold=self.folds
        )


@dataclass
class Window:
    rows: list[ScheduleView] = field(default_factory=list)
    cursor: int = 0
    more_above: bool = False
    more_below: bool = False
    anchor_is_gone: bool = False
    # Counting a long list takes time, so these two are carried from window to window, and put right later.
    rows_above: int | None = None
    total: int | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.more_above or self.more_below)

    @property
    def position(self) -> str:
        if not self.rows or self.rows_above is None:
            return ""
        return f"{self.rows_above + self.cursor + 1:,} of " + (f"{self.total:,}" if self.total else "…")

    def carry_over(self, before: "Window") -> None:
        """Takes the total and the position from the same list's previous window."""
        self.total, places = before.total, {view.id: place for place, view in enumerate(before.rows)}
        for place, view in enumerate(self.rows):
            if before.rows_above is not None and view.id in places:
                self.rows_above = max(before.rows_above + places[view.id] - place, 0)
                break
        self._correct_at_the_ends()

    def locate(self, schedule_id: str, position: ListPosition) -> None:
        self.total, ids = position.total, [view.id for view in self.rows]
        if position.place and schedule_id in ids:
            self.rows_above = max(position.place - 1 - ids.index(schedule_id), 0)
        self._correct_at_the_ends()

    def _correct_at_the_ends(self) -> None:
        if self.is_whole:
            self.total = len(self.rows)
        if not self.more_above:
            self.rows_above = 0
        elif not self.more_below and self.total:
            self.rows_above = max(self.total - len(self.rows), 0)


def load_window(client: Client, query: Query, anchors: list[str] | End, size: int) -> Window:
    """Loads the rows around the first of the anchors that still exists, or at one end of the list."""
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


def stay_on_the_fold(client: Client, query: Query, window: Window, destination: str, size: int) -> Window:
    """For a cursor that was on a folded row: it does not follow that row's schedule once this has recovered."""
    if window.rows and window.rows[window.cursor].alike:
        return window
    window = load_window(client, query, "top", size)
    same = (place for place, view in enumerate(window.rows) if view.alike and view.destination == destination)
    window.cursor = next(same, 0)
    return window


def parse_filter(text: str) -> Filters:
    """Reads terms such as `close`, `station=42`, `station=~^st-`, `route:x` and `state:failing`. Quote a space."""
    meta, named, words = [], {}, []
    for term in re.findall(r'(?:"[^"]*"|\S)+', text):
        is_quoted, term = term.startswith('"'), term.replace('"', "")  # noqa: PLW2901
        prefix, _, value = term.partition(":")
        if not is_quoted and prefix in _PREFIXES and ":" in term:
            if not value:
                raise Invalid(f"{quoted(term)} has no value; write it after the colon, with no space")
            named[prefix] = value
        elif not is_quoted and "=" in term:
            key, _, wanted = term.partition("=")
            meta.append((key, wanted))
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
        if name == "q":
            terms.append(str(text))
        else:
            terms.append(f"{name}:{text}" if name in _PREFIXES else f"{name.removeprefix('meta.')}={text}")
    return " ".join(terms)
