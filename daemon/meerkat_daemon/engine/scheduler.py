"""The scheduler's loop. A step starts as soon as there is work, and what arrives meanwhile forms the next."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial

from meerkat_daemon import events
from meerkat_daemon.db.errors import RowRefused, StoreError
from meerkat_daemon.db.store import Store
from meerkat_daemon.delivery.call import Call, Delivery
from meerkat_daemon.engine import step as steps
from meerkat_daemon.engine.agenda import Agenda
from meerkat_daemon.engine.claiming import Demand, run_id_for
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.endings import Ending
from meerkat_daemon.engine.lanes import Lanes
from meerkat_daemon.engine.locked import MAX_PER_STEP
from meerkat_daemon.engine.loop import Loop, Rest
from meerkat_daemon.engine.membership import Membership
from meerkat_daemon.engine.options import EngineOptions
from meerkat_daemon.engine.queries.claimed_schedules import ClaimedSchedules
from meerkat_daemon.engine.step import Step, StepResult
from meerkat_daemon.turns.queries import owed
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.routing import admission
from meerkatctl.core.routing.admission import Load
from meerkatctl.core.schedules.state import Claimant

_MAX_GATHERING = admission.AHEAD_WINDOW  # for this long, answers are gathered while calls are queued


class Scheduler:
    def __init__(
        self, store: Store, delivery: Delivery, membership: Membership, clock: Clock, options: EngineOptions
    ) -> None:
        self._store, self._delivery, self._membership = store, delivery, membership
        self._clock, self._options = clock, options
        self.loop, self._settled = Loop(clock, self._work), asyncio.Event()
        self._lanes = Lanes(delivery, clock, options.max_concurrent, self.loop.wake)
        self._agenda, self._configuration, self._copies = Agenda(), Configuration(), ClaimedSchedules()
        self._claiming = True
        self._saves_one_by_one = False
        self._survey_at = self._stepped_at = clock.monotonic()
        # What has happened since the last step began. It is acted on once that step is over.
        self._wants_step = self._unparks = False
        self._news: list[events.WorkOwed] = []
        self._withdrawals: list[Callable[[Call], bool]] | None = None
        self._possible_orphans: list[events.Claim] = []

    def is_draining(self) -> bool:
        return not self._claiming

    def quiet_for(self) -> int | None:
        """How long until anything falls due, or None while there is work in hand."""
        if not (self.loop.is_asleep and self._lanes.is_idle):
            return None
        return self._rest() or None

    def load(self) -> Load:
        return self._lanes.load()

    def abandon(self, run_ids: Collection[str]) -> None:
        self._lanes.abandon(run_ids)

    def on_work_owed(self, event: events.WorkOwed) -> None:
        self._news.append(event)
        self.loop.wake()

    def on_schedules_changed(self, event: events.SchedulesChanged | events.SchedulesDeleted) -> None:
        if not (isinstance(event, events.SchedulesChanged) and event.by_scheduler):
            ids = {each.id for each in event.schedules}
            self._withdraw(lambda call: call.schedule_id in ids)

    def on_anything_changed(self, event: events.AnythingChanged) -> None:
        self.look_at_parked()
        if not event.by_scheduler:
            self._survey_at = self._clock.monotonic()
            self.reconsider()

    def on_heartbeat(self, event: events.HeartbeatWritten) -> None:
        held = self._lanes.claims() if event.possible_orphans else ()
        self._possible_orphans = [claim for claim in event.possible_orphans if claim not in held]
        if self._possible_orphans:
            self._want_a_step()
        if event.has_news:
            self.on_anything_changed(events.AnythingChanged())

    def look_at_parked(self) -> None:
        self._unparks = True
        self.loop.wake()

    def reconsider(self) -> None:
        """What the queued calls were claimed under may no longer hold."""
        self._withdraw(lambda call: True)
        self.look_at_parked()
        self._want_a_step()

    async def drain(self) -> None:
        """Stops claiming, waits for answers, and hands back the calls that have none. Its loop must still be going."""
        self._claiming = False
        self.reconsider()
        await self._settle(self._options.drain)
        self._lanes.abandon()
        await self._settle(min(self._options.node_lease, 5000))

    async def _settle(self, limit: int) -> None:
        self._settled.clear()
        self._want_a_step()
        await self._clock.sleep(limit, self._settled)

    def _want_a_step(self) -> None:
        self._wants_step = True
        self.loop.wake()

    def _withdraw(self, is_affected: Callable[[Call], bool]) -> None:
        self._lanes.withdraw(is_affected)
        if self._withdrawals is not None:  # the step that is running may have claimed before this change
            self._withdrawals.append(is_affected)

    def _rest(self) -> int:
        """Takes in the news, and returns how long there is nothing to do."""
        for news in self._news:
            self._agenda.note(news)
        if self._unparks or self._lanes.has_freed_memory:
            self._agenda.unpark()
        self._news, self._unparks, self._lanes.has_freed_memory = [], False, False
        self._lanes.tidy()
        now, elapsed = self._clock.now(), self._clock.monotonic()
        next_due = self._agenda.advance(now)
        if self._wants_step or self._lanes.has_urgent_endings or self._can_claim(now):
            return 0
        waits = [self._survey_at - elapsed, self._agenda.timer_at - now]
        if self._claiming:
            waits.append(next_due - now)
        if self._membership.may_expire_leases:
            waits.append(self._agenda.lease_until - now)
        if self._lanes.queued:
            waits.append(self._stepped_at + _MAX_GATHERING - elapsed if self._lanes.endings else _MAX_GATHERING)
        return max(min(waits), 0)

    def _can_claim(self, now: int) -> bool:
        if not (self._claiming and self._agenda.due):
            return False
        load = self._load()
        admitted = (admission.admit(destination, self._configuration, load, now) for destination in self._agenda.due)
        return any(each.calls or each.ahead or each.ask_again_at for each in admitted)  # the step will park it

    def _load(self) -> Load:
        """A node that could not hear of a pause on another claims nothing ahead."""
        return self._lanes.load(with_ahead=self._store.hears_other_nodes)

    async def _work(self) -> Rest:
        if rest := self._rest():
            return Rest(rest)
        try:
            if self._clock.monotonic() >= self._survey_at:
                await self._survey()
            has_progressed = await self._step()
        except Exception as error:
            self._wants_step, self._survey_at = True, self._clock.monotonic()
            may_be_one_row = isinstance(error, RowRefused) or not isinstance(error, StoreError)
            if may_be_one_row and not self._saves_one_by_one:
                self._saves_one_by_one = True
                return Rest()
            if not isinstance(error, StoreError):
                raise
            self._membership.note_step_failure(error)
            await self._clock.sleep(self._membership.retry_wait)
            return Rest()
        self._saves_one_by_one = False
        self._membership.note_step_failure(None)
        if not self._claiming and self._lanes.is_idle:
            self._settled.set()
        return Rest(met_a_lock=not (has_progressed or self._rest()))

    async def _survey(self) -> None:
        self._survey_at = self._clock.monotonic() + self._options.backstop
        found = await self._store.step(owed.everything)
        self._agenda = Agenda()
        self._agenda.note(found)
        self._agenda.advance(self._clock.now())

    async def _step(self) -> bool:
        """Returns whether it got anywhere."""
        step = self._next_step()
        withdrawals: list[Callable[[Call], bool]] = []
        self._withdrawals = withdrawals
        try:
            result = await self._store.step(partial(steps.run, step))
        except Exception:
            self._lanes.endings[:0] = step.endings
            self._lanes.expect({})
            raise
        finally:
            self._withdrawals, self._stepped_at = None, self._clock.monotonic()
        self._take_in(step, result)
        if withdrawals:
            self._lanes.withdraw(lambda call: any(is_affected(call) for is_affected in withdrawals))
        return result.saved_anything or result.owed.due_at != result.asked

    def _next_step(self) -> Step:
        lanes, membership, now = self._lanes, self._membership, self._clock.now()
        if self._possible_orphans:
            # Between steps this node knows all of its claims, so any other is one that nobody will answer for.
            lanes.endings += [Ending(claim, None, now) for claim in set(self._possible_orphans) - lanes.claims()]
            self._possible_orphans = []
        endings, lanes.endings = lanes.endings[:MAX_PER_STEP], lanes.endings[MAX_PER_STEP:]
        self._wants_step = False
        demand = None
        if self._claiming and (due := self._agenda.due):
            claimant = Claimant(membership.id, self._options.node, run_id_for)
            lapses, load = self._agenda.lapses, self._load()
            takeover = 2 * self._options.node_lease if self._store.is_shared else 0
            fires, observer = membership.fires, membership.observer
            demand = Demand(
                claimant, self._options.policy, fires, due, lapses, load, self._delivery, observer, takeover
            )
        return Step(
            policy=self._options.policy,
            clock=self._clock.now,
            copies=self._copies,
            endings=endings,
            demand=demand,
            runs_timers=self._agenda.timer_at <= now,
            expires_leases=self._agenda.lease_until <= now and membership.may_expire_leases,
            saves_one_by_one=self._saves_one_by_one,
            expect=lanes.expect,
        )

    def _take_in(self, step: Step, result: StepResult) -> None:
        self._configuration = result.configuration
        self._agenda.correct(result.asked, result.owed, with_timers=step.runs_timers or step.expires_leases)
        self._agenda.park(result.parked)
        self._agenda.lapses |= result.lapses
        self._lanes.endings[:0] = result.put_back
        self._lanes.make_room(result.needing_room)
        if step.demand:
            self._lanes.add(result.calls, step.demand.claimant.id)
