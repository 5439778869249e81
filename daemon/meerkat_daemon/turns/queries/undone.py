"""The turns that are undone, kept as they end so that finding them never reads the history.

A turn is known here by its schedule and its due time, which a replay of it shares.
"""

from collections.abc import Sequence
from typing import NamedTuple

from peewee import fn

from meerkat_daemon.db.tables import Batches, Condition, Statuses, Undone, UndoneRow
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.schedules.queries.loading import Stored
from meerkatctl.core.schedules.state import TROUBLE

REPLAYING = 0  # for `taken_by`: the schedule itself has the replay in hand

_ENDED_BATCHES = Batches.select(Batches.key).where(Batches.state.in_(["finished", "cancelled"]))
IS_FREE: Condition = Undone.taken_by.is_null() | Undone.taken_by.in_(_ENDED_BATCHES)

_REPLACING = """
    WHERE true ON CONFLICT (schedule_key, due_at) DO UPDATE
    SET ordinal = excluded.ordinal, ended_at = excluded.ended_at, taken_by = excluded.taken_by
"""


class TurnKey(NamedTuple):
    schedule_key: int
    due_at: int


def note_ends(tx: Transaction, schedules: Sequence[Stored]) -> None:
    left: dict[TurnKey, UndoneRow] = {}
    made_good, given_up = [], []
    for schedule in schedules:
        replaying = {turn.due_at for turn in schedule.open_turns if turn.requested == "replay"}
        for turn, state, ordinal, at in schedule.ended_turns:
            key = TurnKey(schedule.key, turn.due_at)
            if state in TROUBLE:
                left[key] = UndoneRow(*key, ordinal, at, REPLAYING if turn.due_at in replaying else None)
            elif state == "done":
                made_good.append(key)
            elif turn.due_at not in replaying:
                given_up.append(key)
    if made_good:
        tx.send(f"DELETE FROM undone WHERE {_among(tx)}", as_json(made_good))
    hand_to(tx, given_up, None)
    if left:
        tx.insert_with(list(left.values()), _REPLACING)


def hand_to(tx: Transaction, turns: Sequence[TurnKey], taker: int | None) -> None:
    """Those of them that are undone. Their schedules must be locked."""
    if turns:
        tx.send(f"UPDATE undone SET taken_by = ? WHERE {_among(tx)}", taker, as_json(turns))


def free_for(tx: Transaction, turns: Sequence[TurnKey], batch_key: int | None) -> dict[TurnKey, bool]:
    """For each of them that is undone: whether no replay of it is under way, other than in this batch."""
    found = tx.sql(f"SELECT schedule_key, due_at, taken_by FROM undone WHERE {_among(tx)}", as_json(turns))
    takers = sorted({taker for _, _, taker in found if taker} - {batch_key})
    ended = {key for (key,) in tx.rows(_ENDED_BATCHES.where(Batches.key.in_(takers)))} if takers else set()
    return {TurnKey(key, due_at): taker in (None, batch_key) or taker in ended for key, due_at, taker in found}


def count_since(tx: Transaction, moment: int) -> int:
    exists = fn.EXISTS(Statuses.select(Statuses.schedule_key).where(Statuses.schedule_key == Undone.schedule_key))
    count: int = tx.value(Undone.select(fn.COUNT(Undone.ordinal)).where(Undone.ended_at >= moment, IS_FREE, exists))
    return count


def _among(tx: Transaction) -> str:
    return f"(schedule_key, due_at) IN (SELECT * FROM {tx.given(schedule_key=int, due_at=int)})"
