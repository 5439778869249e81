"""Finds and locks the schedules that an upsert's key or an apply's scope leads to, whoever may reach them."""

from collections.abc import Iterable, Sequence

import msgspec
from peewee import Node

from meerkat_daemon.db.tables import Query, Schedules
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.schedules.queries import indexes
from meerkatctl.core.schedules.owners import Address

_MAX_CANDIDATES = 50
_BY_PAIR = "SELECT schedule_key FROM metadata WHERE name = given.name AND value = given.value LIMIT 1"
_BY_NAME = "SELECT key FROM schedule WHERE name = given.value LIMIT 1"


def lock_keys(tx: Transaction, subjects: Iterable[object]) -> None:
    """Makes writers of one key take turns, since a schedule that does not exist yet has no row to lock."""
    if statement := tx.dialect.advisory_locks:
        tx.send(statement, as_json([msgspec.json.encode(each, order="sorted").decode() for each in subjects]))


def candidates(tx: Transaction, addresses: Sequence[Address]) -> list[list[int]]:
    """For each address, some schedules among which are those that it leads to. One part of it usually leaves one."""
    parts = [[*each.pairs.items(), *([("", each.name)] if each.name else [])] for each in addresses]
    distinct = sorted({part for own in parts for part in own})
    first_two = _first_two(tx, _BY_PAIR, [part for part in distinct if part[0]])
    first_two |= _first_two(tx, _BY_NAME, [part for part in distinct if not part[0]])
    fewest = [min((first_two[part] for part in own), key=len) for own in parts]
    return [few if len(few) < 2 else _first_many(tx, address) for address, few in zip(addresses, fewest, strict=True)]


def _first_two(tx: Transaction, probe: str, parts: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[int]]:
    query = f"SELECT name, value, ({probe}), ({probe} OFFSET 1) FROM {tx.given(name=str, value=str)}"
    found = tx.sql(query, as_json(parts)) if parts else []
    return {(name, value): [*filter(None, keys)] for name, value, *keys in found}


def _first_many(tx: Transaction, address: Address) -> list[int]:
    return sorted(key for (key,) in tx.rows(_select(tx, address, Schedules.key).limit(_MAX_CANDIDATES)))


def lock_scopes(tx: Transaction) -> None:
    """Makes applies take turns, since a schedule that does not exist yet has no row to lock."""
    tx.advisory_lock("apply")


def members(tx: Transaction, scope: dict[str, str]) -> dict[int, int]:
    """When each schedule in the scope was last written, by key. That moment grows with every edit."""
    return dict(tx.rows(_select(tx, Address(scope), Schedules.key, Schedules.updated_at)))


def _select(tx: Transaction, address: Address, *columns: Node) -> Query:
    indexed_filters = [indexes.by_metadata(name, value) for name, value in address.pairs.items()]
    indexed_filters += [indexes.by_column(Schedules.name, [address.name])] if address.name else []
    return Schedules.select(*columns).where(*indexes.conditions(tx, indexed_filters))
