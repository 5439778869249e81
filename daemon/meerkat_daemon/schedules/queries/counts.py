"""Counts of schedules. For those that `status` needs at once, see tally.py."""

from peewee import JOIN, fn

from meerkat_daemon.db.tables import ANY, Condition, OpenRuns, Schedules, Statuses
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries.selection import is_failing


def on_route(tx: Transaction, route_id: str) -> int:
    return tx.count(Schedules, Schedules.destination == route_id)


def of_tenant(tx: Transaction, tenant_id: str) -> int:
    return tx.count(Schedules, Schedules.tenant_id == tenant_id)


def failing_by_destination(tx: Transaction, within: Condition) -> dict[str, int]:
    """As many as the list of failing schedules holds."""
    query = Statuses.select(Statuses.destination, fn.COUNT(Statuses.schedule_key)).where(is_failing(Statuses))
    return dict(tx.rows(query.where(within).group_by(Statuses.destination)))


def open_runs_by_destination(tx: Transaction, within: Condition = ANY) -> dict[str, int]:
    query = OpenRuns.select(Statuses.destination, fn.COUNT(OpenRuns.id))
    query = query.join(Statuses, JOIN.CROSS).where(Statuses.schedule_key == OpenRuns.schedule_key, within)
    return dict(tx.rows(query.group_by(Statuses.destination)))
