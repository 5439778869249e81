"""Batches of replays. One is `filling` until all its turns are stored, and nobody sees it before."""

from collections import Counter
from collections.abc import Sequence

from meerkat_daemon.db.pages import Page, Paging, newest_first
from meerkat_daemon.db.tables import Batches, BatchRow, BatchTurnRow, Query
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.events import BatchesChanged
from meerkat_daemon.replays.queries import batch_turns
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.batches import ReplayBatch, Which, progress
from meerkatctl.core.routing.rates import Pace

FILLING = "filling"


def begin(
    tx: Transaction, batch_id: str, which: Which, rate: str | None, token: Token, now: int, *, again: bool
) -> int:
    """Returns its key."""
    query = Batches.insert(
        id=batch_id,
        state=FILLING,
        which=which,
        rate=rate,
        again=int(again),
        token_id=token.id,
        created_by=token.name,
        created_at=now,
        paced_at=now,
        **dict.fromkeys(("paced_calls", "total", "done", "failed"), 0),
    )
    tx.events.append(BatchesChanged())
    key: int = tx.value(query.returning(Batches.key))
    return key


def fill(tx: Transaction, key: int, turns: Sequence[BatchTurnRow], now: int) -> None:
    tx.insert(turns)
    tx.run(Batches.update(total=Batches.total + len(turns), paced_at=now).where(Batches.key == key))


def change_state(tx: Transaction, key: int, old: str, new: str) -> bool:
    tx.events.append(BatchesChanged())
    return tx.run(Batches.update(state=new).where(Batches.key == key, Batches.state == old)) == 1


def note_pace(tx: Transaction, key: int, pace: Pace) -> None:
    tx.run(Batches.update(paced_at=pace.at, paced_calls=pace.calls).where(Batches.key == key))


def close(tx: Transaction, batch: BatchRow, now: int) -> None:
    """Keeps its counts, so that its turns can be swept."""
    counts = batch_turns.counts(tx, batch.key)
    state, _ = progress(batch.state, queued=0, sent=0)
    closing = Batches.update(state=state, closed_at=now, done=counts["done"], failed=counts["failed"])
    tx.run(closing.where(Batches.key == batch.key))
    tx.events.append(BatchesChanged())


def unclosed(tx: Transaction) -> list[BatchRow]:
    return _select(tx, Batches.select().where(Batches.closed_at.is_null()).order_by(Batches.key))


def lock_unless_held(tx: Transaction, key: int) -> BatchRow | None:
    query = Batches.select().where(Batches.key == key, Batches.closed_at.is_null())
    return next(iter(_select(tx, tx.unless_held(query))), None)


def page(tx: Transaction, makers: list[str] | None, paging: Paging) -> Page[ReplayBatch]:
    """Those that some tokens made, or all."""
    return newest_first(tx, _visible_to(makers), paging, lambda *row: view(tx, BatchRow(*row)))


def by_id(tx: Transaction, makers: list[str] | None, batch_id: str) -> BatchRow | None:
    return next(iter(_select(tx, _visible_to(makers).where(Batches.id == batch_id))), None)


def _visible_to(makers: list[str] | None) -> Query:
    query = Batches.select().where(Batches.state != FILLING)
    return query if makers is None else query.where(Batches.token_id.in_(makers))


def view(tx: Transaction, batch: BatchRow) -> ReplayBatch:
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


def _select(tx: Transaction, query: Query) -> list[BatchRow]:
    return [BatchRow(*values) for values in tx.rows(query)]
