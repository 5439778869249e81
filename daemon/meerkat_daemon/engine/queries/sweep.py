"""Removes what is past its retention, a small batch to a transaction. It takes nothing that is owed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from peewee import SQL, Tuple, fn

from meerkat_daemon.db import audit, config
from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import (
    Batches,
    BatchTurns,
    Condition,
    DeadNodes,
    History,
    Idempotency,
    Incidents,
    Members,
    Messages,
    Outputs,
    Query,
    Record,
    Sessions,
    Statuses,
    Trash,
)
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import erasure, idempotency, trash
from meerkat_daemon.turns.queries import record
from meerkatctl.core.alerting.resending import TRIED_FOR
from meerkatctl.core.schedules.record import UNSETTLED
from meerkatctl.core.values.durations import DAY, HOUR

BATCH = 500

# Each takes the place at which its last batch ended, and returns the next, or None at the end. What must be kept
# stays at the head of its index, and would otherwise be read again for every batch.
Sweep = Callable[[Transaction, int, Values | None], Values | None]

_DATE_ORDER = Statuses.retained_from, Statuses.schedule_key
_TURN_ORDER = Record.due_at, Record.schedule_key


def _dates(tx: Transaction, page: Condition, cutoff: int) -> None:
    """Finished single dates, but for those that are unsettled or that a batch is yet to send."""
    is_unsettled = Record.select(SQL("1")).where(
        Record.schedule_key == Statuses.schedule_key, record.in_schedule_index(*UNSETTLED)
    )
    is_owed = BatchTurns.select(SQL("1")).where(
        BatchTurns.schedule_key == Statuses.schedule_key, record.WAITS_IN_A_BATCH
    )
    doomed = Statuses.select(*_DATE_ORDER).where(page, ~fn.EXISTS(is_unsettled), ~fn.EXISTS(is_owed))
    if found := tx.rows(_unless_held(tx, doomed)):
        swept_until = _note_what_goes(tx, max(found)[0], cutoff)
        erasure.erase(tx, [key for moment, key in found if moment <= swept_until])


def _note_what_goes(tx: Transaction, latest: int, cutoff: int) -> int:
    """Returns the moment up to which dates may be swept, because a date before it is expired from now on.

    That is configuration, and changing it disturbs the nodes. So it moves once an hour at most.
    """
    swept_until = config.current(tx).past.swept_until
    if latest > swept_until and cutoff - swept_until >= HOUR:
        swept_until = tx.value(Statuses.select(fn.MAX(Statuses.retained_from)).where(Statuses.retained_from < cutoff))
        config.change_past(tx, swept_until=swept_until)
    return swept_until


def _turns(tx: Transaction, page: Condition, cutoff: int) -> None:
    # An alert goes by the first turn left undone since the last success, and must not take its sweeping for an end.
    is_in_trouble = Statuses.select(SQL("1")).where(
        Statuses.schedule_key == Record.schedule_key, Statuses.undone_from == Record.ordinal
    )
    is_kept = Record.outcome.in_(UNSETTLED) & ((Record.is_date == 1) | fn.EXISTS(is_in_trouble))
    is_in_hand = (Record.in_hand == 1) & record.NOT_DONE  # one that is done may be of a schedule that is purged
    _delete(tx, _TURN_ORDER, page & (Record.ended_at < cutoff) & ~is_kept & ~is_in_hand & ~record.IN_A_BATCH)


def _history(tx: Transaction, page: Condition, cutoff: int) -> None:
    """But for the last row of a turn that is not done, as long as the record keeps that turn."""
    its_turn = Record.select(SQL("1")).where(
        Record.schedule_key == History.schedule_key,
        record.NOT_DONE,
        Record.due_at <= History.ended_at + HOUR,  # nodes' clocks differ
        Record.ordinal == History.ordinal,
    )
    _delete(tx, (History.schedule_key, History.ordinal), page & ~fn.EXISTS(its_turn))


def _outputs(tx: Transaction, page: Condition, cutoff: int) -> None:
    """Those whose history row has gone."""
    its_row = History.select(SQL("1")).where(
        History.schedule_key == Outputs.schedule_key, History.ordinal == Outputs.ordinal
    )
    _delete(tx, (Outputs.schedule_key, Outputs.ordinal), page & ~fn.EXISTS(its_row))


def _the_rest(tx: Transaction, now: int, after: Values | None) -> Values | None:
    """Little here is kept once it is old, so there is no place to remember."""
    retention, cutoff = config.current(tx).retention, _cutoff(tx, now)
    tx.run(Sessions.delete().where(Sessions.node.is_null(), Sessions.seen_at < cutoff))
    expired = Trash.select(Trash.key).where(Trash.deleted_at <= now - retention.trash_days * DAY)
    trash.purge(tx, purged := [key for (key,) in tx.rows(_unless_held(tx, expired))])
    closed = Batches.select(Batches.key).where(Batches.closed_at.is_null(False))
    member = Members.alert, Members.kind, Members.destination, Members.schedule_key
    open_incidents = Incidents.select(Incidents.id).where(Incidents.resolved_at.is_null())
    swept = [
        len(purged),
        audit.sweep(tx, now - retention.audit_days * DAY, BATCH) if retention.audit_days else 0,
        _delete(
            tx, (BatchTurns.schedule_key, BatchTurns.batch_key, BatchTurns.place), BatchTurns.batch_key.in_(closed)
        ),
        _delete(tx, (Incidents.key,), Incidents.resolved_at < cutoff),
        _delete(tx, member, (Members.stays_until < cutoff) & Members.incident_id.not_in(open_incidents)),
        _delete(tx, (Idempotency.token_id, Idempotency.name), Idempotency.created_at <= now - idempotency.MEMORY),
    ]
    tx.run(DeadNodes.delete().where(DeadNodes.is_acknowledged == 1, DeadNodes.at < now - DAY))
    tx.run(Messages.delete().where(Messages.next_at.is_null(), Messages.created_at < now - 2 * TRIED_FOR))
    if BATCH in swept:
        return ()
    tx.run(Batches.delete().where(Batches.closed_at < cutoff))  # by now nothing refers to them
    return None


def _purged(tx: Transaction, now: int, after: Values | None) -> Values | None:
    return () if erasure.go_on(tx) else None


def _cutoff(tx: Transaction, now: int) -> int:
    return now - config.current(tx).retention.retention_days * DAY


def _next_page(
    remove: Callable[[Transaction, Condition, int], None],
    order: tuple[Any, ...],
    tx: Transaction,
    now: int,
    after: Values | None,
) -> Values | None:
    """Gives `remove` the next rows whose first column is before the cutoff. Returns the last, if more may follow."""
    page = order[0] < (cutoff := _cutoff(tx, now))
    if after:
        page &= (order[0] >= after[0]) & (Tuple(*order) > Tuple(*after))
    found = tx.rows(order[0].model.select(*order).where(page).order_by(*order).limit(BATCH))
    if last := found[-1] if len(found) == BATCH else None:
        page &= (order[0] <= last[0]) & (Tuple(*order) <= Tuple(*last))
    if found:
        remove(tx, page, cutoff)
    return last


SWEEPS: tuple[Sweep, ...] = (
    partial(_next_page, _dates, _DATE_ORDER),
    partial(_next_page, _turns, _TURN_ORDER),
    partial(_next_page, _history, (History.ended_at, History.schedule_key, History.ordinal)),
    partial(_next_page, _outputs, (Outputs.ended_at, Outputs.schedule_key, Outputs.ordinal)),
    _the_rest,
    _purged,
)


def _delete(tx: Transaction, key: tuple[Any, ...], condition: Condition) -> int:
    table = key[0].model
    return tx.run(table.delete().where(Tuple(*key).in_(_unless_held(tx, table.select(*key).where(condition)))))


def _unless_held(tx: Transaction, query: Query) -> Query:
    """Rows that another transaction holds are left for the next sweep."""
    return tx.unless_held(query.limit(BATCH))
