"""Calls the functions that an embedding program registered."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakValueDictionary

from meerkat_daemon.delivery.call import Call
from meerkat_daemon.delivery.sessions.registry import handover
from meerkat_daemon.delivery.threads import on_its_own_thread
from meerkat_daemon.events import RunsCancelled, RunsEnded, SchedulesDeleted
from meerkatctl.client.listening.run import Handler, Run, perform
from meerkatctl.core import outcomes
from meerkatctl.core.errors import Refusal, Unreachable
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.wire import Report


@dataclass(frozen=True)
class Runnable:
    """A function with a role rule: a run must hold one of `roles`."""

    function: Handler
    roles: Sequence[str] = ()


class Runnables:
    def __init__(self, report: Callable[[str, Report], None], loop: asyncio.AbstractEventLoop | None) -> None:
        self._report, self._loop = report, loop
        self._runs: WeakValueDictionary[str, Run] = WeakValueDictionary()
        self._overtime: set[str] = set()  # schedules whose function has outlasted its timeout

    async def deliver(self, call: Call, runnable: Runnable) -> Outcome:
        if call.schedule_id in self._overtime and call.spec.overlap == "skip":
            return Outcome("retryable", "the function has not returned from a run that timed out; raise the timeout")
        run = self._runs[call.run_id] = Run(handover(call), self._report)

        def work() -> Outcome:
            outcome = perform(runnable.function, run, self._loop)
            if run.has_reported:  # the run is accepted, so only a report can end it
                with suppress(Refusal, Unreachable):
                    run.finish(outcome)
            return outcome

        working, timeout = on_its_own_thread(work), parse_iso(call.spec.timeout)
        if (await asyncio.wait([working], timeout=timeout / 1000))[0]:
            return working.result()
        if not run.has_reported:
            run.stopped.set()
            self._overtime.add(call.schedule_id)
            working.add_done_callback(lambda _: self._overtime.discard(call.schedule_id))
        return outcomes.timed_out(timeout)

    def on_runs_cancelled(self, event: RunsCancelled) -> None:
        self._stop(event.run_ids)

    def on_runs_ended(self, event: RunsEnded) -> None:
        if self._runs:
            self._stop(row.run_id for _, row in event.rows if row.run_id and row.state == "lost")

    def on_schedules_deleted(self, event: SchedulesDeleted) -> None:
        deleted = {each.id for each in event.schedules}
        self._stop([run.id for run in list(self._runs.values()) if run.schedule_id in deleted])

    def _stop(self, run_ids: Iterable[str]) -> None:
        for run in filter(None, map(self._runs.get, run_ids)):
            run.stopped.set()
