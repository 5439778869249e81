"""The record of turns takes the place of the table `undone`. The history that is stored gives each turn its outcome."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import msgspec
from msgspec import Struct
from peewee import SQL, Select

from meerkat_daemon.db.tables import Row
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkatctl.core.errors import Refusal
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.timing.rules import jitter_offset
from meerkatctl.core.timing.series import Series

log = logging.getLogger("meerkat")

_TABLES = """
    CREATE TABLE turn (
        due_at {int} NOT NULL, schedule_key {int} NOT NULL, first_due_at {int} NOT NULL, outcome {text} NOT NULL,
        ordinal {int} NOT NULL, ended_at {int} NOT NULL, runs {int} NOT NULL, late {int}, duration {int},
        turns {int} NOT NULL, series {text}, own_id {text}, in_hand {int} NOT NULL, is_date {int} NOT NULL,
        PRIMARY KEY (due_at, schedule_key)
    ) {keyed_table};
    ALTER TABLE status RENAME COLUMN finished_at TO retained_from;
    ALTER TABLE status RENAME COLUMN undone TO undone_from;
    ALTER TABLE replay_batch ADD COLUMN again {int} NOT NULL DEFAULT 0;
    ALTER TABLE replay_turn ADD COLUMN seen {int} NOT NULL DEFAULT 0
"""

_AFTERWARDS = """
    CREATE INDEX turn_by_schedule ON turn (schedule_key, due_at) WHERE outcome || '' != 'done';
    CREATE INDEX turn_of_several ON turn (due_at) WHERE series IS NOT NULL;
    CREATE INDEX turn_by_outcome ON turn (outcome, ended_at, schedule_key, due_at)
        WHERE outcome = 'undone' OR outcome = 'unknown';
    CREATE INDEX replay_turn_by_turn ON replay_turn (schedule_key, due_at);
    UPDATE replay_turn SET seen = coalesce((
        SELECT ordinal FROM turn WHERE turn.due_at = replay_turn.due_at AND turn.schedule_key = replay_turn.schedule_key
    ), 0) WHERE state IN ('behind', 'next');
    DROP TABLE undone
"""

_DAY = 86_400_000
_OUTCOMES = {"done": "done", "skipped": "skipped", "cancelled": "cancelled"}  # the other states leave a turn undone


class _Run(Struct, gc=False):
    """What is needed of a history row."""

    state: str
    detail: str
    due_at: int
    started_at: int
    ended_at: int
    late: int
    run_id: str | None = None
    cause: str | None = None
    turns: int | None = None
    turn_id: str | None = None


class _Turn(Row):
    table = "turn"
    due_at: int
    schedule_key: int
    first_due_at: int
    outcome: str = "owed"
    ordinal: int = 0
    ended_at: int = 0
    runs: int = 0
    late: int | None = None
    duration: int | None = None
    turns: int = 1
    series: str | None = None
    own_id: str | None = None
    in_hand: int = 0
    is_date: int = 0


class _Schedule(Struct):
    id: str
    spec: Spec


_read_run = msgspec.json.Decoder(_Run).decode


def _lock_in_the_order_of_a_step(tx: Transaction) -> None:
    if tx.dialect.kind == "postgres":
        tx.sql("LOCK TABLE config_revision, status, history")


def _record_the_history(tx: Transaction) -> None:
    turns, total = _all_turns(tx), 0
    while part := list(islice(turns, 10_000)):
        total += sum(reply.changed for reply in tx.insert(part, "DO NOTHING"))
        if total % 200_000 < len(part):
            log.info("migrating the database: %s turns have their outcome", f"{total:,}")


def _all_turns(tx: Transaction) -> Iterator[_Turn]:
    in_hand, undone_from = _tries_in_hand(tx), dict[int, int]()
    undone = {(key, due_at) for key, due_at in tx.sql("SELECT schedule_key, due_at FROM undone")}
    failing = {key for (key,) in tx.sql("SELECT schedule_key FROM status WHERE undone_from IS NOT NULL")}
    rows = Select([SQL("history")], [SQL("schedule_key, ordinal, data")]).order_by(SQL("schedule_key, ordinal"))
    for key, own_rows in groupby(tx.stream(rows), itemgetter(0)):
        turns, last_success, by_hand = _turns_of(key, own_rows)
        for turn in turns:
            turn.in_hand = int(turn.due_at in in_hand.get(key, ()))
            if (key, turn.due_at) in undone and turn.outcome != "done":
                turn.outcome = "undone"  # also if a replay of it was cancelled
            elif turn.in_hand and turn.outcome == "undone":
                turn.outcome = "owed"
            elif turn.outcome == "undone" and turn.ordinal + 1 in by_hand:
                turn.outcome = "skipped"  # a run-now took the place of its retry
            if key in failing and turn.outcome == "undone" and turn.ordinal > last_success:
                undone_from[key] = min(turn.ordinal, undone_from.get(key, turn.ordinal))
            yield from _spread(tx, turn) if turn.turns > 1 else [turn]
    _rewrite_statuses(tx, {key: undone_from.get(key) for key in failing})


def _turns_of(key: int, rows: Iterable[tuple[int, int, str]]) -> tuple[Iterable[_Turn], int, set[int]]:
    """One schedule's turns, the ordinal of its last success, and those of its runs by hand."""
    turns, last_success, by_hand = dict[int, _Turn](), 0, set()
    for _, ordinal, data in rows:
        try:
            run = _read_run(data)
        except msgspec.DecodeError:
            continue
        if (turn := turns.get(run.due_at)) is None:
            turn = turns[run.due_at] = _Turn(run.due_at, key, run.due_at, turns=run.turns or 1)
            if run.cause == "manual":
                turn.own_id = run.turn_id or ""
                by_hand.add(ordinal)
        if turn.outcome != "done":
            turn.outcome = "skipped" if "skipped on resuming" in run.detail else _OUTCOMES.get(run.state, "undone")
        turn.ordinal, turn.ended_at = ordinal, run.ended_at
        if run.run_id:
            turn.runs, turn.duration = turn.runs + 1, run.ended_at - run.started_at
            turn.late = run.late if turn.late is None else turn.late
        if run.state == "done":
            last_success = ordinal
    return turns.values(), last_success, by_hand


