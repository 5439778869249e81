"""Finds the schedules that time bears on: by a timer, a lease, a clock put back or new zone data."""

from meerkat_daemon.db.tables import OpenRuns, Statuses
from meerkat_daemon.db.transaction import Transaction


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


def armed(tx: Transaction) -> list[int]:
    """All but finished single dates, and what is set aside. It reads every row, and is asked only at a start."""
    query = Statuses.select(Statuses.schedule_key).where(Statuses.retained_from.is_null(), Statuses.fault.is_null())
    return [key for (key,) in tx.stream(query)]
