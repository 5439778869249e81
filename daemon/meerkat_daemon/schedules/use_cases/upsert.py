"""Upserts: the one schedule that some metadata identifies is replaced, or else created."""

from collections.abc import Sequence
from typing import NamedTuple

from meerkat_daemon.db.tables import IdempotencyRow
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations.operation import Operation, answer_or_refusal, writes_together
from meerkat_daemon.schedules.queries import addresses, idempotency, loading, lookup
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.schedules.use_cases.creation import Once, first_result
from meerkatctl.core.errors import Conflict, Refusal
from meerkatctl.core.lifecycle.change_sets import ChangeSet, check_owner
from meerkatctl.core.schedules.checks import CheckedDraft
from meerkatctl.core.schedules.owners import Address, Owner
from meerkatctl.core.schedules.preconditions import Preconditions
from meerkatctl.core.schedules.state import Schedule


class Upsert(NamedTuple):
    key: dict[str, str]
    draft: CheckedDraft  # stamped with the key
    preconditions: Preconditions
    once: Once | None


class Upserted(NamedTuple):
    schedule: Schedule
    is_new: bool


@writes_together
def upsert(requests: Sequence[tuple[Operation, Upsert]]) -> list[Upserted | Refusal]:
    """Requests that may be about one schedule go in separate rounds, so that each sees what the last wrote."""
    tx, now = requests[0][0].tx, requests[0][0].now
    addresses.lock_keys(
        tx, [*(each.key for _, each in requests), *(each.once.key for _, each in requests if each.once)]
    )
    answers: dict[int, Upserted | Refusal] = {}
    while waiting := [place for place in range(len(requests)) if place not in answers]:
        upserts = [requests[place][1] for place in waiting]
        found = addresses.candidates(tx, [Address(each.key) for each in upserts])
        this_round = _Round(tx, upserts, [key for keys in found for key in keys], now)
        for place, keys in zip(waiting, found, strict=True):
            op, request = requests[place]
            if not this_round.has_touched(request, keys):
                answers[place] = answer_or_refusal(this_round.take, op, request, keys)
        this_round.write()
    return [answers[place] for place in range(len(requests))]


class _Round:
    def __init__(self, tx: Transaction, upserts: Sequence[Upsert], candidates: Sequence[int], now: int) -> None:
        self._tx, self._now = tx, now
        self._locked = {each.key: each for each in loading.lock(tx, candidates)}
        self._holders = idempotency.reserve(tx, [], [each.once.key for each in upserts if each.once], now)
        self._changes: list[tuple[Operation, ChangeSet]] = []
        self._edited: set[int] = set()
        self._written_pairs: set[tuple[str, str]] = set()
        self._new_holders: dict[idempotency.Key, IdempotencyRow] = {}

    def has_touched(self, request: Upsert, keys: Sequence[int]) -> bool:
        is_a_repeat = request.once is not None and request.once.key in self._new_holders
        return is_a_repeat or self._written_pairs.issuperset(request.key.items()) or not self._edited.isdisjoint(keys)

    def take(self, op: Operation, request: Upsert, keys: Sequence[int]) -> Upserted:
        key, draft, preconditions, once = request
        if once and (holder := self._holders.get(once.key)):
            first = first_result(op, once, holder)
            return Upserted(first, is_new=first.created_at == holder.created_at)
        op.configuration.check_writable(draft.spec, op.reach)  # before anything is said of other schedules
        owner, changes = Owner(key=sorted(key)), op.change_set()
        match = self._only_match(op, Address(key), owner, keys)
        preconditions.check(match)
        if match:
            changes.edit(match, draft, owner)
            self._edited.add(match.key)
        schedule = match or changes.create(new_id("sch"), draft, owner)
        self._changes.append((op, changes))
        self._written_pairs.update(draft.spec.metadata.items())
        if once:
            self._new_holders[once.key] = IdempotencyRow(
                *once, schedule.id, self._now if match else schedule.created_at
            )
        return Upserted(schedule, is_new=match is None)

    def write(self) -> None:
        reach.save_changes(self._changes)
        idempotency.reserve(self._tx, list(self._new_holders.values()), [], self._now)

    def _only_match(self, op: Operation, address: Address, owner: Owner, keys: Sequence[int]) -> Stored | None:
        if lookup.by_keys(self._tx, [key for key in keys if key not in self._locked]):
            raise Conflict("a schedule with this metadata cannot be read; see meerkatctl status")
        matches = [
            self._locked[key] for key in keys if key in self._locked and address.leads_to(self._locked[key].spec)
        ]
        matches = [each for each in matches if each.owner == owner] or matches
        if not all(op.reach.holds(each.spec) for each in matches):
            raise Conflict("this key is held by a schedule out of this token's reach; add a pair to it, or use another")
        for each in matches:
            check_owner(each, owner)
        if len(matches) > 1:
            raise Conflict(f"{matches[0].id} and {matches[1].id} both have this key; delete one, or add a pair to it")
        return next(iter(loading.with_bodies(self._tx, matches)), None)
