"""The list by attention with the largest trouble first, in which one schedule stands for all that fail alike."""

from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import msgspec

from meerkat_daemon.db.pages import Page, Paging, page_of_keys
from meerkat_daemon.db.tables import Schedules, Statuses
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import loading, search
from meerkat_daemon.schedules.queries.selection import Selection
from meerkatctl.core.explaining import fleet
from meerkatctl.core.schedules.filters import Order


class Folded(NamedTuple):
    page: Page[int]
    sizes: dict[int, int]  # by the key of each schedule that stands for several


def find(tx: Transaction, selection: Selection, order: Order, paging: Paging, start: int | None = None) -> Folded:
    """With `start`, the page begins at that schedule, or at the one that stands for it."""
    places, after = fleet.folded(_troubled(tx, selection)), paging.after
    if start in places:
        rank, name, key = places[start]
        after = rank, name, key + 1 if order.reverse else key - 1
    elif start is not None:
        after = search.just_before(tx, start, order)
    rows = sorted(set(places.values()), reverse=order.reverse)
    troubled = [row for row in rows if after is None or (row < after if order.reverse else row > after)]
    others = search.untroubled(tx, selection, order, Paging(after, paging.limit))
    page = page_of_keys(chain(others, troubled) if order.reverse else chain(troubled, others), paging)
    return Folded(page, {key: -rank for rank, _, key in rows if rank})


def _troubled(tx: Transaction, selection: Selection) -> list[fleet.Troubled]:
    columns = Schedules.name, Schedules.key, Statuses.destination, Statuses.state, Statuses.data
    found = []
    for name, key, destination, state, data in search.troubled(tx, selection, *columns):
        likeness = None
        with suppress(msgspec.DecodeError):
            likeness = fleet.likeness(destination, state, loading.read_status(data))
        found.append((name, key, likeness))
    return found
