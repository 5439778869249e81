"""Finds which destinations have turns owed, and since when."""

from collections.abc import Callable, Container, Mapping
from functools import partial

from meerkat_daemon.db import distinct
from meerkat_daemon.db.pipeline import Reply
from meerkat_daemon.db.tables import Condition, Statuses
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import WorkOwed

_OWING = distinct.destinations("status WHERE due_at IS NOT NULL")
_DESTINATIONS = f"SELECT destination, 0 AS floor FROM ({_OWING}) AS owing"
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


def everything(tx: Transaction) -> WorkOwed:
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


def late_destinations(tx: Transaction, moment: int, excused: Container[str]) -> list[str]:
    return [key for key, due_at in everything(tx).due_at.items() if due_at <= moment and key not in excused]


def since(moment: int) -> Condition:
    """The schedules whose call has been due since then. A resend is due at 0, so it counts from its turn."""
    return (Statuses.due_at <= moment) & ((Statuses.due_at > 0) | (Statuses.owed_since <= moment))


def overdue(tx: Transaction, moment: int, excused: Container[str], within: Condition) -> int:
    late = late_destinations(tx, moment, excused)
    return sum(tx.count(Statuses, since(moment), within, Statuses.destination == each) for each in late)
