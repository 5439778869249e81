"""Calls the functions that an embedding program registered."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakValueDictionary

from meerkat_daemon.delivery.switchboard import handover
from meerkat_daemon.delivery.target import Call
from meerkat_daemon.store.changes import Changes
from meerkatctl.client.work import Handler, Run, perform
from meerkatctl.core import outcomes
from meerkatctl.core.durations import parse_iso
from meerkatctl.core.errors import Refusal, Unreachable
from meerkatctl.core.outcomes import Outcome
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

    async def deliver(self, call: Call, runnable: Runnable) -> Outcome:
        run = self._runs[call.run_id] = Run(handover(call), self._report)
        result: Future[Outcome] = Future()
        result.set_running_or_notify_cancel()

        def work() -> None:
            outcome = perform(runnable.function, run, self._loop)
            if run.has_reported:  # the run is accepted, so only a report can end it
                with suppress(Refusal, Unreachable):
                    run.finish(outcome)
            result.set_result(outcome)

        # A thread of its own, and not a pool's: one that blocks for ever then holds up neither others nor the exit.
        threading.Thread(target=work, daemon=True).start()
        timeout = parse_iso(call.spec.timeout)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(result), timeout / 1000)
        except TimeoutError:
            if not run.has_reported:
                run.stopped.set()
            return outcomes.timed_out(timeout)

    def hear(self, changes: Changes) -> None:
        for run in filter(None, map(self._runs.get, changes.abandoned)):
            run.stopped.set()
