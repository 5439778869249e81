"""What is owed, and when: the scheduler's questions to the database."""

from typing import NamedTuple

from peewee import fn

from meerkat_daemon.store.loading import KNOWN
from meerkat_daemon.store.tables import OpenRun, Standing
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import formats

# Steps through the index from one destination to the next, so a backlog is never read.
_SURVEY = f"""
    WITH RECURSIVE walk (destination) AS (
        SELECT min(destination) FROM standing WHERE due_at IS NOT NULL
        UNION ALL
        SELECT (SELECT min(destination) FROM standing WHERE due_at IS NOT NULL AND destination > walk.destination)
        FROM walk WHERE destination IS NOT NULL
    )
    SELECT destination, (
        SELECT due_at FROM standing WHERE due_at IS NOT NULL AND destination = walk.destination AND {KNOWN}
        ORDER BY due_at LIMIT 1
    ) FROM walk WHERE destination IS NOT NULL
    UNION ALL SELECT ' resume', (
        SELECT resume_at FROM standing WHERE resume_at IS NOT NULL AND {KNOWN} ORDER BY resume_at LIMIT 1
    )
    UNION ALL SELECT ' lease', (
        SELECT lease_until FROM open_run CROSS JOIN standing
        WHERE lease_until IS NOT NULL AND standing.schedule_key = open_run.schedule_key AND {KNOWN}
        ORDER BY lease_until LIMIT 1
    )
"""


class Agenda(NamedTuple):
    """The earliest moment of each kind."""

    due_at: dict[str, int]  # by destination
    resume_at: int | None = None
    lease_until: int | None = None


def survey(tx: Transaction) -> Agenda:
    earliest = {name: moment for name, moment in tx.sql(_SURVEY) if moment is not None}
    return Agenda(earliest, earliest.pop(" resume", None), earliest.pop(" lease", None))


def pauses_ended(tx: Transaction, now: int, limit: int) -> list[int]:
    query = Standing.select(Standing.schedule_key).where(Standing.resume_at <= now, Standing.format <= formats.CURRENT)
    return [key for (key,) in tx.rows(query.limit(limit))]


def leases_ended(tx: Transaction, now: int, limit: int) -> list[int]:
    query = OpenRun.select(OpenRun.schedule_key).join(Standing, on=Standing.schedule_key == OpenRun.schedule_key)
    query = query.where(OpenRun.lease_until <= now, Standing.format <= formats.CURRENT)
    return [key for (key,) in tx.rows(query.limit(limit))]


def written_after(tx: Transaction, moment: int) -> list[int]:
    """Reads every schedule's row. It is asked only at a start, and when the clock has been put back."""
    query = Standing.select(Standing.schedule_key).where(Standing.written_at > moment)
    return [key for (key,) in tx.stream(query)]


def overdue(tx: Transaction, moment: int) -> int:
    late = [destination for destination, due_at in survey(tx).due_at.items() if due_at <= moment]
    owed = Standing.select(fn.COUNT(Standing.due_at)).where(Standing.due_at <= moment)
    return sum(tx.value(owed.where(Standing.destination == destination)) for destination in late)
