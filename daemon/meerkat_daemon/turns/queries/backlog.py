"""Counts the turns that are owed, whatever they wait for. Only a schedule that owes several has to be read."""

from collections.abc import Iterator

from peewee import SQL, fn

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import Condition, OpenRuns, Statuses
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import loading
from meerkat_daemon.turns.queries import owed, record
from meerkatctl.core import lifecycle
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.wire import Backlog

_MOST_READ = 10_000  # schedules. Beyond that, each counts as two turns, so that status stays quick in an outage


def by_route(tx: Transaction, now: int, within: Condition) -> list[Backlog]:
    """The oldest first."""
    found: dict[str, Backlog] = {}
    for destination, turns, due_at, is_exact in _parts(tx, now, within):
        route, oldest = route_label(destination), due_at // 1000
        backlog = found.setdefault(route, Backlog(route=route, turns=0, oldest_due_at=oldest))
        backlog.turns, backlog.oldest_due_at = backlog.turns + turns, min(backlog.oldest_due_at, oldest)
        backlog.at_least |= not is_exact
    return sorted(found.values(), key=lambda each: (each.oldest_due_at, each.route))


def _parts(tx: Transaction, now: int, within: Condition) -> Iterator[Values]:
    """Each is a destination, a number of turns, when the oldest of them was due, and whether the number is exact."""
    owes_more = fn.COALESCE(Statuses.owes_more_at, now + 1) <= now
    oldest = fn.MIN(fn.COALESCE(fn.NULLIF(Statuses.owed_since, 0), Statuses.due_at, Statuses.next_at, now))
    may_read = _MOST_READ
    for condition in (each & within for each in _owing(tx, now)):
        query = Statuses.select(Statuses.destination.concat(""), owes_more, fn.COUNT(SQL("*")), oldest).where(condition)
        to_read = []
        for destination, several, count, due_at in tx.rows(query.group_by(SQL("1, 2"))):
            if several and count <= may_read:
                may_read -= count
                to_read.append(destination)
            else:
                yield destination, count * (2 if several else 1), due_at, not several
        if to_read:
            chosen = condition & owes_more & Statuses.destination.concat("").in_(to_read)
            keys = [key for (key,) in tx.rows(Statuses.select(Statuses.schedule_key).where(chosen))]
            for schedule in loading.read(tx, keys):
                turns = (each for each in lifecycle.in_hand(schedule, now) if each.outcome == "owed")
                yield from ((schedule.spec.destination, each.count, each.first_due_at, True) for each in turns)
    yield from ((*row, True) for row in tx.rows(record.waiting_in_batches(within)))


def _owing(tx: Transaction, now: int) -> Iterator[Condition]:
    """Three kinds of schedule, each with its index: plainly due, paused or with a try waiting, and running."""
    if late := owed.late_destinations(tx, now, ()):
        yield Statuses.destination.in_(late) & (Statuses.due_at <= now) & Statuses.owed_since.is_null()
    yield (Statuses.owed_since <= now) & (Statuses.open_runs == SQL("0"))  # only a literal uses its index
    yield Statuses.schedule_key.in_(OpenRuns.select(OpenRuns.schedule_key)) & (Statuses.owed_since + 0 <= now)
