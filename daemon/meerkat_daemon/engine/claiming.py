"""The part of a step that claims. It asks for the schedules first and reads them later, to share a round trip."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from meerkat_daemon.db import faults, nodes
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.delivery.call import Call, Delivery
from meerkat_daemon.engine.locked import MAX_PER_STEP, LockedSchedules
from meerkat_daemon.engine.queries import claims
from meerkat_daemon.engine.queries.claims import Share
from meerkat_daemon.engine.route_states import RouteStates
from meerkat_daemon.events import WorkOwed
from meerkat_daemon.ids import new_run_id
from meerkat_daemon.schedules.queries import loading
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.sessions import queries as session_queries
from meerkatctl.core import lifecycle
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.routing import admission, door
from meerkatctl.core.routing.admission import Admission, Load
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import Claimant, Schedule
from meerkatctl.core.targets import destinations, placement
from meerkatctl.core.targets.destinations import ToFlow
from meerkatctl.core.targets.placement import Observer, Place
from meerkatctl.core.values.moments import LATEST

_NO_SHARE = Admission(1)  # for a schedule whose stored destination is not its spec's


class Demand(NamedTuple):
    claimant: Claimant
    policy: Policy
    fires: bool  # False for a standby
    due: Mapping[str, int]  # destinations that may have turns owed, each with the earliest moment at which
    lapses: Mapping[str, int]  # there is no use in looking for a destination's late turns before then
    load: Load
    delivery: Delivery
    observer: Callable[[int], Observer]
    takeover: int  # how long it may be until another node resends the calls of this one, should it die


def run_id_for(schedule: Schedule) -> str:
    assert isinstance(schedule, Stored)
    return new_run_id(schedule.key, schedule.status.rows)


class Claiming:
    def __init__(
        self,
        demand: Demand,
        tx: Transaction,
        batch: LockedSchedules,
        configuration: Configuration,
        states: RouteStates,
        now: int,
    ) -> None:
        self._demand, self._tx, self._batch, self._configuration, self._now = demand, tx, batch, configuration, now
        self._states = states
        self.taken = Counter[str]()  # calls, by destination
        self.parked: dict[str, int] = {}  # destinations that this node need not ask about until then
        self.needing_room: set[str] = set()  # their next turn may not be claimed ahead
        self.lapses: dict[str, int] = {}  # for targets that are detached or busy, and may have late turns
        self._fires = nodes.fires(tx, demand.claimant.id)
        self._places = self._place_targets()
        self._allotted = admission.allot(self._admitted(), demand.load, MAX_PER_STEP)
        shares = [Share(key, demand.due[key], each.calls + each.ahead) for key, each in self._allotted.items()]
        self._locked = claims.lock(tx, shares, now)

    @property
    def asked(self) -> dict[str, int]:
        """The destinations whose earliest turn may have changed."""
        return {destination: self._demand.due[destination] for destination in [*self._allotted, *self.lapses]}

    def claim(self) -> list[Call]:
        if (fires := self._fires()) is None or (self._demand.fires and not fires):
            return []
        for destination in self.lapses:
            self.lapses[destination] = lapse = self._let_go_of_late_turns(destination)
            self.parked[destination] = min(self.parked[destination], lapse)
        calls, taken, body_bytes = [], self.taken, Counter(self._demand.load.body_bytes)
        for schedule in self._batch.known(self._locked()):
            destination = schedule.spec.destination
            policy = self._configuration.policy_of(schedule.spec, self._demand.policy)
            is_ahead = taken[destination] >= self._allotted.get(destination, _NO_SHARE).calls
            if is_ahead and (destination in self.needing_room or not self._may_queue(schedule, policy)):
                self.needing_room.add(destination)  # if later turns took the slots, this one would never get one
                continue
            if (size := schedule.body_size) and not admission.has_room_for_body(
                size, body_bytes[destination], body_bytes.total()
            ):
                self.parked[destination] = LATEST  # until a large body's call ends
                continue
            self._batch.by_key[schedule.key] = schedule
            if call := faults.guarded(self._tx, schedule.key, self._claim_one, schedule, policy, is_ahead):
                taken[destination] += 1
                if size:
                    body_bytes[destination] += size
                calls.append(call)
        self._pass_flows_on()
        return self._with_bodies(calls)

    def _with_bodies(self, calls: list[Call]) -> list[Call]:
        """Only a call holds a large body, so the memory is free again as soon as the call ends."""
        if not (bodies := loading.bodies(self._tx, [call.schedule_key for call in calls if call.body_size])):
            return calls
        return [
            replace(call, spec=replace(call.spec, body=bodies.get(call.schedule_key, call.spec.body))) for call in calls
        ]

    def _pass_flows_on(self) -> None:
        """A flow's least busy member may now be on another node, which has parked the flow."""
        flows = [key for key in self._places if self.taken[key] and isinstance(destinations.parse(key), ToFlow)]
        if flows:
            self._tx.events.append(WorkOwed(dict.fromkeys(flows, self._now)))

    def _place_targets(self) -> dict[str, Place]:
        if not (targets := [key for key in self._demand.due if not destinations.is_route(key)]):
            return {}
        roster, here, places = session_queries.roster(self._tx), self._demand.observer(self._now), {}
        for key in targets:
            to = destinations.parse(key)
            first = claims.first(self._tx, key) if isinstance(to, ToFlow) else None
            roles = self._configuration.effective_roles(first.spec) if first else None
            places[key] = placement.place(to, roster, self._configuration, here, roles)
        return places

    def _admitted(self) -> dict[str, Admission]:
        due, admitted = self._demand.due, {}
        promised: set[str] = set()  # a worker's room is promised once a step
        for destination in sorted(due, key=due.__getitem__):
            place = self._places.get(destination)
            if destination in self._states.busy or (place and place.worker in promised):
                continue
            state = self._states.of(destination)
            found = admission.admit(destination, self._configuration, self._demand.load, self._now, state, place)
            if found.ask_again_at and place:
                self._wait_for_target(destination, found.ask_again_at)
            elif found.ask_again_at:
                self.parked[destination] = found.ask_again_at
            elif not self._is_for_this_node(place):
                self.parked[destination] = LATEST
            else:
                admitted[destination] = found
                promised.update([place.worker] if place and place.worker else [])
        return admitted

    def _wait_for_target(self, destination: str, until: int) -> None:
        if (lapse := self._demand.lapses.get(destination, 0)) > self._now:
            self.parked[destination] = min(until, lapse)
        else:
            self.parked[destination], self.lapses[destination] = until, lapse

    def _is_for_this_node(self, place: Place | None) -> bool:
        """A standby claims only what no other node can deliver."""
        demand = self._demand
        if place is None or place.node is None:
            return demand.fires
        return place.node == demand.claimant.id and (not place.session or demand.delivery.is_connected(place.session))

    def _let_go_of_late_turns(self, destination: str) -> int:
        """Returns when the first of the turns that go on waiting will be too late."""
        tx, lapses = self._tx, [LATEST]
        share = Share(destination, self._demand.due[destination], MAX_PER_STEP)
        for schedule in self._batch.lock(claims.with_catch_up(tx, share, self._now)):
            lapse = faults.guarded(tx, schedule.key, lifecycle.wait_for_target, schedule, self._now)
            lapses.append(lapse or LATEST)
            if schedule.ended:  # saving one that has not changed would wake the other nodes, and none would rest
                self._batch.by_key[schedule.key] = schedule
        return min(lapses)

    def _may_queue(self, schedule: Stored, policy: Policy) -> bool:
        is_routed, resent_by = schedule.spec.route_id in self._configuration.routes, self._now + self._demand.takeover
        return is_routed and lifecycle.may_claim_ahead(schedule, policy, resent_by)

    def _claim_one(self, schedule: Stored, policy: Policy, is_ahead: bool) -> Call | None:
        if (run := lifecycle.claim(schedule, self._demand.claimant, policy, self._now)) is None:
            return None
        spec, missing, leave_by = schedule.spec, None, None
        carried = door.carried_by(spec, self._configuration)
        run.secrets, run.trace_id, run.session = carried.secrets, carried.trace_id, None
        if spec.target:
            place = self._places.get(spec.destination) or Place(missing="its stored target is damaged; write it again")
            run.session, missing = self._demand.delivery.session_for(spec.to, place), place.missing
        if is_ahead:
            run.is_ahead = True
            queued_until = admission.leave_by(spec.destination, self._configuration, self._now)
            leave_by = min(queued_until, lifecycle.deadline(schedule, run.turn) or LATEST)
        return Call(
            schedule_key=schedule.key,
            schedule_id=schedule.id,
            turn_id=lifecycle.id_of(schedule, run.turn),
            run_id=run.id,
            attempt=run.turn.attempt,
            due_at=run.turn.due_at,
            spec=spec,
            configuration=self._configuration,
            carried=carried,
            session=run.session,
            missing=missing,
            leave_by=leave_by,
            body_size=schedule.body_size,
            since=run.since,
        )
