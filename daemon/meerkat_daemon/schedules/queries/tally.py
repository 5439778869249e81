"""How many schedules there are of each kind, kept up as they change so that `status` never counts rows.

A kind is an organisation, a destination and some roles, which is all that a token's reach depends on. So the tally also
turns a reach into a condition for SQL, without the rule being written a second time.
"""

from collections import Counter
from typing import NamedTuple

from peewee import SQL, fn

from meerkat_daemon.db.tables import ANY, Condition, Schedules, Statuses, Tally, TallySumRow, TallySums
from meerkat_daemon.db.transaction import Tallied, Transaction
from meerkat_daemon.schedules.queries.lookup import is_reached
from meerkatctl.core.access.reach import EVERYTHING, Reach

_EVERY_TENANT = "*"
_ADDING = """
    (tenant_id, destination, roles, state)
    DO UPDATE SET change = tally_sum.change + excluded.change
"""


class Counted(NamedTuple):
    destination: str
    roles: str
    state: str
    schedules: int


class Reached:
    """The schedules that a token reaches, by kind."""

    def __init__(self, tx: Transaction, reach: Reach) -> None:
        self._tx, self._reach, kinds = tx, reach, _read(tx, reach.tenant_id)
        self._kinds = [it for it in kinds if is_reached(reach, it.destination, reach.tenant_id, it.roles)]

    def by_state(self) -> Counter[str]:
        return self._by("state")

    def by_destination(self) -> Counter[str]:
        return self._by("destination")

    def of_schedule(self) -> list[Condition]:
        """The conditions on `schedule` that, beside its destination, say whether it is reached."""
        reach, roles = self._reach, sorted({each.roles for each in self._kinds})
        conditions = [] if reach.tenant_id is None else [Schedules.tenant_id.concat("") == reach.tenant_id]
        return conditions if reach.roles is None else [*conditions, Schedules.roles.in_(roles)]

    def of_destination(self) -> Condition:
        """The condition on `status` that says whether its destination is."""
        if self._reach.destinations is None:
            return ANY
        return Statuses.destination.concat("").in_(sorted(self.by_destination()))

    def of_status(self) -> Condition:
        """The condition on `status` that says whether a schedule is reached."""
        condition = self.of_destination()
        if others := self.of_schedule():
            condition &= fn.EXISTS(Schedules.select(SQL("1")).where(Schedules.key == Statuses.schedule_key, *others))
        return condition

    def shared_destinations(self) -> set[str]:
        """Those that also have schedules which the token does not reach."""
        if self._reach.has_whole_routes:
            return set()
        return set(Reached(self._tx, EVERYTHING).by_destination() - self.by_destination())

    def _by(self, field: str) -> Counter[str]:
        found = Counter[str]()
        for each in self._kinds:
            found[getattr(each, field)] += each.schedules
        return +found


def fold(tx: Transaction) -> None:
    """Adds the changes to the sums, once there are many."""
    if tx.count(Tally) <= 100:
        return
    sums = Counter[Tallied]()
    columns = Tally.tenant_id, Tally.destination, Tally.roles, Tally.state, Tally.change
    for tenant_id, destination, roles, state, change in tx.rows(Tally.delete().returning(*columns)):
        for under in (_EVERY_TENANT, tenant_id) if tenant_id else (_EVERY_TENANT,):
            sums[under, destination, roles, state] += change
    # In order, so that two nodes cannot deadlock.
    if rows := [TallySumRow(*kind, change) for kind, change in sorted(sums.items()) if change]:
        tx.insert(rows, _ADDING)
        touched = sorted({row.tenant_id for row in rows})[:1000]
        tx.run(TallySums.delete().where(TallySums.tenant_id.in_(touched), TallySums.change == 0))


def _read(tx: Transaction, tenant_id: str | None) -> list[Counted]:
    """One organisation's, or all together."""
    query = """
        SELECT destination, roles, state, CAST(sum(change) AS bigint) FROM (
            SELECT * FROM tally_sum WHERE tenant_id = ?
            UNION ALL SELECT tenant_id, destination, roles, state, change FROM tally
            WHERE CAST(? AS text) IN (tenant_id, '*')
        ) AS both_of_them GROUP BY destination, roles, state
    """
    wanted = tenant_id or _EVERY_TENANT
    return [Counted(*row) for row in tx.sql(query, wanted, wanted) if row[-1]]
