"""Upserts: the one schedule that some metadata identifies is replaced, or else created."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from meerkat_daemon.ids import new_id
from meerkat_daemon.services import reach, schedules
from meerkat_daemon.services.operation import Operation, answer_or_refusal, writes_together
from meerkat_daemon.store import entries, filed, inserting, loading, saving
from meerkat_daemon.store.stored import Stored
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict, Refusal
from meerkatctl.core.schedules.checks import CheckedDraft
from meerkatctl.core.schedules.metadata import stamped
from meerkatctl.core.schedules.state import Schedule


class Upsert(NamedTuple):
    key: dict[str, str]
    draft: CheckedDraft

    @classmethod
    def of(cls, key: dict[str, str], draft: CheckedDraft) -> "Upsert":
        spec = replace(draft.spec, metadata=stamped(draft.spec.metadata, key, "key"))
        return cls(key, draft._replace(spec=spec))


class Upserted(NamedTuple):
    schedule: Schedule
    is_new: bool


@writes_together
def upsert(requests: Sequence[tuple[Operation, Upsert]]) -> list[Upserted | Refusal]:
    """Requests that may be about one schedule go in separate rounds, so that each sees what the last wrote."""
    tx, now = requests[0][0].tx, requests[0][0].now
    filed.lock(tx, [request.key for _, request in requests])
    answers: dict[int, Upserted | Refusal] = {}
    while waiting := [place for place in range(len(requests)) if place not in answers]:
        found = filed.candidates(tx, [requests[place][1].key for place in waiting])
        this_round = _Round(tx, [key for keys in found for key in keys])
        for place, keys in zip(waiting, found, strict=True):
            op, request = requests[place]
            if not this_round.has_touched(request, keys):
                answers[place] = answer_or_refusal(this_round.take, op, request, keys)
        this_round.write(now)
    return [answers[place] for place in range(len(requests))]


class _Round:
    def __init__(self, tx: Transaction, candidates: Sequence[int]) -> None:
        self._tx, self._locked = tx, {each.key: each for each in loading.lock(tx, candidates)}
        self._made: list[Schedule] = []
        self._edited: dict[int, Stored] = {}
        self._written_pairs: set[tuple[str, str]] = set()
        self._audited: defaultdict[tuple[Operation, str], list[tuple[str, str]]] = defaultdict(list)

    def has_touched(self, request: Upsert, keys: Sequence[int]) -> bool:
        return self._written_pairs.issuperset(request.key.items()) or any(key in self._edited for key in keys)

    def take(self, op: Operation, request: Upsert, keys: Sequence[int]) -> Upserted:
        spec = request.draft.spec
        reach.check_writable(op, spec)
        match = self._only_match(op, request, keys)
        self._written_pairs.update(spec.metadata.items())
        if match:
            self._audited[op, "update"].append(schedules.edit(op, match, request.draft, "update"))
            self._edited[match.key] = match
            return Upserted(match, is_new=False)
        self._made.append(
            made := lifecycle.create(new_id("sch"), spec, request.draft.paused, op.actor.token.name, op.now)
        )
        self._audited[op, "create"].append((made.id, spec.name))
        return Upserted(made, is_new=True)

    def write(self, now: int) -> None:
        saving.save(self._tx, self._edited.values(), now)
        for (op, verb), targets in self._audited.items():
            op.audit(f"schedule.{verb}", *targets)
        inserting.insert(self._tx, self._made, now)

    def _only_match(self, op: Operation, request: Upsert, keys: Sequence[int]) -> Stored | None:
        if entries.by_keys(self._tx, [key for key in keys if key not in self._locked]):
            raise Conflict("a schedule with this metadata cannot be read by this node; see meerkatctl status")
        readable = (self._locked[key] for key in keys if key in self._locked)
        matches = [each for each in readable if request.key.items() <= each.spec.metadata.items()]
        if not all(op.reach.holds(each.spec) for each in matches):
            raise Conflict("this key is held by a schedule out of this token's reach; add a pair to it, or use another")
        if len(matches) > 1:
            raise Conflict(f"{matches[0].id} and {matches[1].id} both have this key; delete one, or add a pair to it")
        return matches[0] if matches else None
