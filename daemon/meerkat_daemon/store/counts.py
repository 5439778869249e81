"""Counts of schedules that no tally keeps."""

from peewee import JOIN, fn

from meerkat_daemon.store.selection import is_failing
from meerkat_daemon.store.tables import OpenRun, Schedule, Standing
from meerkat_daemon.store.transaction import Transaction


def on_route(tx: Transaction, route_id: str) -> int:
    count: int = tx.value(Schedule.select(fn.COUNT(Schedule.key)).where(Schedule.destination == route_id))
    return count


def of_tenant(tx: Transaction, tenant_id: str) -> int:
    count: int = tx.value(Schedule.select(fn.COUNT(Schedule.key)).where(Schedule.tenant_id == tenant_id))
    return count


def by_destination(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows(Schedule.select(Schedule.destination, fn.COUNT(Schedule.key)).group_by(Schedule.destination)))


def failing_by_destination(tx: Transaction) -> dict[str, int]:
    """As many as the list of failing schedules holds."""
    query = Standing.select(Standing.destination, fn.COUNT(Standing.schedule_key)).where(is_failing(Standing))
    return dict(tx.rows(query.group_by(Standing.destination)))


def open_runs_by_destination(tx: Transaction) -> dict[str, int]:
    query = OpenRun.select(Standing.destination, fn.COUNT(OpenRun.id))
    query = query.join(Standing, JOIN.CROSS).where(Standing.schedule_key == OpenRun.schedule_key)
    return dict(tx.rows(query.group_by(Standing.destination)))
