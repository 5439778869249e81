"""Creating schedules, one to a request."""

from collections.abc import Sequence
from typing import NamedTuple

from meerkat_daemon.db.tables import IdempotencyRow
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations.operation import Operation, answer_or_refusal, writes_together
from meerkat_daemon.schedules.queries import idempotency, loading, lookup
from meerkat_daemon.schedules.use_cases import reach
from meerkatctl.core.errors import Conflict, Refusal
from meerkatctl.core.schedules.checks import CheckedDraft
from meerkatctl.core.schedules.fingerprints import fingerprint
from meerkatctl.core.schedules.state import Schedule


class Once(NamedTuple):
    """A request's Idempotency-Key, with the token that sent it and a digest of its body."""

    token_id: str
    name: str
    fingerprint: str

    @classmethod
    def of(cls, token_id: str, name: str, draft: CheckedDraft) -> "Once":
        """A repeat that says `in` comes later, and is still the same request."""
        return cls(token_id, name, fingerprint(draft.counted_from(0).spec, bool(draft.paused)))

    @property
    def key(self) -> idempotency.Key:
        return self.token_id, self.name


class Creation(NamedTuple):
    draft: CheckedDraft
    once: Once | None


@writes_together
def create(requests: Sequence[tuple[Operation, Creation]]) -> list[Schedule | Refusal]:
    tx, now = requests[0][0].tx, requests[0][0].now
    changes = [(op, op.change_set()) for op, _ in requests]
    answers, wanted = list[Schedule | Refusal](), []
    for (_, (draft, once)), (_, own) in zip(requests, changes, strict=True):
        answers.append(made := answer_or_refusal(own.create, new_id("sch"), draft))
        if once and isinstance(made, Schedule):
            wanted.append(IdempotencyRow(*once, made.id, now))
    holders = idempotency.reserve(tx, wanted, [once.key for _, (_, once) in requests if once], now)
    repeats = {
        place: (once, holders[once.key])
        for place, (_, (_, once)) in enumerate(requests)
        if once and once.key in holders and holders[once.key].schedule_id not in changes[place][1].schedules
    }
    reach.save_changes([each for place, each in enumerate(changes) if place not in repeats])
    for place, (once, holder) in repeats.items():
        answers[place] = answer_or_refusal(first_result, requests[place][0], once, holder)
    return answers


def first_result(op: Operation, once: Once, holder: IdempotencyRow) -> Schedule:
    """The schedule that the first request under this key wrote, as it is now."""
    if holder.fingerprint != once.fingerprint:
        raise Conflict("this Idempotency-Key was used with another body; send the same body, or a new key")
    entry = lookup.by_id(op.tx, holder.schedule_id)
    if entry and (found := loading.with_bodies(op.tx, reach.among(op, [entry.key]))):
        return found[0]
    raise Conflict(f"this Idempotency-Key wrote {holder.schedule_id}, which has since been deleted; send a new key")
