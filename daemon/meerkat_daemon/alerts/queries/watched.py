"""Finds the schedules that are in some trouble, by the indexes that hold only those."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

from peewee import JOIN, SQL, Case, fn

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import (
    Batches,
    BatchTurns,
    Condition,
    History,
    OpenRuns,
    Query,
    Record,
    Schedules,
    Statuses,
)
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import loading
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import history, owed, record
from meerkatctl.core.access.reach import EVERYTHING

_STAMP_SCALE = 2**30  # so that a sum of stamps cannot overflow
_SUCCESSES_READ = 100  # the latest. When a run began is only in its JSON

SILENT: Condition = Statuses.silent.is_null(False)


TROUBLED: Condition = Statuses.trouble.is_null(False)


def stuck(now: int) -> Condition:
    return Statuses.schedule_key.in_(OpenRuns.select(OpenRuns.schedule_key).where(OpenRuns.stuck_at <= now))


def next_stuck_at(tx: Transaction, now: int) -> int | None:
    moment: int | None = tx.value(OpenRuns.select(fn.MIN(OpenRuns.stuck_at)).where(OpenRuns.stuck_at > now))
    return moment


def undone(at_least: int) -> Condition:
    return TROUBLED & ((Statuses.is_struggling == 1) | record.undone_since_success(at_least))


class Signature(NamedTuple):
    """Of a destination's schedules in some trouble. It changes whenever one comes, goes or is written."""

    of_all: Values = ()
    of_the_earlier: Values = ()  # without those that were written after a given moment
    last_written: int = 0


def signatures(tx: Transaction, condition: Condition, earlier_until: int) -> dict[str, Signature]:
    stamp = Statuses.stamp / _STAMP_SCALE
    parts = (stamp, Case(None, [(Statuses.written_at <= earlier_until, stamp)]))
    sums = (total(part) for part in parts for total in (fn.COUNT, fn.SUM))
    query = Statuses.select(Statuses.destination, *sums, fn.MAX(Statuses.written_at)).where(condition)
    rows = tx.rows(query.group_by(Statuses.destination.concat(""), Statuses.destination))
    return {row[0]: Signature(row[1:3], row[3:5], row[5]) for row in rows}


def causes(
    tx: Transaction, selection: Selection, condition: Condition, destinations: Collection[str]
) -> Iterator[Values]:
    """The destination, the key and the trouble of each."""
    return selection.among(tx, selected(selection, condition, destinations).select_extend(Statuses.trouble), None)


def selected(selection: Selection, condition: Condition, destinations: Collection[str]) -> Query:
    """Gives the destination and the key of each. It leaves out the selection's `filters_in_python`."""
    query = _select(selection, condition, Statuses.destination, Statuses.schedule_key)
    return query.where(Statuses.destination.concat("").in_(list(destinations)))


def undone_before_a_success(tx: Transaction, selection: Selection, since: int) -> Iterator[Values]:
    """The destination, key, runs and row of turns left undone since then, whose schedules are in no trouble now."""
    query = Record.select(Statuses.destination, Record.schedule_key, Record.runs, Record.ordinal)
    query = query.join(Statuses, JOIN.CROSS).where(
        Statuses.schedule_key == Record.schedule_key, Statuses.trouble.is_null()
    )
    query = query.where(record.in_outcome_index("undone"), Record.ended_at >= since)
    return selection.among(tx, _narrowed(selection, query), None)


def with_undone_turns(tx: Transaction, keys: Sequence[int], since: int) -> set[int]:
    """Those that have an undone turn which no success had followed by that moment, however long before it ended."""
    is_later = History.schedule_key == Record.schedule_key, History.ordinal > Record.ordinal
    success = History.select(History.ended_at).where(*is_later, History.state == "done").order_by(History.ordinal)
    query = Record.select(Record.schedule_key).where(tx.is_among(Record.schedule_key, keys))
    query = query.where(record.in_schedule_index("undone"), fn.COALESCE(success.limit(1), since) >= since)
    return {key for (key,) in tx.rows(query.distinct())}


def has_succeeded(tx: Transaction, destination: str | None, since: int, *, begun_since: int) -> bool:
    """Whether a run has, on that destination or on any."""
    query = History.select(History.data, History.ordinal).join(Statuses, JOIN.CROSS)
    query = query.where(Statuses.schedule_key == History.schedule_key, History.ended_at >= since)
    if destination:
        query = query.where(Statuses.destination.concat("") == destination)
    latest = query.where(History.state == "done").order_by(History.ended_at.desc()).limit(_SUCCESSES_READ)
    return any(history.decode(*row).started_at >= begun_since for row in tx.rows(latest))


