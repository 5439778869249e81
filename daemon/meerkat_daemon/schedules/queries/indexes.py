"""The filters that an index can answer, and which of them should lead a query.

SQLite has no statistics here, and Postgres has none for a key together with its value. So the matches are counted,
up to a bound, and the query is written so that a planner has no choice.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from peewee import SQL, Expression, Field, Select, fn

from meerkat_daemon.db.tables import LIVE, Condition, Query, Source
from meerkat_daemon.db.transaction import Transaction

_BOUNDS = (100, 3000, 100_000)  # each is tried only if every filter has more matches than the one before


class IndexedFilter(NamedTuple):
    """One filter that an index can answer, in the three forms that a query may need."""

    keys: Query  # of the schedules that match
    leading: Condition  # as the condition that finds them
    following: Condition  # as a condition that checks those found by another


def by_metadata(name: str, value: str, source: Source = LIVE) -> IndexedFilter:
    pair, own_key = source.metadata.alias(), source.schedule.key
    keys = pair.select(pair.schedule_key).where(pair.name == name, pair.value == value)
    own_value = pair.select(pair.value).where(pair.schedule_key == own_key, pair.name == name)
    return IndexedFilter(keys, own_key.in_(keys), Expression(own_value, "=", value))


def by_column(column: Field, values: Sequence[str]) -> IndexedFilter:
    other = column.model.alias()
    keys = other.select(other.key).where(getattr(other, column.name).in_(values))
    return IndexedFilter(keys, column.in_(values), column.concat("").in_(values))  # an expression has no index


def by_beginning(column: Field, whole: Sequence[str], beginnings: Sequence[str]) -> IndexedFilter:
    """Values that are one of `whole`, or that start with one of `beginnings`. They are ASCII."""

    def condition(value: Any) -> Condition:
        ranges = (value.between(each, f"{each}\x7f") for each in beginnings)
        parts = [*ranges, *([value.in_(whole)] if whole else [])]
        return reduce(or_, parts) if parts else SQL("false")

    other = column.model.alias()
    keys = other.select(other.key).where(condition(getattr(other, column.name)))
    return IndexedFilter(keys, condition(column), unestimated(condition(column)))


def unestimated(condition: Condition) -> Condition:
    """The same test, for which no index is used, and which Postgres takes to pass half the rows.

    Its guess for a range of an expression is next to none, and it would then join each row with every other.
    """
    return fn.COALESCE(condition, SQL("false"))


def narrowest_first(tx: Transaction, indexed_filters: Sequence[IndexedFilter]) -> Sequence[IndexedFilter]:
    if len(indexed_filters) < 2:
        return indexed_filters
    for bound in _BOUNDS:
        counts = count_up_to(tx, bound, *(each.keys for each in indexed_filters))
        if min(counts) < bound:
            break
    return [indexed_filters[place] for place in sorted(range(len(counts)), key=counts.__getitem__)]


def conditions(tx: Transaction, indexed_filters: Sequence[IndexedFilter]) -> list[Condition]:
    ordered = narrowest_first(tx, indexed_filters)
    return [each.following if place else each.leading for place, each in enumerate(ordered)]


def count_up_to(tx: Transaction, bound: int, *queries: Query) -> Sequence[int]:
    counts = [Select([query.limit(bound).alias("few")], [fn.COUNT(SQL("*"))]) for query in queries]
    return tx.rows(Select(columns=counts))[0]
