"""Narrows a query on schedules to a filter and a token's reach. Every list passes through here."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any, NamedTuple

from peewee import SQL, fn

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import ANY, LIVE, TRASHED, Condition, Query, Source, Statuses, Trash
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import indexes
from meerkat_daemon.schedules.queries.indexes import IndexedFilter
from meerkat_daemon.schedules.queries.lookup import is_reached
from meerkatctl.core.access.reach import EVERYTHING, Reach
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.targets.destinations import is_mob, is_route
from meerkatctl.core.values.expressions import Search


class Selection(NamedTuple):
    wanted: Filter
    reach: Reach
    source: Source = LIVE

    @property
    def filters_in_python(self) -> bool:
        """If so, SQL can neither count nor limit its matches."""
        return bool(self.wanted.searches) or self.reach != EVERYTHING

    def rows(self, tx: Transaction, query: Query, limit: int | None) -> Iterator[Values]:
        """The rows of a query on `schedule` that the selection holds."""
        return self.among(tx, query.where(ANY, *indexes.conditions(tx, self.indexed_filters())), limit)

    def among(self, tx: Transaction, query: Query, limit: int | None, *, is_grouped: bool = False) -> Iterator[Values]:
        """As `rows`, for a query that has the conditions of the `indexed_filters` already."""
        if text := self.wanted.q:
            place, schedule = getattr(fn, tx.dialect.contains), self.source.schedule
            query = query.where((place(schedule.folded_name, text.casefold()) > 0) | (place(schedule.id, text) == 1))
        if not self.filters_in_python:
            yield from tx.rows(query.limit(limit)) if limit else tx.stream(query)
            return
        with closing(self._filtered_here(tx, query, is_grouped)) as rows:
            yield from islice(rows, limit)

    def _filtered_here(self, tx: Transaction, query: Query, is_grouped: bool) -> Generator[Values, None, None]:
        """Searches run in Python, so that they are RE2 on both databases. So does the reach, which SQL only narrows.

        What they need is selected after the query's own columns, and cut off again.
        """
        own_columns, schedule = len(query.selected_columns), self.source.schedule
        query = query.select_extend(schedule.destination, schedule.tenant_id, schedule.roles)
        for key, _ in self.wanted.searches:
            pair = self.source.metadata.alias()
            query = query.join_from(schedule, pair, on=pair.schedule_key == schedule.key)
            query = query.where(pair.name == key).select_extend(pair.value)
        if is_grouped:
            query = query.group_by_extend(*query.selected_columns[own_columns:])
        searches = [search for _, search in self.wanted.searches]
        for row in tx.stream(query):
            destination, tenant_id, roles, *values = row[own_columns:]
            if _all_match(searches, values) and is_reached(self.reach, destination, tenant_id, roles):
                yield row[:own_columns]

    def of_status(self) -> Iterator[Condition]:
        """The conditions on where a schedule stands. The query must have that table."""
        wanted, status = self.wanted, self.source.status
        if wanted.states:
            yield reduce(or_, (_is_in(status, state, wanted.now) for state in dict.fromkeys(wanted.states)))
        if self.source is TRASHED and wanted.since is not None:
            yield Trash.deleted_at >= wanted.since
        if wanted.deleted_by is not None:
            yield Trash.deleted_by == wanted.deleted_by
        if wanted.without_finished_dates:
            yield Statuses.retained_from.is_null()
        if wanted.paused_by is not None:
            yield status.paused_by == wanted.paused_by

    def indexed_filters(self) -> list[IndexedFilter]:
        wanted, reach, source = self
        schedule = source.schedule
        found = [indexes.by_metadata(key, value, source) for key, value in wanted.exact]
        for column, value in (
            (schedule.tenant_id, wanted.tenant),
            (schedule.tenant_id, reach.tenant_id),
            (schedule.name, wanted.name),
            (schedule.id, wanted.id),
        ):
            if value is not None:
                found.append(indexes.by_column(column, [value]))
        if wanted.route is not None and (wanted.route.endswith("*") or is_mob(wanted.route)):
            found.append(_by_labels(schedule.destination, [wanted.route]))
        elif wanted.route is not None:
            found.append(indexes.by_column(schedule.destination, [wanted.route]))
        if reach.destinations is not None:
            found.append(_by_labels(schedule.destination, sorted(reach.destinations)))
        return found


def _by_labels(column: Any, labels: list[str]) -> IndexedFilter:
    """Routes, patterns of them, and targets with all that lies under them."""
    whole = [label for label in labels if not label.endswith("*")]
    beginnings = [label[:-1] for label in labels if label.endswith("*")]
    found = indexes.by_beginning(column, whole, beginnings + [f"{label}/" for label in whole if not is_route(label)])
    if all(map(is_route, labels)) and beginnings:
        is_no_target = indexes.unestimated(fn.REPLACE(column, ":", "") == column)
        return found._replace(leading=found.leading & is_no_target, following=found.following & is_no_target)
    return found


def is_failing(status: Any) -> Condition:
    """A schedule needs attention when no run has succeeded since a failure, or when it is silent."""
    needs_attention = status.needs_attention == SQL("1")  # only a literal uses its index
    return needs_attention & status.state.in_(["failing", "finished"])


def _is_in(status: Any, state: str, now: int) -> Condition:
    if state == "overdue":
        return SQL("false") if status is Trash else status.due_at <= now
    if state == "silent":
        return status.silent.is_null(False)
    return is_failing(status) if state == "failing" else status.state == state


def _all_match(searches: list[Search], values: list[str]) -> bool:
    return all(search(value) for search, value in zip(searches, values, strict=True))
