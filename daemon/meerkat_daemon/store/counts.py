"""Counts of schedules that no tally keeps."""

from peewee import JOIN, fn

from meerkat_daemon.store.selection import is_failing
from meerkat_daemon.store.tables import OpenRuns, Schedules, Statuses
from meerkat_daemon.store.transaction import Transaction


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
