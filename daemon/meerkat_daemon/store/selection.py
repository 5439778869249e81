"""Narrows a query on schedules to a filter and a token's reach. Every list passes through here."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any, NamedTuple

from peewee import SQL, Expression, ModelSelect, fn

from meerkat_daemon.events import ScheduleRef
from meerkat_daemon.store import narrowing
from meerkat_daemon.store.dialects.base import Values
from meerkat_daemon.store.entries import split_roles
from meerkat_daemon.store.narrowing import Narrowing
from meerkat_daemon.store.tables import LIVE, TRASHED, Source, Standing, Trash
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core.access.reach import EVERYTHING, Reach
from meerkatctl.core.schedules.filters import Filter, Search
from meerkatctl.core.targets.destinations import is_mob, is_route


class Selection(NamedTuple):
    wanted: Filter
    reach: Reach
    source: Source = LIVE

    def rows(self, tx: Transaction, query: "ModelSelect[Any]", limit: int | None) -> Iterator[Values]:
        """The rows of a query on `schedule` that the selection holds."""
        for condition in narrowing.conditions(tx, self.narrowings()):
            query = query.where(condition)
        return self.among(tx, query, limit)

    def among(self, tx: Transaction, query: "ModelSelect[Any]", limit: int | None) -> Iterator[Values]:
        """As `rows`, for a query that has the conditions of the `narrowings` already."""
        if text := self.wanted.q:
            place, schedule = getattr(fn, tx.dialect.contains), self.source.schedule
            query = query.where((place(schedule.folded_name, text.casefold()) > 0) | (place(schedule.id, text) == 1))
        if not self.wanted.searches and self.reach == EVERYTHING:
            yield from tx.rows(query.limit(limit)) if limit else tx.stream(query)
            return
        with closing(self._filtered_here(tx, query)) as rows:
            yield from islice(rows, limit)

    def _filtered_here(self, tx: Transaction, query: "ModelSelect[Any]") -> Generator[Values, None, None]:
        """Searches run in Python, so that they are RE2 on both databases. So does the reach, which SQL only narrows.

        What they need is selected after the query's own columns, and cut off again.
        """
        own_columns, schedule = len(query.selected_columns), self.source.schedule
        query = query.select_extend(schedule.destination, schedule.tenant_id, schedule.roles)
        for key, _ in self.wanted.searches:
            pair = self.source.metadata.alias()
            query = query.join_from(schedule, pair, on=pair.schedule_key == schedule.key)
            query = query.where(pair.name == key).select_extend(pair.value)
        searches = [search for _, search in self.wanted.searches]
        for row in tx.stream(query):
            destination, tenant_id, roles, *values = row[own_columns:]
            if _all_match(searches, values) and self._reaches(destination, tenant_id, roles):
                yield row[:own_columns]

    def _reaches(self, destination: str, tenant_id: str | None, roles: str) -> bool:
        return self.reach == EVERYTHING or self.reach.holds(ScheduleRef("", destination, tenant_id, split_roles(roles)))

    def of_standing(self, tx: Transaction) -> Iterator[Expression]:
        """The conditions on where a schedule stands. The query must have that table."""
        wanted, standing = self.wanted, self.source.standing
        if wanted.states:
            yield reduce(or_, (_is_in(standing, state) for state in dict.fromkeys(wanted.states)))
        if self.source is TRASHED and wanted.since is not None:
            yield Trash.deleted_at >= wanted.since
        if wanted.deleted_by is not None:
            yield Trash.deleted_by == wanted.deleted_by
        if wanted.without_finished_dates:
            yield Standing.finished_at.is_null()
        if wanted.paused_by is not None:
            # As text, which no damaged row can make fail. Quotes inside a string are escaped, so nothing else matches.
            yield getattr(fn, tx.dialect.contains)(standing.data, f'"pause":{{"by":{as_json(wanted.paused_by)}') > 0

    def narrowings(self) -> list[Narrowing]:
        wanted, reach, source = self
        schedule = source.schedule
        found = [narrowing.by_metadata(key, value, source) for key, value in wanted.exact]
        for column, value in (
            (schedule.tenant_id, wanted.tenant),
            (schedule.tenant_id, reach.tenant_id),
            (schedule.name, wanted.name),
            (schedule.id, wanted.id),
        ):
            if value is not None:
                found.append(narrowing.by_column(column, [value]))
        if wanted.route is not None and is_mob(wanted.route):
            found.append(narrowing.by_prefix(schedule.destination, f"{wanted.route}/"))
        elif wanted.route is not None:
            found.append(narrowing.by_column(schedule.destination, [wanted.route]))
        if reach.destinations is not None and all(map(is_route, reach.destinations)):
            found.append(narrowing.by_column(schedule.destination, sorted(reach.destinations)))
        return found


def is_failing(standing: type[Standing | Trash]) -> Expression:
    """The `failing` column is set when no run has succeeded since a failure, and for a silent schedule."""
    return (standing.failing == SQL("1")) & standing.state.in_(["failing", "finished"])  # only a literal uses its index


def _is_in(standing: type[Standing | Trash], state: str) -> Expression:
    if state == "silent":
        return standing.silent.is_null(False)
    return is_failing(standing) if state == "failing" else standing.state == state


def _all_match(searches: list[Search], values: list[str]) -> bool:
    return all(search(value) for search, value in zip(searches, values, strict=True))
