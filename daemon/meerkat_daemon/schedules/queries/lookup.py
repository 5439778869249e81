"""Locks schedules, and finds them by their columns alone, which works even when their JSON cannot be read."""

from collections.abc import Sequence

from msgspec import Struct

from meerkat_daemon.db.pipeline import Reply
from meerkat_daemon.db.transaction import Tallied, Transaction, as_json
from meerkat_daemon.events import ScheduleRef
from meerkatctl.core.access.reach import EVERYTHING, Reach

JOINED = "FROM status JOIN schedule ON schedule.key = status.schedule_key"
OF_LISTED = "JOIN status ON schedule_key = listed JOIN schedule ON key = listed"  # follows the dialect's `from_keys`


class Entry(Struct, gc=False):
    key: int
    id: str
    name: str
    state: str
    destination: str
    tenant_id: str | None
    joined_roles: str

    @property
    def roles(self) -> list[str]:
        return split_roles(self.joined_roles)

    @property
    def tallied(self) -> Tallied:
        return self.tenant_id or "", self.destination, self.joined_roles, self.state


_COLUMNS = "key, id, name, state, schedule.destination, tenant_id, roles"


def lock(tx: Transaction, keys: Sequence[int], *, unless_held: bool = False) -> Sequence[int]:
    """Returns those that it got. Every transaction waits for locks in key order, so none deadlocks.

    Lock first and read after: a join that waited for the lock would see the schedule from before the wait.
    """
    if not tx.dialect.shared:
        return keys
    query = f"SELECT schedule_key FROM status WHERE schedule_key {tx.dialect.in_keys} ORDER BY schedule_key"
    clause = tx.dialect.lock_or_skip if unless_held else tx.dialect.lock
    return [key for (key,) in tx.of_keys(f"{query} {clause}", keys)]


def stamps(tx: Transaction, keys: Sequence[int], lock: str = "") -> Reply:
    """Gives each key with its row's stamp."""
    query = f"SELECT schedule_key, stamp FROM status WHERE schedule_key {tx.dialect.in_keys} {lock}"
    return tx.send(query, tx.dialect.keys(keys))


def by_keys(tx: Transaction, keys: Sequence[int]) -> list[Entry]:
    query = f"SELECT {_COLUMNS} {JOINED} WHERE schedule_key {tx.dialect.in_keys} ORDER BY schedule_key"
    return [Entry(*values) for values in tx.of_keys(query, keys)]


def by_id(tx: Transaction, schedule_id: str, *, lock: bool = False) -> Entry | None:
    if lock and tx.dialect.shared:
        tx.send(f"SELECT 1 {JOINED} WHERE id = ? {tx.dialect.lock}", schedule_id)
    found = tx.sql(f"SELECT {_COLUMNS} {JOINED} WHERE id = ?", schedule_id)
    return Entry(*found[0]) if found else None


def by_ids(tx: Transaction, ids: Sequence[str]) -> list[Entry]:
    query = f"SELECT key FROM {tx.given(id=str)} JOIN schedule ON schedule.id = given.id"
    return by_keys(tx, [key for (key,) in tx.sql(query, as_json([[each] for each in ids]))])


def lock_ids_unless_held(tx: Transaction, ids: Sequence[str]) -> list[int]:
    """Returns the keys of those that it got."""
    named = f"{tx.given(id=str)} JOIN schedule ON schedule.id = given.id JOIN status ON schedule_key = key"
    query = f"SELECT key FROM {named} {tx.dialect.lock_or_skip}"
    return [key for (key,) in tx.sql(query, as_json([[each] for each in ids]))]


def all_with_open_runs(tx: Transaction) -> list[int]:
    return [key for (key,) in tx.sql("SELECT DISTINCT schedule_key FROM open_run")]


def keys_with_open_runs(tx: Transaction, among: Sequence[int]) -> list[int]:
    query = f"SELECT schedule_key {tx.dialect.from_keys} JOIN status ON schedule_key = listed WHERE open_runs > 0"
    return [key for (key,) in tx.of_keys(query, among)]


def keys_expecting_success(tx: Transaction, among: Sequence[int]) -> list[int]:
    query = f"SELECT key FROM schedule WHERE key {tx.dialect.in_keys} AND expects_success = 1"
    return [key for (key,) in tx.of_keys(query, among)]


def is_reached(reach: Reach, destination: str, tenant_id: str | None, joined_roles: str) -> bool:
    """Whether a token reaches the schedules that have these columns."""
    return reach == EVERYTHING or reach.holds(ScheduleRef("", destination, tenant_id, split_roles(joined_roles)))


def split_roles(column: str) -> list[str]:
    return column.split(",") if column else []
