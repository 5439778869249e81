"""One page of a list."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import Query
from meerkat_daemon.db.transaction import Transaction
from meerkatctl.core.schedules.filters import Position

T = TypeVar("T")


class Paging(NamedTuple):
    """Which page is wanted. A limit of None is the whole list."""

    after: Position | None = None
    limit: int | None = None

    @property
    def rows_to_read(self) -> int | None:
        """How many rows to fetch: one more than the limit, which shows whether there is a next page."""
        return self.limit and self.limit + 1


class Page(NamedTuple, Generic[T]):
    items: Sequence[T]
    more_after: Position | None


def page_of(rows: Iterable[Values], paging: Paging, item: Callable[..., T], *, width: int | None = None) -> Page[T]:
    """Makes a page by calling `item` with each row. A row's position is its first `width` values, or all."""
    items, last = list[T](), None
    for row in rows:
        if len(items) == paging.limit:
            return Page(items, last)
        items.append(item(*row))
        last = row[:width]
    return Page(items, None)


def page_of_keys(positions: Iterable[Values], paging: Paging) -> Page[int]:
    return page_of(positions, paging, lambda *position: position[-1])


def newest_first(tx: Transaction, query: Query, paging: Paging, item: Callable[..., T]) -> Page[T]:
    """A page of a query whose first column is its table's `key`."""
    key = query.model.key
    if paging.after:
        query = query.where(key < paging.after[0])
    return page_of(tx.rows(query.order_by(key.desc()).limit(paging.rows_to_read)), paging, item, width=1)
