"""What is owed, and when: the scheduler's questions to the database."""

from collections.abc import Callable, Container, Mapping
from functools import partial

from peewee import fn

from meerkat_daemon.events import WorkOwed
from meerkat_daemon.store.pipeline import Reply
from meerkat_daemon.store.tables import OpenRuns, Statuses
from meerkat_daemon.store.transaction import Transaction, as_json

# Steps through the index from one destination to the next, so a backlog is never read.
_OWING = "SELECT destination FROM status WHERE due_at IS NOT NULL"
_DESTINATIONS = f"""
    WITH RECURSIVE walk (destination) AS (
        SELECT ({_OWING} ORDER BY destination LIMIT 1)
        UNION ALL
        SELECT ({_OWING} AND destination > walk.destination ORDER BY destination LIMIT 1)
        FROM walk WHERE destination IS NOT NULL
    )
    SELECT destination, 0 AS floor FROM walk WHERE destination IS NOT NULL
"""
_EARLIEST = """
    SELECT destination, (
        SELECT due_at FROM status WHERE destination = given.destination AND due_at >= given.floor
        ORDER BY due_at LIMIT 1
    )
"""
_TIMERS = """
    SELECT (
        SELECT timer_at FROM status WHERE timer_at IS NOT NULL ORDER BY timer_at LIMIT 1
    ), (
        SELECT lease_until FROM open_run WHERE lease_until IS NOT NULL ORDER BY lease_until LIMIT 1
    )
"""


def survey(tx: Transaction) -> WorkOwed:
    """All that is owed. It takes time for each destination that has a turn to come."""
    return _read(tx.send(f"{_EARLIEST} FROM ({_DESTINATIONS}) AS given"), tx.send(_TIMERS))


def look_again(tx: Transaction, floors: Mapping[str, int], *, with_timers: bool) -> Callable[[], WorkOwed]:
    """Gives what is next for these destinations, each from its floor on."""
    given = tx.given(destination=str, floor=int)
    earliest = tx.send(f"{_EARLIEST} FROM {given}", as_json(list(floors.items()))) if floors else None
    return partial(_read, earliest, tx.send(_TIMERS) if with_timers else None)


def _read(earliest: Reply | None, timers: Reply | None) -> WorkOwed:
    due_at = {destination: moment for destination, moment in earliest.rows if moment is not None} if earliest else {}
    return WorkOwed(due_at, *timers.rows[0]) if timers else WorkOwed(due_at)


def timers_ended(tx: Transaction, now: int, limit: int) -> list[int]:
    query = Statuses.select(Statuses.schedule_key).where(Statuses.timer_at <= now)
    return [key for (key,) in tx.rows(query.limit(limit))]


def leases_ended(tx: Transaction, now: int, limit: int) -> list[int]:
    query = OpenRuns.select(OpenRuns.schedule_key).where(OpenRuns.lease_until <= now)
    return [key for (key,) in tx.rows(query.limit(limit))]


def written_after(tx: Transaction, moment: int) -> list[int]:
    """Reads every schedule's row. It is asked only at a start, and when the clock has been put back."""
    query = Statuses.select(Statuses.schedule_key).where(Statuses.written_at > moment)
    return [key for (key,) in tx.stream(query)]


def late_destinations(tx: Transaction, moment: int, excused: Container[str]) -> list[str]:
    return [key for key, due_at in survey(tx).due_at.items() if due_at <= moment and key not in excused]


def overdue(tx: Transaction, moment: int, excused: Container[str]) -> int:
    late = late_destinations(tx, moment, excused)
    owed = Statuses.select(fn.COUNT(Statuses.due_at)).where(Statuses.due_at <= moment)
    return sum(tx.value(owed.where(Statuses.destination == destination)) for destination in late)
