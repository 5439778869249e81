"""One transaction of the scheduler: record what has answered, end what has run out, and claim what is owed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from meerkat_daemon.delivery.target import Call, Target
from meerkat_daemon.store import agenda, config, faults, nodes, schedules
from meerkat_daemon.store.agenda import Agenda
from meerkat_daemon.store.nodes import Claim
from meerkat_daemon.store.schedules import Stored
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import door, fairness, lifecycle
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.model import Claimant, Policy
from meerkatctl.core.outcomes import Outcome

MOST_PER_STEP = 512  # keeps a transaction short, however much is owed


class Ending(NamedTuple):
    """How a claim's delivery ended. Without an outcome, it is handed back to be resent."""

    claim: Claim
    outcome: Outcome | None
    at: int


@dataclass
class Step:
    policy: Policy
    target: Target
    clock: Callable[[], int]
    endings: list[Ending]
    claimant: Claimant | None  # None while this node makes no claims
    free: int
    in_flight: Mapping[str, int]
    judges_leases: bool
    careful: bool  # the database refused the last batch

    calls: list[Call] = field(default_factory=list)
    put_back: list[Ending] = field(default_factory=list)  # another transaction holds their schedules
    agenda: Agenda = field(default_factory=lambda: Agenda({}))
    configuration: Configuration = field(default_factory=Configuration)
    changed: dict[int, Stored] = field(default_factory=dict)

    def run(self, tx: Transaction) -> None:
        now = self.clock()
        self.configuration = config.current(tx)
        owed = agenda.survey(tx)
        self._record_endings(tx)
        if owed.resume_at is not None and owed.resume_at <= now:
            for schedule in self._take(tx, agenda.pauses_ended(tx, now, MOST_PER_STEP)):
                schedules.apply(tx, schedule, lifecycle.end_timed_pause, now)
        if self.judges_leases and owed.lease_until is not None and owed.lease_until <= now:
            for schedule in self._take(tx, agenda.leases_ended(tx, now, MOST_PER_STEP)):
                schedules.apply(tx, schedule, lifecycle.expire_leases, self.policy, now)
        if self.claimant:
            self._claim(tx, self.claimant, owed, now)
        (schedules.save_one_by_one if self.careful else schedules.save)(tx, self.changed.values(), now)
        self.calls = [call for call in self.calls if call.schedule_key not in tx.faults]
        self.agenda = agenda.survey(tx) if self.changed else owed

    def _record_endings(self, tx: Transaction) -> None:
        self._take(tx, [ending.claim.schedule_key for ending in self.endings])
        passed_over = []
        for ending in self.endings:
            (key, run_id, attempt), outcome, at = ending
            if (schedule := self.changed.get(key)) is None:
                passed_over.append(ending)
            elif outcome is None:
                schedules.apply(tx, schedule, lifecycle.hand_back, run_id, attempt)
            else:
                schedules.apply(tx, schedule, lifecycle.answer, run_id, attempt, outcome, self.policy, at)
        if passed_over:
            entries = schedules.entries(tx, [ending.claim.schedule_key for ending in passed_over])
            held = {entry.key for entry in entries if entry.state != faults.FAULTY}
            self.put_back = [ending for ending in passed_over if ending.claim.schedule_key in held]

    def _claim(self, tx: Transaction, claimant: Claimant, owed: Agenda, now: int) -> None:
        room = {
            destination: self.target.capacity(destination, self.configuration) - self.in_flight.get(destination, 0)
            for destination, due_at in sorted(owed.due_at.items(), key=lambda head: head[1])
            if due_at <= now
        }
        shares = fairness.share(min(self.free, MOST_PER_STEP), room, self.in_flight)
        if not shares or not nodes.may_claim(tx, claimant.id):
            return
        keys = [key for destination, most in shares.items() for key in schedules.lock_due(tx, destination, now, most)]
        for schedule in self._take(tx, keys, already_locked=True):
            if run := schedules.apply(tx, schedule, lifecycle.claim, claimant, now):
                turn, spec = run.turn, schedule.spec
                sealed = run.secrets = door.sealed_secrets(spec, self.configuration)
                self.calls.append(
                    Call(schedule.key, schedule.id, run.id, turn.attempt, turn.due_at, spec, self.configuration, sealed)
                )

    def _take(self, tx: Transaction, keys: Iterable[int], *, already_locked: bool = False) -> list[Stored]:
        """Loads each schedule once a step. It never waits for a lock: what another node holds is passed over."""
        wanted = dict.fromkeys(keys)
        lock = "" if already_locked else tx.dialect.lock_or_skip
        for schedule in schedules.load(tx, [key for key in wanted if key not in self.changed], lock):
            self.changed[schedule.key] = schedule
        return [self.changed[key] for key in wanted if key in self.changed and key not in tx.faults]
