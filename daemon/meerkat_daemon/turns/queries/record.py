"""Writes and looks up the record of turns. Whoever writes a turn's row holds its schedule's lock."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from peewee import JOIN, SQL, NodeList, Tuple, fn

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import NOT_DONE_SQL, Batches, BatchTurns, Condition, Query, Record, Statuses, TurnRow
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.schedules.queries.indexes import unestimated
from meerkat_daemon.schedules.queries.loading import Stored
from meerkatctl.core.schedules.record import UNSETTLED, TurnOutcome, Turns, Unsettled
from meerkatctl.core.timing.series import Series

NOT_DONE: Condition = SQL(NOT_DONE_SQL)
RUNNING_BATCHES = Batches.select(Batches.key).where(Batches.closed_at.is_null(), Batches.state == "running")
# A batch that is still being stored owes nothing. The expressions keep a planner off the index by batch.
WAITS_IN_A_BATCH: Condition = BatchTurns.state.concat("").in_(["behind", "next"]) & (BatchTurns.batch_key + 0).in_(
    RUNNING_BATCHES
)
IN_A_BATCH: Condition = fn.EXISTS(
    BatchTurns.select(SQL("1")).where(
        BatchTurns.schedule_key == Record.schedule_key,
        BatchTurns.due_at == Record.due_at,
        BatchTurns.seen == Record.ordinal,
        WAITS_IN_A_BATCH,
    )
)
IS_FREE: Condition = (Record.in_hand == 0) & ~IN_A_BATCH  # otherwise it is owed, whatever it was before
COLUMNS = [getattr(Record, name) for name in TurnRow.__struct_fields__]

_MERGING = """
    (due_at, schedule_key) DO UPDATE SET
    outcome = CASE WHEN turn.outcome = 'done' OR excluded.outcome = 'owed' THEN turn.outcome ELSE excluded.outcome END,
    ordinal = CASE WHEN excluded.ordinal > 0 THEN excluded.ordinal ELSE turn.ordinal END,
    ended_at = CASE WHEN excluded.ordinal > 0 THEN excluded.ended_at ELSE turn.ended_at END,
    runs = turn.runs + excluded.runs, late = coalesce(turn.late, excluded.late),
    duration = coalesce(excluded.duration, turn.duration), in_hand = excluded.in_hand,
    since = CASE WHEN turn.outcome = 'done' THEN turn.since ELSE coalesce(excluded.since, turn.since) END
