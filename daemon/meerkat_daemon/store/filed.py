"""Finds the schedules that an upsert's key or a manifest's entry leads to. Upserts are common, so it is plain SQL."""

from collections.abc import Iterable, Sequence

import msgspec

from meerkat_daemon.store import scopes
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core.schedules.owners import Address

_MAX_CANDIDATES = 50
_BY_PAIR = "SELECT schedule_key FROM metadata WHERE name = given.name AND value = given.value LIMIT 1"
_BY_NAME = "SELECT key FROM schedule WHERE name = given.value LIMIT 1"


def lock(tx: Transaction, subjects: Iterable[object]) -> None:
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
    return [
        few if len(few) < 2 else scopes.keys(tx, address, _MAX_CANDIDATES)
        for address, few in zip(addresses, fewest, strict=True)
    ]


def _first_two(tx: Transaction, probe: str, parts: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[int]]:
    query = f"SELECT name, value, ({probe}), ({probe} OFFSET 1) FROM {tx.given(name=str, value=str)}"
    found = tx.sql(query, as_json(parts)) if parts else []
    return {(name, value): [*filter(None, keys)] for name, value, *keys in found}
