"""The schedules that are filed under an upsert's key. Upserts are as common as creates, so it is plain SQL."""

from collections.abc import Sequence

from meerkat_daemon.store import scopes
from meerkat_daemon.store.transaction import Transaction, as_json

Pairs = dict[str, str]
_PROBE = "SELECT schedule_key FROM metadata WHERE name = given.name AND value = given.value LIMIT 1"


def lock(tx: Transaction, keys: Sequence[Pairs]) -> None:
    """Makes upserts of one key take turns, since a schedule that does not exist yet has no row to lock."""
    if statement := tx.dialect.advisory_locks:
        tx.send(statement, as_json([as_json(sorted(key.items())) for key in keys]))


def candidates(tx: Transaction, keys: Sequence[Pairs]) -> list[list[int]]:
    """For each key, schedules among which are all that it matches. One pair of it usually narrows them to one."""
    pairs = sorted({pair for key in keys for pair in key.items()})
    query = f"SELECT name, value, ({_PROBE}), ({_PROBE} OFFSET 1) FROM {tx.given(name=str, value=str)}"
    first_two = {(name, value): [*filter(None, found)] for name, value, *found in tx.sql(query, as_json(pairs))}
    fewest = [min((first_two[pair] for pair in key.items()), key=len) for key in keys]
    return [few if len(few) < 2 else scopes.keys(tx, key, limit=2) for key, few in zip(keys, fewest, strict=True)]