def count(tx: Transaction, selection: Selection) -> int:
    """How many schedules it holds."""
    if selection.filters_in_python:
        return sum(1 for _ in selection.rows(tx, Schedules.select(Schedules.key), None))
    [(total,)] = selection.rows(tx, Schedules.select(fn.COUNT(SQL("*"))), 1)
    return int(total)


def owed_to(destination: str, by: int) -> Condition:
    return (Statuses.destination == destination) & owed.since(by)


def owed_between(destination: str, since: int, until: int) -> Condition:
    return owed_to(destination, until) & ~owed.since(since - 1)


def only_calling(destination: str) -> Condition:
    """The schedules that have a call in flight, and no other armed."""
    keys = OpenRuns.select(OpenRuns.schedule_key).where(OpenRuns.owner.is_null(False))
    return (
        Statuses.schedule_key.in_(keys) & Statuses.due_at.is_null() & (Statuses.destination.concat("") == destination)
    )


def retried_on(destination: str, since: int) -> Condition:
    return (Statuses.retried_since <= since) & (Statuses.destination.concat("") == destination)


def retried_destinations(tx: Transaction, since: int) -> list[str]:
    query = Statuses.select(Statuses.destination.concat("")).where(Statuses.retried_since <= since)
    return [each for (each,) in tx.rows(query.distinct())]


def first_retried_after(tx: Transaction, moment: int) -> int | None:
    query = Statuses.select(Statuses.retried_since).where(Statuses.retried_since > moment)
    found: int | None = tx.value(query.order_by(Statuses.retried_since).limit(1))
    return found


def each_once(conditions: Iterable[Condition]) -> Iterator[Condition]:
    """Each without the schedules of those before it."""
    earlier: list[Condition] = []
    for condition in conditions:
        yield reduce(and_, earlier, condition)
        earlier.append(~fn.COALESCE(condition, SQL("false")))


def _in_batches_since(moment: int) -> Query:
    """The destination and the key of schedules whose turns have waited in a batch since then."""
    old = record.RUNNING_BATCHES.where(Batches.created_at <= moment)
    waits = BatchTurns.batch_key.in_(old) & BatchTurns.state.in_(["next", "sent"])
    return BatchTurns.select(BatchTurns.destination, BatchTurns.schedule_key).where(waits)


def batch_destinations(tx: Transaction, moment: int) -> list[str]:
    return [each for (each,) in tx.rows(_in_batches_since(moment).select(BatchTurns.destination).distinct())]


def owed_by_a_batch(destination: str, moment: int) -> Condition:
    keys = _in_batches_since(moment).select(BatchTurns.schedule_key).where(BatchTurns.destination == destination)
    return Statuses.schedule_key.in_(keys)


def owed_while_paused(destination: str, by: int) -> Condition:
    is_waiting = (Statuses.owed_since <= by) & (Statuses.open_runs == SQL("0"))
    return is_waiting & (Statuses.state == "paused") & (Statuses.destination.concat("") == destination)


def by_destination(tx: Transaction, selection: Selection, condition: Condition) -> Counter[str]:
    if selection.filters_in_python:
        rows = selection.among(tx, _select(selection, condition, Statuses.destination), None)
        return Counter(destination for (destination,) in rows)
    query = _select(selection, condition, Statuses.destination, fn.COUNT(SQL("*")))
    return Counter(dict(tx.rows(query.group_by(Statuses.destination))))


def some(tx: Transaction, selection: Selection, condition: Condition, limit: int) -> list[Stored]:
    rows = selection.among(tx, _select(selection, condition, Statuses.schedule_key), limit)
    return loading.read(tx, [key for (key,) in rows])


def _select(selection: Selection, condition: Condition, *columns: Any) -> Query:
    """The troubled are few, or else most schedules are troubled. So they lead, and the filters follow."""
    return _narrowed(selection, Statuses.select(*columns).where(condition))


def _narrowed(selection: Selection, query: Query) -> Query:
    if selection.wanted.is_empty and selection.reach == EVERYTHING:
        return query
    query = query.join(Schedules, JOIN.CROSS).where(Schedules.key == Statuses.schedule_key)
    return query.where(*(each.following for each in selection.indexed_filters()))
