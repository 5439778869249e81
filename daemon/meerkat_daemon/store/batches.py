"""Batches of replays. One is `filling` until all its turns are stored, and nobody sees it before."""

from collections import Counter
from typing import Any

from msgspec import Struct
from peewee import ModelSelect

from meerkat_daemon.events import BatchesChanged
from meerkat_daemon.store import batch_turns
from meerkat_daemon.store.tables import ReplayBatch as Table
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.batches import ReplayBatch, Replays, progress
from meerkatctl.core.routing.rates import Pace

FILLING = "filling"


class StoredBatch(Struct):
    key: int
    id: str
    state: Any
    which: Any
    rate: str | None
    token_id: str
    created_by: str
    created_at: int
    paced_at: int  # while it is filling: when it last gained turns
    paced_calls: int
    closed_at: int | None
    total: int
    done: int
    failed: int

    @property
    def pace(self) -> Pace:
        return Pace(self.paced_at, self.paced_calls)


def begin(tx: Transaction, batch_id: str, wanted: Replays, token: Token, now: int) -> int:
    """Returns its key."""
    query = Table.insert(
        id=batch_id,
        state=FILLING,
        which=wanted.which,
        rate=wanted.rate,
        token_id=token.id,
        created_by=token.name,
        created_at=now,
        paced_at=now,
        **dict.fromkeys(("paced_calls", "total", "done", "failed"), 0),
    )
    tx.events.append(BatchesChanged())
    key: int = tx.value(query.returning(Table.key))
    return key


def note_filled(tx: Transaction, key: int, turns: int, now: int) -> None:
    tx.run(Table.update(total=Table.total + turns, paced_at=now).where(Table.key == key))


def change_state(tx: Transaction, key: int, old: str, new: str) -> bool:
    tx.events.append(BatchesChanged())
    return tx.run(Table.update(state=new).where(Table.key == key, Table.state == old)) == 1


def note_pace(tx: Transaction, key: int, pace: Pace) -> None:
    tx.run(Table.update(paced_at=pace.at, paced_calls=pace.calls).where(Table.key == key))


def close(tx: Transaction, batch: StoredBatch, now: int) -> None:
    """Keeps its counts, so that its turns can be swept."""
    counts = batch_turns.counts(tx, batch.key)
    state, _ = progress(batch.state, queued=0, sent=0)
    closing = Table.update(state=state, closed_at=now, done=counts["done"], failed=counts["failed"])
    tx.run(closing.where(Table.key == batch.key))
    tx.events.append(BatchesChanged())


def unclosed(tx: Transaction) -> list[StoredBatch]:
    return _select(tx, Table.select().where(Table.closed_at.is_null()).order_by(Table.key))


def lock_unless_held(tx: Transaction, key: int) -> StoredBatch | None:
    query = Table.select().where(Table.key == key, Table.closed_at.is_null())
    return next(iter(_select(tx, query.for_update(skip_locked=True) if tx.dialect.shared else query)), None)


def listed(
    tx: Transaction, token_id: str | None, *, only: str | None = None, before: int | None = None, limit: int = 1
) -> list[StoredBatch]:
    """Newest first: those that one token made, or all. `only` is an id, and `before` a key."""
    query = Table.select().where(Table.state != FILLING).order_by(Table.key.desc()).limit(limit)
    if token_id is not None:
        query = query.where(Table.token_id == token_id)
    if only is not None:
        query = query.where(Table.id == only)
    return _select(tx, query if before is None else query.where(Table.key < before))


def view(tx: Transaction, batch: StoredBatch) -> ReplayBatch:
    is_closed = batch.closed_at is not None
    counts = Counter(done=batch.done, failed=batch.failed) if is_closed else batch_turns.counts(tx, batch.key)
    done, failed = counts["done"], counts["failed"]
    state, waiting = progress(batch.state, counts["behind"] + counts["next"], counts["sent"])
    return ReplayBatch(
        id=batch.id,
        state=state,
        total=batch.total,
        done=done,
        failed=failed,
        waiting=waiting,
        cancelled=batch.total - done - failed - waiting,
        which=batch.which,
        rate=batch.rate,
        created_at=batch.created_at // 1000,
        created_by=batch.created_by,
    )


def _select(tx: Transaction, query: "ModelSelect[Any]") -> list[StoredBatch]:
    columns = [getattr(Table, name) for name in StoredBatch.__struct_fields__]
    return [StoredBatch(*values) for values in tx.rows(query.select(*columns))]
