"""One transaction of the scheduler: record what has answered, end what has run out, and claim what is owed."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from meerkat_daemon.delivery.call import Call, Delivery
from meerkat_daemon.events import Claim
from meerkat_daemon.store import agenda, config, entries, faults, loading, nodes, saving, sessions
from meerkat_daemon.store.agenda import Agenda
from meerkat_daemon.store.loading import Stored
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import lifecycle
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import admission, door
from meerkatctl.core.routing.admission import Load
from meerkatctl.core.schedules.state import Claimant, Policy
from meerkatctl.core.targets import destinations, placement
from meerkatctl.core.targets.placement import Observer, Place
from meerkatctl.core.values.moments import LATEST

MAX_PER_STEP = 512  # keeps a transaction short, however much is owed


class Ending(NamedTuple):
    """How a claim's delivery ended. Without an outcome, it is handed back to be resent."""

    claim: Claim
    outcome: Outcome | None
    at: int


class Step(NamedTuple):
    policy: Policy
    delivery: Delivery
    clock: Callable[[], int]
    observer: Callable[[int], Observer]
    endings: list[Ending]
    claimant: Claimant | None  # None once this node is draining
    load: Load
    expires_leases: bool
    saves_one_by_one: bool  # the last batch could not be saved


class StepResult(NamedTuple):
    calls: list[Call]
    put_back: list[Ending]  # another transaction holds their schedules
    not_before: dict[str, int]  # destinations that this node need not ask about until then
    agenda: Agenda
    configuration: Configuration
    changed_anything: bool


