"""Creating schedules, one to a request."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from meerkat_daemon.ids import new_id
from meerkat_daemon.services import reach
from meerkat_daemon.services.operation import Operation, answer_or_refusal, writes_together
from meerkat_daemon.store import entries, idempotency, inserting
from meerkat_daemon.store.rows import Idempotency
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict, Refusal
from meerkatctl.core.schedules.checks import CheckedDraft
from meerkatctl.core.schedules.fingerprints import fingerprint
from meerkatctl.core.schedules.state import Schedule


class Creation(NamedTuple):
    draft: CheckedDraft
    idempotency_key: str = ""


class _Attempt:
    def __init__(self, op: Operation, creation: Creation, now: int) -> None:
        draft, token = creation.draft, op.actor.token
        self.op = op
        self.schedule = lifecycle.create(new_id("sch"), draft.spec, draft.paused, token.name, now)
        self.refusal = answer_or_refusal(reach.check_writable, op, draft.spec)
        self.key = (token.id, creation.idempotency_key) if creation.idempotency_key else None
        self.fingerprint = _fingerprint(draft) if self.key else ""
        self.earlier: Idempotency | None = None  # the request that holds its key, if that is another

    def answer(self) -> Schedule | Refusal:
        if self.earlier is None:
            return self.refusal or self.schedule
        if self.earlier.fingerprint != self.fingerprint:
            return Conflict("this Idempotency-Key was used with another body; send the same body, or a new key")
        entry = entries.by_id(self.op.tx, made := self.earlier.schedule_id)
        for schedule in reach.among(self.op, [entry.key] if entry else []):
            return schedule
        return Conflict(f"this Idempotency-Key made {made}, which has since been deleted; send a new key")


@writes_together
def create(requests: Sequence[tuple[Operation, Creation]]) -> list[Schedule | Refusal]:
    tx, now = requests[0][0].tx, requests[0][0].now
    attempts = [_Attempt(op, creation, now) for op, creation in requests]
    wanted = [Idempotency(*it.key, it.fingerprint, it.schedule.id, now) for it in attempts if it.key and not it.refusal]
    holders = idempotency.reserve(tx, wanted, [each.key for each in attempts if each.key], now)
    made: defaultdict[Operation, list[Schedule]] = defaultdict(list)
    for attempt in attempts:
        holder = holders.get(attempt.key) if attempt.key else None
        if holder and holder.schedule_id != attempt.schedule.id:
            attempt.earlier = holder
        elif not attempt.refusal:
            made[attempt.op].append(attempt.schedule)
    for op, schedules in made.items():
        op.audit("schedule.create", *((each.id, each.spec.name) for each in schedules))
    inserting.insert(tx, [each for schedules in made.values() for each in schedules], now)
    return [attempt.answer() for attempt in attempts]


def _fingerprint(draft: CheckedDraft) -> str:
    """A repeat that says `in` comes later, and is still the same request."""
    return fingerprint(draft.counted_from(0).spec, bool(draft.paused))
