"""One transaction of the scheduler: record what has answered, end what has run out, and claim what is owed.

On Postgres a plain one is two round trips: one that locks and reads, and one that writes and commits.
"""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from meerkat_daemon.db import config, faults
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.delivery.call import Call
from meerkat_daemon.engine.claiming import Claiming, Demand
from meerkat_daemon.engine.endings import Ending
from meerkat_daemon.engine.locked import MAX_PER_STEP, LockedSchedules
from meerkat_daemon.engine.queries import timers
from meerkat_daemon.engine.queries.claimed_schedules import ClaimedSchedules
from meerkat_daemon.engine.route_states import RouteStates
from meerkat_daemon.events import RunsCancelled, WorkOwed
from meerkat_daemon.schedules.queries import loading, lookup, saving
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.turns.queries import owed
from meerkatctl.core import lifecycle
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.schedules.policy import Policy


class Step(NamedTuple):
    policy: Policy
    clock: Callable[[], int]
    copies: ClaimedSchedules
    endings: list[Ending]
    demand: Demand | None  # None when nothing is due, or this node is draining
    runs_timers: bool
    expires_leases: bool
    saves_one_by_one: bool  # the last batch could not be saved
    expect: Callable[[dict[str, int]], None]  # is told before the commit how many calls each destination will get


class StepResult(NamedTuple):
    calls: list[Call]
    put_back: list[Ending]  # another transaction holds their schedules
    asked: dict[str, int]  # the destinations that `owed` speaks of, with their floors
    owed: WorkOwed
    parked: dict[str, int]
    lapses: dict[str, int]
    needing_room: set[str]
    configuration: Configuration
    saved_anything: bool


class _Rules(NamedTuple):
    policy: Policy
    configuration: Configuration
    states: RouteStates

    def policy_of(self, schedule: Stored) -> Policy:
        return self.configuration.policy_of(schedule.spec, self.policy)


def run(step: Step, tx: Transaction) -> StepResult:
    now, batch = step.clock(), LockedSchedules(tx)
    assumed, confirm_configuration = config.check_later(tx)
    answered = step.copies.lock_unless_held(tx, [ending.claim.schedule_key for ending in step.endings])
    states, claiming = _ask(step, tx, batch, assumed, now)
    if (configuration := confirm_configuration()) is not assumed:
        states, claiming = _ask(step, tx, batch, configuration, now)
    rules = _Rules(step.policy, configuration, states)
    put_back = _record_endings(step.endings, rules, tx, batch, answered())
    _end_what_has_run_out(step, rules, tx, batch, now)
    calls = claiming.claim() if claiming else []
    if (restored_at := configuration.past.restored_at) is not None:
        for schedule in (each for each in batch.by_key.values() if each.recorded):
            lifecycle.doubt(schedule, restored_at)
    _save(step, tx, batch, calls, now)
    states.save(calls, now)
    asked = claiming.asked if claiming else {}
    still_owed = owed.look_again(tx, asked, with_timers=step.runs_timers or step.expires_leases)
    step.expect(claiming.taken if claiming else {})
    tx.commit()
    return StepResult(
        calls=[call for call in calls if call.schedule_key not in tx.faults],
        put_back=put_back,
        asked=asked,
        owed=still_owed(),
        parked=claiming.parked if claiming else {},
        lapses=claiming.lapses if claiming else {},
        needing_room=claiming.needing_room if claiming else set(),
        configuration=configuration,
        saved_anything=bool(batch.by_key),
    )


def _ask(
    step: Step, tx: Transaction, batch: LockedSchedules, configuration: Configuration, now: int
) -> tuple[RouteStates, Claiming | None]:
    due = step.demand.due if step.demand else {}
    states = RouteStates(tx, configuration, due, step.endings, probe_wait=step.policy.retry_waits[0])
    return states, step.demand and Claiming(step.demand, tx, batch, configuration, states, now)


def _record_endings(
    endings: list[Ending], rules: _Rules, tx: Transaction, batch: LockedSchedules, locked: dict[int, Stored | None]
) -> list[Ending]:
    """Returns those that must wait for a later step."""
    batch.add(copy for copy in locked.values() if copy)
    batch.add(loading.read(tx, [key for key, copy in locked.items() if copy is None]))
    uncounted, passed_over = [], []
    for ending in endings:
        if ending.destination in rules.states.busy and not ending.is_counted:
            uncounted.append(ending)
        elif schedule := batch.by_key.get(ending.claim.schedule_key):
            faults.guarded(tx, schedule.key, _record, schedule, ending, rules)
        else:
            passed_over.append(replace(ending, is_counted=True))
    found = lookup.by_keys(tx, [ending.claim.schedule_key for ending in passed_over])
    held = {entry.key for entry in found if entry.state != faults.FAULTY}
    return uncounted + [ending for ending in passed_over if ending.claim.schedule_key in held]


def _record(schedule: Stored, ending: Ending, rules: _Rules) -> None:
    _, run_id, attempt, owner = ending.claim
    if ending.never_left:
        lifecycle.unclaim(schedule, run_id, owner, ending.never_left, ending.at)
        return
    lifecycle.depart(schedule, run_id, attempt, ending.left_at)
    if ending.outcome:
        policy, is_held = rules.policy_of(schedule), rules.states.is_held(ending.destination)
        lifecycle.answer(schedule, run_id, attempt, ending.outcome, policy, ending.at, is_held=is_held)
    else:
        lifecycle.hand_back(schedule, run_id, attempt, owner)


def _end_what_has_run_out(step: Step, rules: _Rules, tx: Transaction, batch: LockedSchedules, now: int) -> None:
    if step.runs_timers:
        batch.add(timed := batch.lock(timers.timers_ended(tx, now, MAX_PER_STEP)))
        for schedule in timed:
            if ended := faults.guarded(
                tx, schedule.key, lifecycle.run_timers, schedule, rules.policy_of(schedule), now
            ):
                tx.events.append(RunsCancelled(ended))
    if step.expires_leases:
        batch.add(expired := batch.lock(timers.leases_ended(tx, now, MAX_PER_STEP)))
        for schedule in expired:
            faults.guarded(tx, schedule.key, lifecycle.expire_leases, schedule, rules.policy_of(schedule), now)


def _save(step: Step, tx: Transaction, batch: LockedSchedules, calls: list[Call], now: int) -> None:
    if step.saves_one_by_one:
        saving.save_one_by_one(tx, batch.by_key.values(), now)
    else:
        stamp = saving.save(tx, batch.by_key.values(), now, by_scheduler=True)
        step.copies.keep([batch.by_key[call.schedule_key] for call in calls], stamp)
