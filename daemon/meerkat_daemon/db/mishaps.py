"""What alerts must hear of although it leaves no trace for them to find."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from meerkat_daemon.db import marks
from meerkat_daemon.db.tables import MishapRow, Mishaps
from meerkat_daemon.db.transaction import Transaction, as_json

_FIRED = "fired"


class Deletion(Struct, tag=True):
    """A schedule that expected successes has been deleted."""

    key: int
    id: str
    name: str
    destination: str
    tenant_id: str | None
    roles: list[str]
    metadata: dict[str, str]
    by: str


class Downtime(Struct, tag=True):
    """No node could fire."""

    since: int
    until: int


Mishap = Deletion | Downtime


def add(tx: Transaction, mishaps: Sequence[Mishap]) -> None:
    tx.insert([MishapRow(as_json(each)) for each in mishaps])


def waiting(tx: Transaction, limit: int) -> dict[int, Mishap | None]:
    """The oldest, by their keys. A damaged one is None."""
    found: dict[int, Mishap | None] = {}
    for key, data in tx.rows(Mishaps.select(Mishaps.key, Mishaps.data).order_by(Mishaps.key).limit(limit)):
        found[key] = None
        with suppress(msgspec.DecodeError):
            found[key] = msgspec.json.decode(data, type=Mishap)
    return found


def remove(tx: Transaction, keys: Sequence[int]) -> None:
    tx.delete("mishap", keys, column="key")


def note_firing(tx: Transaction, now: int, longest_gap: int) -> Downtime | None:
    """A node can fire. Returns the time before, if none could for longer. It never waits for another node."""
    found = tx.sql(f"SELECT value FROM mark WHERE name = ? {tx.dialect.lock_any_or_skip}", _FIRED)
    if found or marks.get(tx, _FIRED) is None:
        marks.put(tx, _FIRED, now)
    return Downtime(found[0][0], now) if found and now - found[0][0] > longest_gap else None