def _spread(tx: Transaction, turn: _Turn) -> list[_Turn]:
    """Gives a row's several turns their moments, if the schedule still has the calendar that named them."""
    key, first = turn.schedule_key, turn.due_at
    query = "SELECT id, spec FROM schedule WHERE key = ? UNION ALL SELECT id, spec FROM trash WHERE key = ?"
    stored = tx.sql(query, key, key)
    moments: list[int] = []
    with suppress(msgspec.DecodeError, Refusal):
        for schedule in (_Schedule(own_id, msgspec.json.decode(spec, type=Spec)) for own_id, spec in stored):
            series = Series.of(schedule.spec, jitter_offset(schedule))
            moments = list(islice(series.between(first, turn.ended_at), turn.turns)) if series.cron else []
    if len(moments) < turn.turns or moments[0] != first:
        return [turn]
    if not (turn.runs or turn.in_hand):
        return [msgspec.structs.replace(turn, due_at=moments[-1], series=as_json(series))]
    others = _Turn(moments[-1], key, moments[1], "skipped", turn.ordinal, turn.ended_at, turns=turn.turns - 1)
    others.series = as_json(series) if others.turns > 1 else None
    return [msgspec.structs.replace(turn, turns=1), others]  # the first was replayed for them all


def _tries_in_hand(tx: Transaction) -> dict[int, set[int]]:
    """The due moments of the tries that wait or are in flight, by schedule."""
    found, waits = defaultdict[int, set[int]](set), f"""{tx.dialect.contains}(data, '"waiting":') > 0"""
    query = f"SELECT schedule_key, data FROM status WHERE {waits} UNION ALL SELECT key, data FROM trash WHERE {waits}"
    for key, data in tx.sql(f"{query} UNION ALL SELECT schedule_key, data FROM open_run"):
        with suppress(msgspec.DecodeError, KeyError):
            stored = msgspec.json.decode(data)
            found[key].update(each["due_at"] for each in stored.get("waiting") or [stored["turn"]])
    return {key: moments for key, moments in found.items() if moments}


def _rewrite_statuses(tx: Transaction, undone_from: dict[int, int | None]) -> None:
    changed = []
    for key, data in tx.sql("SELECT schedule_key, data FROM status WHERE undone_from IS NOT NULL"):
        with suppress(msgspec.DecodeError):
            status: dict[str, Any] = msgspec.json.decode(data)
            status.pop("undone_in_a_row", None)
            changed.append((key, undone_from[key], as_json(status | {"undone_from": undone_from[key]})))
    given = tx.given(chosen=int, ordinal=int, written=str)
    update = f"UPDATE status SET undone_from = ordinal, data = written FROM {given} WHERE schedule_key = chosen"
    tx.sql(update, as_json(changed))


def _settle_single_dates(tx: Transaction) -> None:
    """A run-now that succeeded was the way to make a date good, and it had a due moment of its own."""
    spec = ", ".join(f"(SELECT spec FROM {table} WHERE key = schedule_key)" for table in ("schedule", "trash"))
    is_date = f"""{tx.dialect.contains}(coalesce({spec}), '"at":') > 0"""  # a body may too, which only keeps more
    tx.sql(f"UPDATE turn SET is_date = 1 WHERE outcome != 'done' AND {is_date}")
    made_good = """
        SELECT 1 FROM history WHERE history.schedule_key = turn.schedule_key AND history.ordinal > turn.ordinal
            AND history.ordinal < turn.ordinal + 100 AND state = 'done'
    """
    by_hand = f"""{tx.dialect.contains}(data, '"cause":"manual"') > 0"""
    is_finished = "schedule_key IN (SELECT schedule_key FROM status WHERE retained_from IS NOT NULL)"
    settled = f"outcome = 'undone' AND {is_finished} AND EXISTS ({made_good} AND {by_hand})"
    tx.sql(f"UPDATE turn SET outcome = 'dismissed' WHERE {settled}")


def _note_what_was_swept(tx: Transaction) -> None:
    """Dates up to the retention before the last write may be gone."""
    days = 30
    for (data,) in tx.sql("SELECT data FROM config WHERE kind = 'settings' AND name = 'schedules'"):
        with suppress(msgspec.DecodeError):
            days = msgspec.json.decode(data).get("retentionDays", days)
    if (written_at := tx.sql("SELECT max(written_at) FROM status")[0][0]) is not None:
        past = as_json({"swept_until": written_at - days * _DAY})
        tx.sql("INSERT INTO config VALUES ('settings', 'past', ?)", past)


STEPS = (
    _lock_in_the_order_of_a_step,
    _TABLES,
    _record_the_history,
    _settle_single_dates,
    _AFTERWARDS,
    _note_what_was_swept,
)