class _Batch:
    """The schedules that a step has locked. Each is loaded once, and saved at the end."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self.by_key: dict[int, Stored] = {}

    def take(self, keys: Iterable[int], *, already_locked: bool = False) -> list[Stored]:
        """It never waits for a lock: what another transaction holds is passed over."""
        wanted = dict.fromkeys(keys)
        load = loading.read if already_locked else loading.lock_unless_held
        for schedule in load(self._tx, [key for key in wanted if key not in self.by_key]):
            self.by_key[schedule.key] = schedule
        return [self.by_key[key] for key in wanted if key in self.by_key and key not in self._tx.faults]


def run(step: Step, tx: Transaction) -> StepResult:
    now, configuration, batch = step.clock(), config.current(tx), _Batch(tx)
    owed = agenda.survey(tx)
    put_back = _record_endings(step, tx, batch)
    _end_what_has_run_out(step, tx, batch, owed, now)
    claiming = _Claiming(step, tx, batch, configuration, now)
    calls = claiming.claim(owed)
    if step.saves_one_by_one:
        saving.save_one_by_one(tx, batch.by_key.values(), now)
    else:
        saving.save(tx, batch.by_key.values(), now, by_scheduler=True)
    return StepResult(
        calls=[call for call in calls if call.schedule_key not in tx.faults],
        put_back=put_back,
        not_before=claiming.not_before,
        agenda=agenda.survey(tx) if batch.by_key else owed,
        configuration=configuration,
        changed_anything=bool(batch.by_key),
    )


def _record_endings(step: Step, tx: Transaction, batch: _Batch) -> list[Ending]:
    """Returns those that must wait for a later step."""
    batch.take(ending.claim.schedule_key for ending in step.endings)
    passed_over = []
    for ending in step.endings:
        (key, run_id, attempt, owner), outcome, at = ending
        if (schedule := batch.by_key.get(key)) is None:
            passed_over.append(ending)
        elif outcome is None:
            faults.guarded(tx, key, lifecycle.hand_back, schedule, run_id, attempt, owner)
        else:
            faults.guarded(tx, key, lifecycle.answer, schedule, run_id, attempt, outcome, step.policy, at)
    if not passed_over:
        return []
    found = entries.by_keys(tx, [ending.claim.schedule_key for ending in passed_over])
    held = {entry.key for entry in found if entry.state != faults.FAULTY and not entry.is_newer}
    return [ending for ending in passed_over if ending.claim.schedule_key in held]


def _end_what_has_run_out(step: Step, tx: Transaction, batch: _Batch, owed: Agenda, now: int) -> None:
    if owed.resume_at is not None and owed.resume_at <= now:
        for schedule in batch.take(agenda.pauses_ended(tx, now, MAX_PER_STEP)):
            faults.guarded(tx, schedule.key, lifecycle.end_timed_pause, schedule, now)
    if step.expires_leases and owed.lease_until is not None and owed.lease_until <= now:
        for schedule in batch.take(agenda.leases_ended(tx, now, MAX_PER_STEP)):
            faults.guarded(tx, schedule.key, lifecycle.expire_leases, schedule, step.policy, now)


class _Claiming:
    def __init__(self, step: Step, tx: Transaction, batch: _Batch, configuration: Configuration, now: int) -> None:
        self._step, self._tx, self._batch, self._configuration, self._now = step, tx, batch, configuration, now
        self.not_before: dict[str, int] = {}

    def claim(self, owed: Agenda) -> list[Call]:
        claimant, tx, now = self._step.claimant, self._tx, self._now
        due = sorted((key for key, due_at in owed.due_at.items() if due_at <= now), key=owed.due_at.__getitem__)
        if not (claimant and due) or (fires := nodes.fires(tx, claimant.id)) is None:
            return []
        places, load = self._places(due), self._step.load
        shares = admission.share(
            min(load.free, MAX_PER_STEP), self._admitted(due, places, claimant, fires), load.in_flight
        )
        keys = [key for destination, limit in shares.items() for key in loading.lock_due(tx, destination, now, limit)]
        locked = self._batch.take(keys, already_locked=True)
        calls = (faults.guarded(tx, each.key, self._claim_one, each, claimant, places) for each in locked)
        return [call for call in calls if call]

    def _places(self, due: list[str]) -> dict[str, Place]:
        if not (targets := [key for key in due if not destinations.is_route(key)]):
            return {}
        roster, here, places = sessions.roster(self._tx), self._step.observer(self._now), {}
        for key in targets:
            to = destinations.parse(key)
            first = loading.first_owed(self._tx, key) if isinstance(to, destinations.ToFlow) else None
            roles = self._configuration.effective_roles(first.spec) if first else None
            places[key] = placement.place(to, roster, self._configuration, here, roles)
        return places

    def _admitted(self, due: list[str], places: dict[str, Place], claimant: Claimant, fires: bool) -> dict[str, int]:
        admitted: dict[str, int] = {}
        promised: set[str] = set()  # a worker's room is promised once a step
        for destination in due:
            place = places.get(destination)
            if place and place.worker in promised:
                continue
            found = admission.admit(destination, self._configuration, self._step.load, place)
            if found.ask_again_at:
                self.not_before[destination] = min(found.ask_again_at, self._let_go_of_late_turns(destination))
            elif not self._is_for_this_node(place, claimant, fires):
                self.not_before[destination] = LATEST
            else:
                admitted[destination] = found.calls
                promised.update([place.worker] if place and place.worker else [])
        return admitted

    def _is_for_this_node(self, place: Place | None, claimant: Claimant, fires: bool) -> bool:
        """A standby claims only what no other node can deliver."""
        if place is None or place.node is None:
            return fires
        return place.node == claimant.id and (place.session is None or self._step.delivery.is_connected(place.session))

    def _let_go_of_late_turns(self, destination: str) -> int:
        """Returns when the first of the turns that go on waiting will be too late."""
        tx, lapses = self._tx, [LATEST]
        for loaded in loading.read(tx, loading.lock_due(tx, destination, self._now, MAX_PER_STEP)):
            schedule = self._batch.by_key.get(loaded.key, loaded)
            lapse = faults.guarded(tx, schedule.key, lifecycle.wait_for_target, schedule, self._now)
            lapses.append(lapse or LATEST)
            if schedule.ended:  # saving one that has not changed would wake the other nodes, and none would rest
                self._batch.by_key[schedule.key] = schedule
                lapses.append(lifecycle.claimable_at(schedule) or LATEST)
        return min(lapses)

    def _claim_one(self, schedule: Stored, claimant: Claimant, places: dict[str, Place]) -> Call | None:
        if (run := lifecycle.claim(schedule, claimant, self._now)) is None:
            return None
        spec, missing = schedule.spec, None
        run.secrets, run.session = door.sealed_secrets(spec, self._configuration), None
        if spec.target:
            place = places.get(spec.destination) or Place(missing="its stored target is damaged; write it again")
            run.session, missing = self._step.delivery.session_for(spec.to, place), place.missing
        return Call(
            schedule_key=schedule.key,
            schedule_id=schedule.id,
            run_id=run.id,
            attempt=run.turn.attempt,
            due_at=run.turn.due_at,
            spec=spec,
            configuration=self._configuration,
            secrets=run.secrets,
            session=run.session,
            missing=missing,
        )
