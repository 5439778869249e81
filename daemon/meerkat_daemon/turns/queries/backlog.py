"""Counts the turns that are owed, whatever they wait for. Only a schedule that owes several has to be read."""

from collections.abc import Iterator
from itertools import islice

from peewee import SQL, fn

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import Condition, OpenRuns, Statuses
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import loading
from meerkat_daemon.turns.queries import owed, record
from meerkatctl.core import lifecycle
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.wire import Backlog


def by_route(tx: Transaction, now: int, within: Condition) -> list[Backlog]:
    """The oldest first."""
    found: dict[str, Backlog] = {}
    for destination, turns, due_at in _parts(tx, now, within):
        route, oldest = route_label(destination), due_at // 1000
        backlog = found.setdefault(route, Backlog(route=route, turns=0, oldest_due_at=oldest))
        backlog.turns, backlog.oldest_due_at = backlog.turns + turns, min(backlog.oldest_due_at, oldest)
    return sorted(found.values(), key=lambda each: (each.oldest_due_at, each.route))


def _parts(tx: Transaction, now: int, within: Condition) -> Iterator[Values]:
    """Each is a destination, a number of turns, and when the oldest of them was due."""
    owes_one = Statuses.owes_more_at.is_null() | (Statuses.owes_more_at > now)
    oldest = fn.MIN(fn.COALESCE(Statuses.owed_since, Statuses.due_at))
    for condition in (each & within for each in _owing(tx, now)):
        query = Statuses.select(Statuses.destination.concat(""), fn.COUNT(SQL("*")), oldest).where(condition, owes_one)
        yield from tx.rows(query.group_by(SQL("1")))
        keys = iter(tx.rows(Statuses.select(Statuses.schedule_key).where(condition, Statuses.owes_more_at <= now)))
        while part := [key for (key,) in islice(keys, 1000)]:
            for schedule in tx.while_wanted(loading.read(tx, part)):
                turns = (each for each in lifecycle.in_hand(schedule, now) if each.outcome == "owed")
                yield from ((schedule.spec.destination, each.count, each.first_due_at) for each in turns)
    yield from tx.rows(record.waiting_in_batches(within))


def _owing(tx: Transaction, now: int) -> Iterator[Condition]:
    """Three kinds of schedule, each with its index: plainly due, paused or with a try waiting, and running."""
    if late := owed.late_destinations(tx, now, ()):
        yield Statuses.destination.in_(late) & (Statuses.due_at <= now) & Statuses.owed_since.is_null()
    yield (Statuses.owed_since <= now) & (Statuses.open_runs == SQL("0"))  # only a literal uses its index
    yield Statuses.schedule_key.in_(OpenRuns.select(OpenRuns.schedule_key)) & (Statuses.owed_since + 0 <= now)