"""


class TurnKey(NamedTuple):
    schedule_key: int
    due_at: int


class Found(NamedTuple):
    turns: Turns
    is_free: bool


def in_schedule_index(*outcomes: Unsettled) -> Condition:
    """The turns that are stored with one of the outcomes, for a query that must find them by schedule."""
    return NOT_DONE & unestimated(Record.outcome.in_(outcomes))


def in_outcome_index(outcome: Unsettled) -> Condition:
    """The only condition that opens the index by outcome, which Postgres might otherwise scan for each schedule."""
    return Record.outcome == SQL(f"'{outcome}'")


def has_outcome(outcome: Unsettled) -> Condition:
    """A turn that is owed again does not have it."""
    return NOT_DONE & in_outcome_index(outcome) & IS_FREE


def write(tx: Transaction, schedules: Sequence[Stored]) -> None:
    """Merges what the lifecycle has recorded. A statement takes a turn once, so a second entry waits for the next."""
    rows = [_row_of(it.key, entry, it.spec.at is not None) for it in schedules for entry in it.recorded]
    while rows:
        firsts = {(row.due_at, row.schedule_key): row for row in reversed(rows)}
        tx.insert(list(firsts.values())[::-1], _MERGING)
        if len(firsts) == len(rows):
            break
        rows = [row for row in rows if firsts[row.due_at, row.schedule_key] is not row]
    entries = ((it.key, entry) for it in schedules if it.spec.cumulative for entry in it.recorded)
    _cover(tx, [(key, each.covers_from, each.due_at - 1) for key, each in entries if each.covers_from is not None])


def look_up(tx: Transaction, turns: Sequence[TurnKey]) -> dict[TurnKey, Found]:
    """The entries that end at these moments."""
    rows = tx.rows(Record.select(IS_FREE, *COLUMNS).where(_among(tx, turns))) if turns else []
    found = {}
    for row in rows:
        key, entry = decode(row[1:])
        found[key] = Found(entry, is_free=bool(row[0]))
    return found


def in_batches(tx: Transaction, turns: Sequence[TurnKey]) -> set[TurnKey]:
    """Those that a batch will send, although the record has never had them."""
    query = BatchTurns.select(BatchTurns.schedule_key, BatchTurns.due_at).where(_among(tx, turns, BatchTurns))
    return {TurnKey(*row) for row in tx.rows(query.where(BatchTurns.seen == 0, WAITS_IN_A_BATCH))}


def isolate(tx: Transaction, stretches: Sequence[tuple[int, int, int]]) -> None:
    """Makes the turns of each stretch entries of their own. Each is a schedule's key, a first and a last moment."""
    cuts: dict[int, list[int]] = {}
    for schedule_key, first, last in stretches:
        cuts.setdefault(schedule_key, []).extend((first, last + 1))
    if not cuts:
        return
    since, until = min(first for _, first, _ in stretches), max(last for _, _, last in stretches)
    query = Record.select(*COLUMNS).where(tx.is_among(Record.schedule_key, list(cuts)), NOT_DONE)
    query = query.where(Record.due_at + 0 >= since, Record.first_due_at <= until, Record.series.is_null(False))
    old, new = list[TurnKey](), list[TurnRow]()
    for key, entry in map(decode, tx.rows(query)):
        inside = [moment for moment in cuts[key.schedule_key] if entry.first_due_at < moment <= entry.due_at]
        if inside:
            old.append(key)
            new += (_row_of(key.schedule_key, part, is_date=False) for part in entry.cut_before(inside))
    if old:
        tx.run(Record.delete().where(_among(tx, old)))
        tx.insert(new, "DO NOTHING")


def settle(tx: Transaction, turns: Sequence[TurnKey], outcome: TurnOutcome) -> None:
    """Gives entries that are undone or unknown an outcome which someone has chosen."""
    if turns:
        tx.run(Record.update(outcome=outcome).where(_among(tx, turns), Record.outcome.concat("").in_(UNSETTLED)))


def give_up(tx: Transaction, schedule_key: int) -> None:
    """The schedule has lost the tries that it had in hand."""
    outcome = "CASE WHEN outcome = 'owed' THEN 'undone' ELSE outcome END"
    condition = f"schedule_key = ? AND {NOT_DONE_SQL} AND in_hand = 1"
    tx.send(f"UPDATE turn SET in_hand = 0, outcome = {outcome} WHERE {condition}", schedule_key)


def last_not_done(tx: Transaction, schedule_key: int) -> Turns | None:
    query = Record.select(*COLUMNS).where(Record.schedule_key == schedule_key, NOT_DONE, Record.series.is_null())
    return next((decode(row)[1] for row in tx.rows(query.order_by(Record.ordinal.desc()).limit(1))), None)


def waiting_in_batches(within: Condition) -> Query:
    """For each destination: how many turns batches have yet to send there, and when the oldest was due."""
    query = BatchTurns.select(BatchTurns.destination, fn.COUNT(SQL("*")), fn.MIN(BatchTurns.due_at))
    waits = BatchTurns.batch_key.in_(RUNNING_BATCHES) & BatchTurns.state.in_(["behind", "next"])
    query = query.join(Statuses, JOIN.CROSS).where(Statuses.schedule_key == BatchTurns.schedule_key, within)
    return query.where(waits).group_by(BatchTurns.destination)


def by_destination(tx: Transaction, outcome: Unsettled, within: Condition, ended_since: int = 0) -> dict[str, int]:
    """How many turns of live schedules came to this outcome since then, and still have it."""
    query = Record.select(Statuses.destination, fn.SUM(Record.turns)).join(Statuses, JOIN.CROSS)
    query = query.where(
        Statuses.schedule_key == Record.schedule_key, has_outcome(outcome), Record.ended_at >= ended_since
    )
    return {
        destination: int(total) for destination, total in tx.rows(query.where(within).group_by(Statuses.destination))
    }


