"""Deleted schedules, kept for a while. They have tables of their own, so that no list of live ones steps over them."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from peewee import SQL, Tuple, fn

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.pages import Page, Paging, page_of_keys
from meerkat_daemon.db.tables import ANY, Query, Trash
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import erasure, loading
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.queries.lookup import OF_LISTED, Entry
from meerkat_daemon.schedules.queries.selection import Selection

_OF_THE_SCHEDULE = (
    "key, id, name, folded_name, tenant_id, roles, created_at, updated_at, created_by, spec, owner, body_size"
)
_OF_THE_STATUS = "state, needs_attention, silent, paused_by, data"
# As `loading.COLUMNS`.
_LOADED = "key, id, created_at, updated_at, created_by, spec, owner, body_size, NULL, 0, deleted_at, 0, NULL, data"


class Deleted(NamedTuple):
    schedule: Stored
    at: int
    by: str


def put(tx: Transaction, locked: Sequence[int], actor: str, scope: dict[str, str] | None, now: int) -> None:
    """They must have no open run. `scope` is that of the apply which prunes them."""
    keys, from_keys = tx.dialect.keys(locked), tx.dialect.from_keys
    move = f"""
        INSERT INTO trash ({_OF_THE_SCHEDULE}, {_OF_THE_STATUS}, destination, deleted_at, deleted_by, pruned_from)
        SELECT {_OF_THE_SCHEDULE}, {_OF_THE_STATUS}, schedule.destination, ?, ?, ?
        {from_keys} {OF_LISTED}
    """
    tx.send(move, now, actor, scope and _spelled(scope), keys)
    tx.send(f"INSERT INTO trash_metadata SELECT metadata.* {from_keys} JOIN metadata ON schedule_key = listed", keys)
    erasure.remove(tx, locked)


def purge(tx: Transaction, locked: Sequence[int]) -> None:
    erasure.begin(tx, locked)
    take_out(tx, locked)


def entries(tx: Transaction, ids: Sequence[str]) -> list[Entry]:
    columns = "key, trash.id, name, state, destination, tenant_id, roles"
    query = f"SELECT {columns} FROM {tx.given(id=str)} JOIN trash ON trash.id = given.id"
    return [Entry(*row) for row in tx.sql(query, as_json([[each] for each in ids]))]


def find(tx: Transaction, selection: Selection, paging: Paging) -> Page[int]:
    """The last to be deleted first."""
    position = Trash.deleted_at, Trash.key
    query = Trash.select(*position).where(ANY, *selection.of_status()).order_by(*(each.desc() for each in position))
    if paging.after:
        query = query.where(Tuple(*position) < Tuple(*paging.after))
    return page_of_keys(selection.rows(tx, query, paging.rows_to_read), paging)


def lock(tx: Transaction, keys: Sequence[int]) -> Sequence[int]:
    """Returns those that it got."""
    if not tx.dialect.shared:
        return keys
    query = f"SELECT key FROM trash WHERE key {tx.dialect.in_keys} ORDER BY key {tx.dialect.lock_any}"
    return [key for (key,) in tx.of_keys(query, keys)]


def read(tx: Transaction, keys: Sequence[int]) -> list[Deleted]:
    """In the order of the keys. One that cannot be read is left out."""
    query = f"SELECT deleted_by, {_LOADED} FROM trash WHERE key {tx.dialect.in_keys}"
    found = tx.of_keys(query, keys)
    deleters = {row[1]: row[0] for row in found}
    loaded = {each.key: each for each in loading.decode(tx, [row[1:] for row in found])}
    return [Deleted(loaded[key], loaded[key].written_at, deleters[key]) for key in keys if key in loaded]


def pruned_from(tx: Transaction, scope: dict[str, str]) -> Iterator[Stored]:
    """The first to be deleted first."""
    query = _of_scope(scope, Trash.key).order_by(Trash.deleted_at + 0, Trash.key)
    for part in in_parts([key for (key,) in tx.stream(query)], 1000):
        yield from (each.schedule for each in read(tx, part))


def version(tx: Transaction, scope: dict[str, str]) -> Values:
    """Changes whenever something that this scope pruned comes or goes."""
    return tx.rows(_of_scope(scope, fn.COUNT(SQL("*")), fn.SUM(Trash.key), fn.MAX(Trash.deleted_at)))[0]


def take_out(tx: Transaction, keys: Sequence[int]) -> None:
    tx.delete("trash_metadata", keys)
    tx.delete("trash", keys, column="key")


def _of_scope(scope: dict[str, str], *selected: Any) -> Query:
    return Trash.select(*selected).where(Trash.pruned_from == _spelled(scope))


def _spelled(scope: dict[str, str]) -> str:
    """A digest, because a scope may be longer than an index's entry."""
    return blake2b(as_json(sorted(scope.items())).encode(), digest_size=16).hexdigest()
