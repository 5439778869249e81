"""The turns of a batch of replays.

Of each schedule's, one is `next` or `sent` at a time, and the later ones are `behind`. A turn that is `sent` is in its
schedule's hands until it is `done`, `failed` or `cancelled`. Whoever writes a turn holds its schedule's lock.
"""

from collections import Counter
from collections.abc import Sequence

from meerkat_daemon.db import distinct
from meerkat_daemon.db.tables import BatchTurnRow
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.schedules.queries.loading import Stored

UNENDED = ("behind", "next", "sent")

_STATES = {"done": "done", "undone": "failed"}  # by outcome
_IS_UNENDED = f"replay_turn.state IN {UNENDED}"
_DESTINATIONS = distinct.destinations("replay_turn WHERE batch_key = ? AND state = 'next'")


def destinations_waiting(tx: Transaction, batch_key: int) -> list[str]:
    return [destination for (destination,) in tx.sql(_DESTINATIONS, batch_key, batch_key)]


def candidates(tx: Transaction, batch_key: int, destination: str, limit: int) -> list[BatchTurnRow]:
    """The oldest that are next. It passes over schedules that are plainly not ready; the lifecycle decides."""
    query = f"""
        SELECT {", ".join(f"replay_turn.{column}" for column in BatchTurnRow.__struct_fields__)}
        FROM replay_turn CROSS JOIN status
        WHERE batch_key = ? AND replay_turn.state = 'next' AND replay_turn.destination = ?
            AND status.schedule_key = replay_turn.schedule_key AND status.state != 'faulty' AND is_busy = 0
        ORDER BY replay_turn.due_at LIMIT ?
    """
    return [BatchTurnRow(*values) for values in tx.sql(query, batch_key, destination, limit)]


def mark_sent(tx: Transaction, turns: Sequence[BatchTurnRow]) -> list[BatchTurnRow]:
    """Returns those that were still next. They are of one batch."""
    places = as_json([(turn.schedule_key, turn.batch_key, turn.place) for turn in turns])
    given = tx.given(schedule_key=int, batch_key=int, place=int)
    among = f"(schedule_key, batch_key, place) IN (SELECT * FROM {given})"
    query = f"UPDATE replay_turn SET state = 'sent' WHERE {among} AND state || '' = 'next' RETURNING schedule_key"
    marked = {key for (key,) in tx.sql(query, places)}
    return [turn for turn in turns if turn.schedule_key in marked]


def note_ends(tx: Transaction, schedules: Sequence[Stored]) -> None:
    """Follows what the record is told of the turns that batches have sent."""
    ends = [
        (schedule.key, *entry.batch, _STATES.get(entry.outcome, "cancelled"))
        for schedule in schedules
        for entry in schedule.recorded
        if entry.batch and not entry.is_in_hand
    ]
    end(tx, ends)


def end(tx: Transaction, ends: Sequence[tuple[int, int, int, str]]) -> None:
    """Each is a schedule's key, a batch's, a place and a state. The turn behind each becomes next."""
    if not ends:
        return
    changes = [*ends, *((key, batch_key, place + 1, "next") for key, batch_key, place, _ in ends)]
    query = f"""
        UPDATE replay_turn SET state = given.state FROM {tx.given(schedule=int, batch=int, at=int, state=str)}
        WHERE schedule_key = given.schedule AND batch_key = given.batch AND place = given.at
            AND replay_turn.state || '' IN {UNENDED}
    """
    tx.send(query, as_json(changes))


def cancel_those_of(tx: Transaction, keys: Sequence[int]) -> None:
    query = f"UPDATE replay_turn SET state = 'cancelled' WHERE schedule_key {tx.dialect.in_keys} AND {_IS_UNENDED}"
    tx.send(query, tx.dialect.keys(keys))


def follow_destinations(tx: Transaction, keys: Sequence[int]) -> None:
    """These schedules may have been moved to another route."""
    if keys:
        own = "(SELECT destination FROM schedule WHERE key = schedule_key)"
        query = f"UPDATE replay_turn SET destination = {own} WHERE schedule_key {tx.dialect.in_keys}"
        tx.send(f"{query} AND destination != {own}", tx.dialect.keys(keys))


def counts(tx: Transaction, batch_key: int) -> Counter[str]:
    return Counter(
        dict(tx.sql("SELECT state, count(*) FROM replay_turn WHERE batch_key = ? GROUP BY state", batch_key))
    )


def schedules_in(tx: Transaction, batch_key: int, states: Sequence[str], limit: int) -> list[int]:
    """The keys of some schedules that have a turn in one of these states."""
    query = f"SELECT schedule_key FROM replay_turn WHERE batch_key = ? AND state IN ({', '.join('?' * len(states))})"
    return [key for (key,) in tx.sql(f"{query} LIMIT ?", batch_key, *states, limit)]


def waiting_for(tx: Transaction, schedule_key: int) -> int:
    """How many turns running batches have yet to hand to this schedule."""
    query = """
        SELECT count(*) FROM replay_turn JOIN replay_batch ON key = batch_key
        WHERE schedule_key = ? AND replay_turn.state IN ('behind', 'next') AND replay_batch.state = 'running'
    """
    count: int = tx.sql(query, schedule_key)[0][0]
    return count
