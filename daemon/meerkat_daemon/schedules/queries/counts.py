"""Counts of schedules. Those by state are kept as a tally, so that `status` never counts rows."""

from collections import Counter

from peewee import JOIN, fn

from meerkat_daemon.db.tables import OpenRuns, Schedules, Statuses, Tally
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries.selection import is_failing


def on_route(tx: Transaction, route_id: str) -> int:
    count: int = tx.value(Schedules.select(fn.COUNT(Schedules.key)).where(Schedules.destination == route_id))
    return count


def of_tenant(tx: Transaction, tenant_id: str) -> int:
    count: int = tx.value(Schedules.select(fn.COUNT(Schedules.key)).where(Schedules.tenant_id == tenant_id))
    return count


def by_destination(tx: Transaction) -> dict[str, int]:
    return dict(
        tx.rows(Schedules.select(Schedules.destination, fn.COUNT(Schedules.key)).group_by(Schedules.destination))
    )


def failing_by_destination(tx: Transaction) -> dict[str, int]:
    """As many as the list of failing schedules holds."""
    query = Statuses.select(Statuses.destination, fn.COUNT(Statuses.schedule_key)).where(is_failing(Statuses))
    return dict(tx.rows(query.group_by(Statuses.destination)))


def open_runs_by_destination(tx: Transaction) -> dict[str, int]:
    query = OpenRuns.select(Statuses.destination, fn.COUNT(OpenRuns.id))
    query = query.join(Statuses, JOIN.CROSS).where(Statuses.schedule_key == OpenRuns.schedule_key)
    return dict(tx.rows(query.group_by(Statuses.destination)))


def by_state(tx: Transaction) -> Counter[str]:
    sums = tx.rows(Tally.select(Tally.state, fn.SUM(Tally.change)).group_by(Tally.state))
    return Counter({state: int(total) for state, total in sums})


def fold_tally(tx: Transaction) -> None:
    """Replaces the rows with their sums."""
    if tx.value(Tally.select(fn.COUNT(Tally.state))) > 100:
        for state, change in tx.rows(Tally.delete().returning(Tally.state, Tally.change)):
            tx.tally[state] += change
