"""Finds the schedules of a list, in its order."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from peewee import SQL, Node, Tuple, fn

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.pages import Page, Paging, page_of_keys
from meerkat_daemon.db.tables import ANY, LIVE, Condition, Query, Schedules, Statuses, Trash
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries.loading import read_spec
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.queries.tally import Reached
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.filters import Filter, Order, Position

_NEVER = 2**62
_QUICKLY_SORTED, _MAX_MERGED = 2000, 200  # schedules; routes
# Literal numbers, because only those let a planner use the partial index.
_HAS_FAILURE, _HAS_NO_FAILURE = Statuses.needs_attention == SQL("1"), Statuses.needs_attention == SQL("0")
# An expression has no index, so the few failing schedules are found by theirs, and sorted afterwards.
_NAME_OF_FEW = Schedules.name.concat("")
_SORTED_BY = {
    "name": Schedules.name,
    "next": fn.COALESCE(Statuses.next_at, _NEVER),
    "last": 0 - fn.COALESCE(Statuses.last_at, 0),
    "slow": 0 - fn.COALESCE(Statuses.slowness, 0),
}


class _Search(NamedTuple):
    selection: Selection
    reverse: bool
    limit: int | None


def find(tx: Transaction, selection: Selection, order: Order, paging: Paging) -> Page[int]:
    """The keys of the matches, from one snapshot."""
    search, after = _Search(selection, order.reverse, paging.rows_to_read), paging.after
    if order.sort == "attention":
        positions = _failing_first(tx, search, after)
    elif order.sort == "name" and _wants_only_troubled(selection):
        positions = _sorted(tx, search, _NAME_OF_FEW, after)
    else:
        positions = _sorted(tx, search, _SORTED_BY[order.sort], after)
    return page_of_keys(positions, paging)


def narrowed(tx: Transaction, selection: Selection, query: Query) -> Iterator[Values]:
    """The rows of a query on `schedule` whose schedules a list would hold."""
    query = query.join_from(Schedules, Statuses, on=Statuses.schedule_key == Schedules.key)
    return selection.rows(tx, query.where(ANY, *selection.of_status()), None)


def still_matching(tx: Transaction, selection: Selection, keys: Sequence[int]) -> list[int]:
    """Those of the keys that the selection holds now, in their order. Lock them first."""
    schedule = selection.source.schedule
    query = _joined(Schedules.key) if selection.source is LIVE else schedule.select(schedule.key)
    following = (each.following for each in selection.indexed_filters())
    query = query.where(tx.is_among(schedule.key, keys), *selection.of_status(), *following)
    found = {key for (key,) in selection.among(tx, query, len(keys))} if keys else set()
    return [key for key in keys if key in found]


def just_before(tx: Transaction, key: int, order: Order) -> Position:
    """The position after which a list starts with this schedule, or where it would be if it matched."""
    columns = (1 - Statuses.needs_attention, Schedules.name) if order.sort == "attention" else (_SORTED_BY[order.sort],)
    [values] = tx.rows(_joined(*columns).where(Schedules.key == key))
    return (*values, key + 1 if order.reverse else key - 1)


def troubled(tx: Transaction, selection: Selection, *columns: Node) -> Iterator[Values]:
    """Of the matches that the order `attention` puts first, in no order."""
    return selection.rows(tx, _joined(*columns).where(_HAS_FAILURE, *selection.of_status()), None)


def untroubled(tx: Transaction, selection: Selection, order: Order, paging: Paging) -> Iterator[Values]:
    """The positions of the other matches."""
    return _failing_first(tx, _Search(selection, order.reverse, paging.rows_to_read), paging.after, only_the_rest=True)


def _failing_first(
    tx: Transaction, search: _Search, after: Position | None, *, only_the_rest: bool = False
) -> Iterator[Values]:
    """Two lists by name, one after the other. A position begins with the number of its list."""
    lists: list[tuple[int, Any, Condition]] = [] if only_the_rest else [(0, _NAME_OF_FEW, _HAS_FAILURE)]
    if not _wants_only_troubled(search.selection):
        lists.append((1, Schedules.name, _HAS_NO_FAILURE))
    if search.reverse:
        lists.reverse()
    for number, by, condition in lists:
        if after and _comes_later(search, after[0], number):
            continue
        start = after[1:] if after and after[0] == number else None
        for position in _sorted(tx, search, by, start, condition):
            yield (number, *position)


def _sorted(
    tx: Transaction, search: _Search, by: Any, after: Position | None, *conditions: Condition
) -> Iterator[Values]:
    position = by, Schedules.key
    query = _joined(*position).order_by(*(part.desc() if search.reverse else part for part in position))
    query = query.where(ANY, *search.selection.of_status(), *conditions)
    if after:
        query = query.where(_comes_later(search, Tuple(*position), Tuple(*after)))
    if by is Schedules.name and search.limit and (parts := _by_destination(tx, search.selection, query)) is not None:
        pages = [tx.rows(part.limit(search.limit)) for part in parts]
        return islice(merge(*pages, reverse=search.reverse), search.limit)
    return search.selection.rows(tx, query, search.limit)


def _by_destination(tx: Transaction, selection: Selection, query: Query) -> list[Query] | None:
    """A team's whole list as one query for each of its routes, if those are few.

    Each is in order in its index. Together they would have to be sorted, or looked for among all the other teams'.
    """
    reach = selection.reach
    if (
        reach.destinations is None
        or reach.tenant_id
        or replace(selection.wanted, without_finished_dates=False) != Filter()
    ):
        return None
    reached = Reached(tx, reach)
    if len(destinations := reached.by_destination()) > _MAX_MERGED or destinations.total() <= _QUICKLY_SORTED:
        return None
    return [query.where(Schedules.destination == each, *reached.of_schedule()) for each in destinations]


def _wants_only_troubled(selection: Selection) -> bool:
    return bool(selection.wanted.states) and set(selection.wanted.states) <= {"failing", "silent"}


def _comes_later(search: _Search, this: Any, that: Any) -> Any:
    return this < that if search.reverse else this > that


def _joined(*columns: Node) -> Query:
    return Schedules.select(*columns).join(Statuses, on=Statuses.schedule_key == Schedules.key)


def using_secrets(tx: Transaction, tenant_id: str | None, *, with_trash: bool) -> Iterator[tuple[str, Spec]]:
    """The id and spec of each schedule whose headers may refer to the vault."""
    live = Schedules.select(Schedules.id, Schedules.spec).where(Schedules.may_use_secrets == 1)
    for query in (live, Trash.select(Trash.id, Trash.spec)) if with_trash else (live,):
        for schedule_id, spec in tx.stream(query.where(query.model.tenant_id == tenant_id) if tenant_id else query):
            with suppress(msgspec.DecodeError):
                yield schedule_id if query is live else f"{schedule_id}, in the trash", read_spec(spec)
