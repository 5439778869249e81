"""What is owed, and when: the scheduler's questions to the database."""

from typing import Any, NamedTuple

from peewee import fn

from meerkat_daemon.store.tables import OpenRun, Standing
from meerkat_daemon.store.transaction import Transaction

# Steps through the index from one destination to the next, so a backlog is never read.
_SURVEY = """
    WITH RECURSIVE walk (destination) AS (
        SELECT min(destination) FROM standing WHERE due_at IS NOT NULL
        UNION ALL
        SELECT (SELECT min(destination) FROM standing WHERE due_at IS NOT NULL AND destination > walk.destination)
        FROM walk WHERE destination IS NOT NULL
    )
    SELECT destination, (SELECT min(due_at) FROM standing WHERE due_at IS NOT NULL AND destination = walk.destination)
    FROM walk WHERE destination IS NOT NULL
    UNION ALL SELECT ' resume', min(resume_at) FROM standing WHERE resume_at IS NOT NULL
    UNION ALL SELECT ' lease', min(lease_until) FROM open_run WHERE lease_until IS NOT NULL
"""


class Agenda(NamedTuple):
    """The earliest moment of each kind."""

    due_at: dict[str, int]  # by destination
    resume_at: int | None = None
    lease_until: int | None = None


def survey(tx: Transaction) -> Agenda:
    earliest: dict[str, Any] = dict(tx.sql(_SURVEY))
    return Agenda(earliest, earliest.pop(" resume"), earliest.pop(" lease"))


def pauses_ended(tx: Transaction, now: int, most: int) -> list[int]:
    query = Standing.select(Standing.schedule_key).where(Standing.resume_at <= now).limit(most)
    return [key for (key,) in tx.rows(query)]


def leases_ended(tx: Transaction, now: int, most: int) -> list[int]:
    query = OpenRun.select(OpenRun.schedule_key).where(OpenRun.lease_until <= now).limit(most)
    return [key for (key,) in tx.rows(query)]


def written_after(tx: Transaction, moment: int) -> list[int]:
    """Reads every schedule's row. It is asked only at a start, and when the clock has been put back."""
    query = Standing.select(Standing.schedule_key).where(Standing.written_at > moment)
    return [key for (key,) in tx.stream(query)]


def overdue(tx: Transaction, moment: int) -> int:
    late = [destination for destination, due_at in survey(tx).due_at.items() if due_at <= moment]
    owed = Standing.select(fn.COUNT(Standing.due_at)).where(Standing.due_at <= moment)
    return sum(tx.value(owed.where(Standing.destination == destination)) for destination in late)
