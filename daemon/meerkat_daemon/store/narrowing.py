"""The filters that an index can answer, and which of them should lead a query.

SQLite has no statistics here, and Postgres has none for a key together with its value. So the matches are counted,
up to a bound, and the query is written so that a planner has no choice.
"""

from collections.abc import Sequence
from typing import NamedTuple

from peewee import SQL, Expression, Field, Select, fn

from meerkat_daemon.store.tables import LIVE, Condition, Query, Source
from meerkat_daemon.store.transaction import Transaction

_BOUNDS = (100, 3000, 100_000)  # each is tried only if every filter has more matches than the one before


class Narrowing(NamedTuple):
    keys: Query  # of the schedules that match
    leading: Condition  # as the condition that finds them
    following: Condition  # as a condition that checks those found by another


def by_metadata(name: str, value: str, source: Source = LIVE) -> Narrowing:
    pair, own_key = source.metadata.alias(), source.schedule.key
    keys = pair.select(pair.schedule_key).where(pair.name == name, pair.value == value)
    own_value = pair.select(pair.value).where(pair.schedule_key == own_key, pair.name == name)
    return Narrowing(keys, own_key.in_(keys), Expression(own_value, "=", value))


def by_column(column: Field, values: Sequence[str]) -> Narrowing:
    other = column.model.alias()
    keys = other.select(other.key).where(getattr(other, column.name).in_(values))
    return Narrowing(keys, column.in_(values), column.concat("").in_(values))  # an expression has no index


def by_prefix(column: Field, prefix: str) -> Narrowing:
    other = column.model.alias()
    keys = other.select(other.key).where(fn.SUBSTR(getattr(other, column.name), 1, len(prefix)) == prefix)
    has_it = fn.SUBSTR(column, 1, len(prefix)) == prefix
    return Narrowing(keys, has_it, has_it)


def narrowest_first(tx: Transaction, narrowings: Sequence[Narrowing]) -> Sequence[Narrowing]:
    if len(narrowings) < 2:
        return narrowings
    for bound in _BOUNDS:
        counts = count_up_to(tx, bound, *(each.keys for each in narrowings))
        if min(counts) < bound:
            break
    return [narrowings[place] for place in sorted(range(len(counts)), key=counts.__getitem__)]


def conditions(tx: Transaction, narrowings: Sequence[Narrowing]) -> list[Condition]:
    ordered = narrowest_first(tx, narrowings)
    return [each.following if place else each.leading for place, each in enumerate(ordered)]


def count_up_to(tx: Transaction, bound: int, *queries: Query) -> Sequence[int]:
    counts = [Select([query.limit(bound).alias("few")], [fn.COUNT(SQL("*"))]) for query in queries]
    return tx.rows(Select(columns=counts))[0]