def unsettled(tx: Transaction, schedule_key: int) -> Mapping[str, int]:
    """How many of a schedule's turns are undone, and how many unknown."""
    query = Record.select(Record.outcome, fn.SUM(Record.turns)).group_by(Record.outcome).order_by(Record.outcome)
    found = tx.rows(query.where(Record.schedule_key == schedule_key, in_schedule_index(*UNSETTLED), IS_FREE))
    return {outcome: int(total) for outcome, total in found}


def undone_since_success(at_least: int) -> Condition:
    """For a query on `status`. A turn that is being replayed still counts, until it is done."""
    since_then = Record.select(Record.turns).where(
        Record.schedule_key == Statuses.schedule_key,
        in_schedule_index("undone"),
        Record.ordinal >= Statuses.undone_from,
    )
    if at_least == 1:  # the usual case, and several times quicker
        return Statuses.undone_from.is_null(False) & fn.EXISTS(since_then)
    latest = since_then.order_by(Record.due_at.desc()).limit(at_least).alias("latest")
    total = latest.select_from(fn.SUM(latest.c.turns))
    return Statuses.undone_from.is_null(False) & NodeList((total, SQL(">="), at_least))


def still_undone(tx: Transaction, keys: Sequence[int]) -> set[int]:
    """Those of the schedules that have left a turn undone since their last success."""
    query = Statuses.select(Statuses.schedule_key).where(tx.is_among(Statuses.schedule_key, keys))
    return {key for (key,) in tx.rows(query.where(undone_since_success(1)))}


def _row_of(schedule_key: int, entry: Turns, is_date: bool) -> TurnRow:
    return TurnRow(
        entry.due_at,
        schedule_key,
        entry.first_due_at,
        entry.outcome,
        entry.ordinal,
        entry.ended_at,
        entry.runs,
        entry.late,
        entry.duration,
        entry.count,
        as_json(entry.series) if entry.series else None,
        entry.own_id,
        1 if entry.is_in_hand else 0,
        1 if is_date else 0,
        entry.since,
    )


def decode(values: Values) -> tuple[TurnKey, Turns]:
    """From a row of `COLUMNS`."""
    row = TurnRow(*values)
    entry = Turns(
        row.first_due_at, row.due_at, row.outcome, row.ordinal, row.ended_at, row.runs, row.late, row.duration
    )
    entry.count, entry.series = row.turns, _read_series(row.series)
    entry.own_id, entry.is_in_hand, entry.since = row.own_id, bool(row.in_hand), row.since
    return TurnKey(row.schedule_key, row.due_at), entry


def _read_series(stored: str | None) -> Series | None:
    """Without one that can be read, the turns all count at the last one's moment."""
    try:
        return msgspec.json.decode(stored, type=Series) if stored else None
    except msgspec.DecodeError:
        return None


def _cover(tx: Transaction, stretches: Sequence[tuple[int, int, int]]) -> None:
    """Makes `skipped` the unsettled turns in each stretch, whose work a success has done."""
    if not stretches:
        return
    isolate(tx, stretches)
    query = f"""
        UPDATE turn SET outcome = 'skipped' FROM {tx.given(schedule=int, earliest=int, latest=int)}
        WHERE schedule_key = given.schedule AND {NOT_DONE_SQL} AND coalesce(outcome IN {UNSETTLED}, false)
            AND due_at + 0 BETWEEN given.earliest AND given.latest
    """
    tx.send(query, as_json(stretches))


def _among(tx: Transaction, turns: Sequence[TurnKey], table: Any = Record) -> Condition:
    given = f"IN (SELECT * FROM {tx.given(schedule_key=int, due_at=int)})".replace("?", tx.dialect.param)
    return NodeList((Tuple(table.schedule_key, table.due_at), SQL(given, [as_json(turns)])))
