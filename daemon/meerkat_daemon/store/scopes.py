"""The schedules that an apply's scope files, whoever may reach them."""

from peewee import Node

from meerkat_daemon.store import narrowing
from meerkat_daemon.store.tables import Query, Schedules
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.schedules.owners import Address


def lock(tx: Transaction) -> None:
    """Makes applies take turns, since a schedule that does not exist yet has no row to lock."""
    tx.advisory_lock("apply")


def keys(tx: Transaction, address: Address, limit: int) -> list[int]:
    query = _select(tx, address, Schedules.key)
    return sorted(key for (key,) in tx.rows(query.limit(limit)))


def members(tx: Transaction, scope: dict[str, str]) -> dict[int, int]:
    """When each schedule in the scope was last written, by key. That moment grows with every edit."""
    return dict(tx.rows(_select(tx, Address(scope), Schedules.key, Schedules.updated_at)))


def _select(tx: Transaction, address: Address, *columns: Node) -> Query:
    narrowings = [narrowing.by_metadata(name, value) for name, value in address.pairs.items()]
    narrowings += [narrowing.by_column(Schedules.name, [address.name])] if address.name else []
    return Schedules.select(*columns).where(*narrowing.conditions(tx, narrowings))
