"""What is known of a schedule from its columns alone, even when its JSON cannot be read."""

from collections.abc import Sequence

from msgspec import Struct

from meerkat_daemon.events import ScheduleRef, SchedulesDeleted, SessionRunEnded
from meerkat_daemon.store import copies, erasure
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core import formats
from meerkatctl.core.targets.destinations import is_route

JOINED = "FROM standing JOIN schedule ON schedule.key = standing.schedule_key"


class Entry(Struct, gc=False):
    key: int
    id: str
    name: str
    state: str
    destination: str
    tenant_id: str | None
    joined_roles: str
    format: int

    @property
    def roles(self) -> list[str]:
        return split_roles(self.joined_roles)

    @property
    def is_newer(self) -> bool:
        """Whether only a later version can read it."""
        return self.format > formats.CURRENT


_COLUMNS = "key, id, name, state, schedule.destination, tenant_id, roles, format"


def by_keys(tx: Transaction, keys: Sequence[int], *, lock: bool = False) -> list[Entry]:
    return _select(tx, f"schedule_key {tx.dialect.in_keys}", tx.dialect.keys(keys), lock)


def by_id(tx: Transaction, schedule_id: str, *, lock: bool = False) -> Entry | None:
    return next(iter(_select(tx, "id = ?", schedule_id, lock)), None)


def keys_by_id(tx: Transaction, ids: Sequence[str]) -> dict[str, int]:
    given = tx.dialect.rows_from_json((("id", str),))
    query = f"SELECT schedule.id, key FROM ({given}) AS given JOIN schedule ON schedule.id = given.id"
    return dict(tx.sql(query, as_json([[each] for each in ids])))


def delete(tx: Transaction, locked: Sequence[Entry]) -> None:
    """Deletes the schedules, with their history."""
    if not locked:
        return
    keys = [each.key for each in locked]
    if with_targets := [each.key for each in locked if not is_route(each.destination)]:
        in_hand = f"SELECT session, id FROM open_run WHERE session IS NOT NULL AND schedule_key {tx.dialect.in_keys}"
        tx.events += (SessionRunEnded(*row) for row in tx.sql(in_hand, tx.dialect.keys(with_targets)))
    copies.forget(tx, keys)
    erasure.begin(tx, keys)
    for table in ("open_run", "metadata", "standing"):
        tx.delete(table, keys)
    tx.delete("schedule", keys, column="key")
    tx.tally.subtract(each.state for each in locked)
    tx.events.append(SchedulesDeleted([ScheduleRef(it.id, it.destination, it.tenant_id, it.roles) for it in locked]))


def split_roles(column: str) -> list[str]:
    return column.split(",") if column else []


def _select(tx: Transaction, where: str, parameter: str, lock: bool) -> list[Entry]:
    source = f"{JOINED} WHERE {where} ORDER BY schedule_key"
    if lock and tx.dialect.shared:
        # Locked first and read after: a join that waited for the lock would see the schedule from before the wait.
        tx.sql(f"SELECT 1 {source} {tx.dialect.lock}", parameter)
    return [Entry(*values) for values in tx.sql(f"SELECT {_COLUMNS} {source}", parameter)]
