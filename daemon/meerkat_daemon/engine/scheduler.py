"""The scheduler's loop. It commits at once when idle, and whatever arrives meanwhile forms the next batch."""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection
from functools import partial

from meerkat_daemon.delivery.call import Call, Delivery
from meerkat_daemon.engine import step as steps
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.engine.membership import Membership
from meerkat_daemon.engine.options import EngineOptions
from meerkat_daemon.engine.step import MAX_PER_STEP, Ending, Step, StepResult
from meerkat_daemon.events import Claim, HeartbeatWritten, SchedulesChanged
from meerkat_daemon.ids import new_run_id
from meerkat_daemon.store.errors import RowRefused, StoreError
from meerkat_daemon.store.store import Store
from meerkatctl.core.outcomes import UNSENT, Outcome
from meerkatctl.core.routing import admission
from meerkatctl.core.routing.admission import Load
from meerkatctl.core.schedules.state import Claimant
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.system import shortage

log = logging.getLogger("meerkat")

_FIRST_BACK_OFF, _MAX_BACK_OFF = 5, 250


class Scheduler:
    def __init__(
        self, store: Store, delivery: Delivery, membership: Membership, clock: Clock, options: EngineOptions
    ) -> None:
        self._store, self._delivery, self._membership = store, delivery, membership
        self._clock, self._options = clock, options
        self._woken = asyncio.Event()
        self._settled = asyncio.Event()
        self._calls: dict[Claim, asyncio.Task[None]] = {}
        self._in_flight: Counter[str] = Counter()
        self._endings: list[Ending] = []
        self._possible_orphans: list[Claim] = []
        self._claiming = True
        self._back_off = self._quiet_until = 0
        self._saves_one_by_one = False

    def is_draining(self) -> bool:
        return not self._claiming

    def load(self) -> Load:
        return Load(dict(self._in_flight), self._options.max_concurrent - len(self._calls))

    def wake(self) -> None:
        self._woken.set()

    def abandon(self, run_ids: Collection[str]) -> None:
        """These runs need no answer any more."""
        for claim, task in self._calls.items():
            if claim.run_id in run_ids:
                _abandon(task)

    def on_schedules_changed(self, event: SchedulesChanged) -> None:
        if not event.by_scheduler:
            self.wake()

    def on_heartbeat(self, event: HeartbeatWritten) -> None:
        self._possible_orphans = [claim for claim in event.possible_orphans if claim not in self._calls]
        if event.has_news or self._possible_orphans:
            self.wake()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            await self._clock.sleep(await self._step(), self._woken)

    async def drain(self) -> None:
        """Stops claiming, waits for answers, and hands back the calls that have none. `run` must still be going."""
        self._claiming = False
        await self._settle(self._options.drain)
        for task in self._calls.values():
            _abandon(task)
        await self._settle(min(self._options.node_lease, 5000))

    async def _settle(self, limit: int) -> None:
        self._settled.clear()
        self._woken.set()
        await self._clock.sleep(limit, self._settled)

    async def _step(self) -> int:
        """Returns how long there is nothing to do."""
        step = self._next_step()
        try:
            result = await self._store.step(partial(steps.run, step))
        except Exception as error:
            self._endings[:0] = step.endings
            may_be_one_row = isinstance(error, RowRefused) or not isinstance(error, StoreError)
            if may_be_one_row and not self._saves_one_by_one:
                self._saves_one_by_one = True
                return 0
            if not isinstance(error, StoreError):
                raise
            self._membership.note_step_failure(error)
            await self._clock.sleep(self._membership.retry_wait)
            return 0
        self._saves_one_by_one = False
        self._membership.note_step_failure(None)
        self._endings[:0] = result.put_back
        loop = asyncio.get_running_loop()
        for call in result.calls:
            assert step.claimant
            claim = Claim(call.schedule_key, call.run_id, call.attempt, step.claimant.id)
            self._in_flight[call.spec.destination] += 1
            self._calls[claim] = loop.create_task(self._deliver(claim, call))
        if not (self._claiming or self._calls or self._endings):
            self._settled.set()
        return self._rest_after(step, result)

    def _next_step(self) -> Step:
        if self._possible_orphans:
            # Between steps this node knows all of its claims, so any other is one that nobody will answer for.
            known = self._calls.keys() | {ending.claim for ending in self._endings}
            self._endings += [Ending(claim, None, 0) for claim in self._possible_orphans if claim not in known]
            self._possible_orphans = []
        endings, self._endings = self._endings[:MAX_PER_STEP], self._endings[MAX_PER_STEP:]
        return Step(
            policy=self._options.policy,
            delivery=self._delivery,
            clock=self._clock.now,
            observer=self._membership.observer,
            endings=endings,
            claimant=Claimant(self._membership.id, self._options.node, new_run_id) if self._claiming else None,
            load=self.load(),
            expires_leases=self._membership.may_expire_leases,
            saves_one_by_one=self._saves_one_by_one,
        )

    def _rest_after(self, step: Step, result: StepResult) -> int:
        owed, load = result.agenda, self.load()
        moments = [owed.resume_at, owed.lease_until if step.expires_leases else None, 0 if self._endings else None]
        if step.claimant:
            moments += [
                max(due_at, result.not_before.get(destination, 0))
                for destination, due_at in owed.due_at.items()
                if admission.admit(destination, result.configuration, load).calls
            ]
        now = self._clock.now()
        rest = min([self._options.backstop, *(moment - now for moment in moments if moment is not None)])
        # Work that is owed but held by another transaction must not be asked for in a tight loop.
        blocked = rest <= 0 and not result.changed_anything
        self._back_off = min(max(self._back_off * 2, _FIRST_BACK_OFF), _MAX_BACK_OFF) if blocked else 0
        return max(rest, self._back_off)

    async def _deliver(self, claim: Claim, call: Call) -> None:
        outcome = None
        try:
            outcome = await self._delivery.deliver(call)
        except Exception as error:
            outcome = self._outcome_of_fault(call, error)
            if outcome is UNSENT:
                await asyncio.sleep(shortage.RETRY_WAIT / 1000)  # it keeps its slot, so that nothing spins meanwhile
        finally:
            del self._calls[claim]
            self._in_flight[call.spec.destination] -= 1
            self._endings.append(Ending(claim, outcome, self._clock.now()))
            self._woken.set()

    def _outcome_of_fault(self, call: Call, error: Exception) -> Outcome:
        if not shortage.is_shortage(error):
            # Only its kind is told: the message could quote a header, and so a secret.
            log.error("the call of %s could not be made: %s", call.schedule_id, type(error).__name__)
            return Outcome("failed", f"the call could not be made ({type(error).__name__}); check its route")
        if self._clock.monotonic() >= self._quiet_until:
            self._quiet_until = self._clock.monotonic() + MINUTE
            log.error("this process is short of files or memory, so calls wait; raise its limits (ulimit -n)")
        return UNSENT


def _abandon(call: asyncio.Task[None]) -> None:
    # Not at once: a task that is cancelled before its first step never reaches its `finally`.
    call.get_loop().call_soon(call.cancel)
