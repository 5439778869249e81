"""Finds the schedules that match a filter. Every list passes through `Selection`, which applies the token's reach."""

from array import array
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from operator import call
from typing import Any, NamedTuple

from peewee import SQL, Expression, ModelSelect, Node, Tuple, fn

from meerkat_daemon.store.dialect import Row
from meerkat_daemon.store.faults import FAULTY
from meerkat_daemon.store.schedules import split_roles
from meerkat_daemon.store.tables import Metadata, Schedule, Standing
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.access import Reach
from meerkatctl.core.filters import Filter

Position = tuple[int | str, ...]

POSITION_SHAPES: dict[str, Any] = {
    "name": tuple[str, int],
    "next": tuple[int, int],
    "last": tuple[int, int],
    "attention": tuple[int, str, int],
}
_NEVER = 2**62
# Literal numbers, because only those let a planner use the partial index.
_FAILING, _NOT_FAILING = Standing.failing == SQL("1"), Standing.failing == SQL("0")


class Matches(NamedTuple):
    keys: Sequence[int]
    more_after: Position | None


class Selection(NamedTuple):
    wanted: Filter
    reach: Reach

    def rows(self, tx: Transaction, query: "ModelSelect[Any]", limit: int | None) -> Iterator[Row]:
        """The rows of a query on `schedule`, narrowed to the selection."""
        wanted, reach = self
        query = with_metadata(query, wanted.exact)
        for condition in self._conditions(tx):
            query = query.where(condition)
        if not wanted.searches and reach.roles is None:
            yield from tx.rows(query.limit(limit)) if limit else tx.stream(query)
            return
        # Searches run here rather than in SQL, so that they are RE2 on both databases.
        query = query.select_extend(Schedule.roles)
        for key, _ in wanted.searches:
            pair = Metadata.alias()
            query = query.join_from(Schedule, pair, on=pair.schedule_key == Schedule.key)
            query = query.where(pair.name == key).select_extend(pair.value)
        with closing(self._sifted(tx.stream(query))) as rows:
            yield from islice(rows, limit)

    def _sifted(self, rows: Iterator[Row]) -> Generator[Row, None, None]:
        searches, allowed = [search for _, search in self.wanted.searches], self.reach.roles
        end = -len(searches) - 1
        for row in rows:
            roles, *values = row[end:]
            if (allowed is None or allowed.issuperset(split_roles(roles))) and all(map(call, searches, values)):
                yield row[:end]

    def _conditions(self, tx: Transaction) -> Iterator[Expression]:
        wanted, reach = self
        for column, value in (
            (Schedule.tenant_id, wanted.tenant),
            (Schedule.tenant_id, reach.tenant_id),
            (Schedule.destination, wanted.route),
            (Schedule.name, wanted.name),
        ):
            if value is not None:
                yield column == value
        if reach.destinations is not None:
            yield Schedule.destination.in_(sorted(reach.destinations))
        if wanted.q:
            place = getattr(fn, tx.dialect.contains)
            yield (place(Schedule.folded_name, wanted.q.casefold()) > 0) | (place(Schedule.id, wanted.q) == 1)


def find(
    tx: Transaction, selection: Selection, sort: str = "name", after: Position | None = None, limit: int | None = None
) -> Matches:
    """The keys of the matches, from one snapshot. At eight bytes each, a million are no burden."""
    keys = array("q")
    last: Position | None = None
    for position in _positions(tx, selection, sort, after, limit and limit + 1):
        if len(keys) == limit:
            return Matches(keys, last)
        keys.append(position[-1])
        last = position
    return Matches(keys, None)


def with_metadata(query: "ModelSelect[Any]", pairs: Iterable[tuple[str, str]]) -> "ModelSelect[Any]":
    for key, value in pairs:
        pair = Metadata.alias()
        query = query.join_from(Schedule, pair, on=pair.schedule_key == Schedule.key)
        query = query.where(pair.name == key, pair.value == value)
    return query


def count_using(tx: Transaction, column: str, value: str) -> int:
    count: int = tx.value(Schedule.select(fn.COUNT(Schedule.key)).where(getattr(Schedule, column) == value))
    return count


def _positions(
    tx: Transaction, selection: Selection, sort: str, after: Position | None, limit: int | None
) -> Iterator[Row]:
    def ordered(order: Node, after: Position | None, *conditions: Expression) -> Iterator[Row]:
        query = Schedule.select(order, Schedule.key).join(Standing, on=Standing.schedule_key == Schedule.key)
        query = query.where(_in_states(selection.wanted.states), *conditions).order_by(order, Schedule.key)
        return selection.rows(tx, query.where(Tuple(order, Schedule.key) > Tuple(*after)) if after else query, limit)

    # An expression has no index, so the few failing schedules are found by theirs, and sorted afterwards.
    name_of_few = Schedule.name.concat("")
    if sort != "attention":
        orders = {
            "name": name_of_few if selection.wanted.states == ["failing"] else Schedule.name,
            "next": fn.COALESCE(Standing.next_at, _NEVER),
            "last": 0 - fn.COALESCE(Standing.last_at, 0),
        }
        yield from ordered(orders[sort], after)
        return
    for rank, (order, condition) in enumerate([(name_of_few, _FAILING), (Schedule.name, _NOT_FAILING)]):
        if (after is None or rank >= int(after[0])) and not (rank and selection.wanted.states == ["failing"]):
            within = after[1:] if after and after[0] == rank else None
            yield from ((rank, *position) for position in ordered(order, within, condition))


def _in_states(states: list[str]) -> Expression:
    if not states:
        return Standing.state != FAULTY
    failing = _FAILING & Standing.state.in_(["failing", "finished"])
    if states == ["failing"]:
        return failing
    return Standing.state.in_(states) | failing if "failing" in states else Standing.state.in_(states)
