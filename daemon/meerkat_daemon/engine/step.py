"""One transaction of the scheduler: record what has answered, end what has run out, and claim what is owed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from meerkat_daemon.delivery.call import Call, Delivery
from meerkat_daemon.store import agenda, config, faults, nodes, schedules, sessions
from meerkat_daemon.store.agenda import Agenda
from meerkat_daemon.store.nodes import Claim
from meerkat_daemon.store.schedules import Stored
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import lifecycle
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import admission, door
from meerkatctl.core.schedules.state import Claimant, OpenRun, Policy, Schedule
from meerkatctl.core.targets import placement
from meerkatctl.core.targets.kinds import Target, is_route
from meerkatctl.core.targets.placement import Observer, Place
from meerkatctl.core.values.moments import LATEST

MAX_PER_STEP = 512  # keeps a transaction short, however much is owed
_ANYWHERE = Place()


class Ending(NamedTuple):
    """How a claim's delivery ended. Without an outcome, it is handed back to be resent."""

    claim: Claim
    outcome: Outcome | None
    at: int


@dataclass
class Step:
    policy: Policy
    delivery: Delivery
    clock: Callable[[], int]
    endings: list[Ending]
    claimant: Claimant | None  # None once this node is draining
    fires: bool  # a standby claims only what no other node can deliver
    observer: Callable[[int], Observer]
    free: int
    in_flight: Mapping[str, int]
    judges_leases: bool
    careful: bool  # the database refused the last batch

    calls: list[Call] = field(default_factory=list)
    put_back: list[Ending] = field(default_factory=list)  # another transaction holds their schedules
    elsewhere: dict[str, int] = field(default_factory=dict)  # destinations not to be claimed here, and until when
    agenda: Agenda = field(default_factory=lambda: Agenda({}))
    configuration: Configuration = field(default_factory=Configuration)
    changed: dict[int, Stored] = field(default_factory=dict)

    def run(self, tx: Transaction) -> None:
        now = self.clock()
        self.configuration = config.current(tx)
        owed = agenda.survey(tx)
        self._record_endings(tx)
        if owed.resume_at is not None and owed.resume_at <= now:
            for schedule in self._take(tx, agenda.pauses_ended(tx, now, MAX_PER_STEP)):
                schedules.apply(tx, schedule, lifecycle.end_timed_pause, now)
        if self.judges_leases and owed.lease_until is not None and owed.lease_until <= now:
            for schedule in self._take(tx, agenda.leases_ended(tx, now, MAX_PER_STEP)):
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
            (key, run_id, attempt, owner), outcome, at = ending
            if (schedule := self.changed.get(key)) is None:
                passed_over.append(ending)
            elif outcome is None:
                schedules.apply(tx, schedule, lifecycle.hand_back, run_id, attempt, owner)
            else:
                schedules.apply(tx, schedule, lifecycle.answer, run_id, attempt, outcome, self.policy, at)
        if passed_over:
            entries = schedules.entries(tx, [ending.claim.schedule_key for ending in passed_over])
            held = {entry.key for entry in entries if entry.state != faults.FAULTY and not entry.is_newer}
            self.put_back = [ending for ending in passed_over if ending.claim.schedule_key in held]

    def _claim(self, tx: Transaction, claimant: Claimant, owed: Agenda, now: int) -> None:
        heads = sorted((due_at, destination) for destination, due_at in owed.due_at.items() if due_at <= now)
        if not heads or (fires := nodes.fires(tx, claimant.id)) is None:
            return
        self.fires = fires
        places, room = self._places(tx, [destination for _, destination in heads], now), {}
        served: set[str] = set()
        for _, destination in heads:
            place = places.get(destination, _ANYWHERE)
            if place.worker in served:
                continue  # its room has been promised once, so this is for the next step
            if place.waits_until:
                self.elsewhere[destination] = min(place.waits_until, self._wait(tx, destination, now))
            elif self._is_for_this_node(place, claimant):
                slots = self.configuration.capacity(destination) - self.in_flight.get(destination, 0)
                room[destination] = min(slots, place.most or slots)
                served.update(filter(None, [place.worker]))
            elif place is not _ANYWHERE:
                self.elsewhere[destination] = LATEST
        shares = admission.share(min(self.free, MAX_PER_STEP), room, self.in_flight)
        keys = [key for destination, most in shares.items() for key in schedules.lock_due(tx, destination, now, most)]
        for schedule in self._take(tx, keys, already_locked=True):
            run = schedules.apply(tx, schedule, lifecycle.claim, claimant, now)
            if run and (call := schedules.apply(tx, schedule, self._call, schedule.key, run, places)):
                self.calls.append(call)

    def _places(self, tx: Transaction, destinations: list[str], now: int) -> dict[str, Place]:
        if not (targets := [each for each in destinations if not is_route(each)]):
            return {}
        roster, here, places = sessions.roster(tx), self.observer(now), {}
        for destination in targets:
            try:
                target = Target.of(destination)
            except ValueError:
                continue  # the column is damaged; the claim writes it again
            first = schedules.first_owed(tx, destination) if target.flow else None
            places[destination] = placement.place(
                target, roster, self.configuration, here, first.spec if first else None
            )
        return places

    def _is_for_this_node(self, place: Place, claimant: Claimant) -> bool:
        if place.node is None:
            return self.fires
        return place.node == claimant.id and (place.session is None or self.delivery.is_connected(place.session))

    def _wait(self, tx: Transaction, destination: str, now: int) -> int:
        """Returns when the first of the destination's waiting turns will be too late."""
        lapses = [LATEST]
        for schedule in schedules.load(tx, schedules.lock_due(tx, destination, now, MAX_PER_STEP)):
            current = self.changed.get(schedule.key, schedule)
            lapse = schedules.apply(tx, current, lifecycle.wait_for_target, now)
            lapses.append(lapse or LATEST)
            if current.ended:  # saving one that has not changed would notify the doorbell, and the nodes never rest
                self.changed[current.key] = current
                lapses.append(lifecycle.claimable_at(current) or LATEST)
        return min(lapses)

    def _call(self, schedule: Schedule, key: int, run: OpenRun, places: dict[str, Place]) -> Call:
        spec, turn, place = schedule.spec, run.turn, _ANYWHERE
        run.secrets = door.sealed_secrets(spec, self.configuration)
        if spec.target:
            place = places.get(spec.destination) or Place(missing="its stored target is damaged; write it again")
        run.session = self.delivery.session_for(spec.target, place) if spec.target else None
        about_the_run = key, schedule.id, run.id, turn.attempt, turn.due_at
        return Call(*about_the_run, spec, self.configuration, run.secrets, run.session, place.missing)

    def _take(self, tx: Transaction, keys: Iterable[int], *, already_locked: bool = False) -> list[Stored]:
        """Loads each schedule once a step. It never waits for a lock: what another node holds is passed over."""
        wanted = dict.fromkeys(keys)
        lock = "" if already_locked else tx.dialect.lock_or_skip
        for schedule in schedules.load(tx, [key for key in wanted if key not in self.changed], lock):
            self.changed[schedule.key] = schedule
        return [self.changed[key] for key in wanted if key in self.changed and key not in tx.faults]
