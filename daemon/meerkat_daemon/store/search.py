"""Finds the schedules that match a filter. Every list passes through `Selection`, which applies the token's reach."""

from array import array
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from operator import call, gt, lt
from typing import Any, NamedTuple

from peewee import SQL, Expression, ModelSelect, Node, Tuple, fn

from meerkat_daemon.store.dialects.base import Row
from meerkat_daemon.store.schedules import split_roles
from meerkat_daemon.store.tables import Metadata, Schedule, Standing
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core.access.tokens import EVERYTHING, Reach
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.targets.kinds import is_route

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
# An expression has no index, so the few failing schedules are found by theirs, and sorted afterwards.
_NAME_OF_FEW = Schedule.name.concat("")
_SORTED_BY = {
    "name": Schedule.name,
    "next": fn.COALESCE(Standing.next_at, _NEVER),
    "last": 0 - fn.COALESCE(Standing.last_at, 0),
}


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
        if not wanted.searches and reach == EVERYTHING:
            yield from tx.rows(query.limit(limit)) if limit else tx.stream(query)
            return
        # Searches run here rather than in SQL, so that they are RE2 on both databases. So does the reach,
        # which the conditions above only narrow.
        query = query.select_extend(Schedule.destination, Schedule.tenant_id, Schedule.roles)
        for key, _ in wanted.searches:
            pair = Metadata.alias()
            query = query.join_from(Schedule, pair, on=pair.schedule_key == Schedule.key)
            query = query.where(pair.name == key).select_extend(pair.value)
        with closing(self._sifted(tx.stream(query))) as rows:
            yield from islice(rows, limit)

    def _sifted(self, rows: Iterator[Row]) -> Generator[Row, None, None]:
        searches, reach = [search for _, search in self.wanted.searches], self.reach
        end, is_bounded = -len(searches) - 3, reach != EVERYTHING
        for row in rows:
            destination, tenant_id, roles, *values = row[end:]
            if all(map(call, searches, values)) and (
                not is_bounded or reach.holds(destination, tenant_id, split_roles(roles))
            ):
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
        if reach.destinations is not None and all(map(is_route, reach.destinations)):
            yield Schedule.destination.in_(sorted(reach.destinations))
        if wanted.q:
            place = getattr(fn, tx.dialect.contains)
            yield (place(Schedule.folded_name, wanted.q.casefold()) > 0) | (place(Schedule.id, wanted.q) == 1)


class Order(NamedTuple):
    sort: str = "name"
    reverse: bool = False


BY_NAME = Order()


def find(
    tx: Transaction,
    selection: Selection,
    order: Order = BY_NAME,
    after: Position | None = None,
    limit: int | None = None,
) -> Matches:
    """The keys of the matches, from one snapshot. At eight bytes each, a million are no burden."""
    keys = array("q")
    last: Position | None = None
    for position in _positions(tx, selection, order, after, limit and limit + 1):
        if len(keys) == limit:
            return Matches(keys, last)
        keys.append(position[-1])
        last = position
    return Matches(keys, None)


def just_before(tx: Transaction, key: int, order: Order) -> Position:
    """The position after which a list starts with this schedule, or where it would be if it matched."""
    columns = (Standing.failing, Schedule.name) if order.sort == "attention" else (_SORTED_BY[order.sort],)
    [values] = tx.rows(_joined(*columns).where(Schedule.key == key))
    if order.sort == "attention":
        values = (1 - values[0], values[1])
    return (*values, key + 1 if order.reverse else key - 1)


def with_metadata(query: "ModelSelect[Any]", pairs: Iterable[tuple[str, str]]) -> "ModelSelect[Any]":
    for key, value in pairs:
        pair = Metadata.alias()
        query = query.join_from(Schedule, pair, on=pair.schedule_key == Schedule.key)
        query = query.where(pair.name == key, pair.value == value)
    return query


def count_using(tx: Transaction, column: str, value: str) -> int:
    count: int = tx.value(Schedule.select(fn.COUNT(Schedule.key)).where(getattr(Schedule, column) == value))
    return count


def count_failing(tx: Transaction) -> dict[str, int]:
    """By destination, as many as the list of failing schedules holds."""
    query = Standing.select(Standing.destination, fn.COUNT(Standing.schedule_key)).where(_in_states(["failing"]))
    return dict(tx.rows(query.group_by(Standing.destination)))


def count_naming(tx: Transaction, *parts: str) -> int:
    """Schedules whose target's destination has one of these parts, such as `mob:ops`."""
    query = Schedule.select(Schedule.destination, fn.COUNT(Schedule.key)).group_by(Schedule.destination)
    return sum(count for destination, count in tx.rows(query) if set(parts) & set(destination.split("/")))


def _positions(
    tx: Transaction, selection: Selection, order: Order, after: Position | None, limit: int | None
) -> Iterator[Row]:
    wanted, is_later = selection.wanted, lt if order.reverse else gt

    def ordered(by: Any, after: Position | None, *conditions: Expression) -> Iterator[Row]:
        query = _joined(by, Schedule.key)
        for condition in (*_of_standing(tx, wanted), *conditions):
            query = query.where(condition)
        query = query.order_by(*(column.desc() if order.reverse else column for column in (by, Schedule.key)))
        if after:
            query = query.where(is_later(Tuple(by, Schedule.key), Tuple(*after)))
        return selection.rows(tx, query, limit)

    only_failing = wanted.states == ["failing"]
    if order.sort != "attention":
        yield from ordered(_NAME_OF_FEW if only_failing and order.sort == "name" else _SORTED_BY[order.sort], after)
        return
    parts = [(0, _NAME_OF_FEW, _FAILING), (1, Schedule.name, _NOT_FAILING)][: 1 if only_failing else 2]
    for rank, by, condition in reversed(parts) if order.reverse else parts:
        if after is None or not is_later(after[0], rank):
            within = after[1:] if after and after[0] == rank else None
            yield from ((rank, *position) for position in ordered(by, within, condition))


def _joined(*columns: Node) -> "ModelSelect[Any]":
    return Schedule.select(*columns).join(Standing, on=Standing.schedule_key == Schedule.key)


def _of_standing(tx: Transaction, wanted: Filter) -> Iterator[Expression]:
    if wanted.states:
        yield _in_states(wanted.states)
    if wanted.without_finished_dates:
        yield Standing.finished_at.is_null()
    if wanted.paused_by is not None:
        # As text, which no damaged row can make fail. Quotes inside a string are escaped, so nothing else matches.
        yield getattr(fn, tx.dialect.contains)(Standing.data, f'"pause":{{"by":{as_json(wanted.paused_by)}') > 0


def _in_states(states: list[str]) -> Expression:
    failing = _FAILING & Standing.state.in_(["failing", "finished"])
    if states == ["failing"]:
        return failing
    return Standing.state.in_(states) | failing if "failing" in states else Standing.state.in_(states)
