"""A run as a Python function sees it, be that a session's handler or a daemon's runnable."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from meerkatctl.client.leases import StopSignal
from meerkatctl.core.errors import NotFound, RunClosed
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import tracing
from meerkatctl.core.schedules.body import payload
from meerkatctl.core.targets.sessions import Handover
from meerkatctl.core.values import durations, scrubbing
from meerkatctl.core.wire import Report

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Handler = Callable[["Run", Any], object]


class Run:
    """Return to finish it, with text as its detail; raise to fail it; or return `defer(...)` or `accept()`."""

    def __init__(self, given: Handover, send: Callable[[str, Report], None]) -> None:
        self.given, self._send = given, send
        self.id, self.schedule_id, self.attempt, self.due = given.run_id, given.schedule_id, given.attempt, given.due
        self.turn_id = given.turn_id  # the same for all of a turn's tries
        self.since = given.since  # under `cumulative`, the work is that from then until `due`
        self.roles, self.path, self.flow = given.roles, given.path, given.flow
        self.stopped = StopSignal()  # set once the run has ended elsewhere, as by a cancel
        self.has_reported = self.has_failed = False
        self.output = ""  # sent with the report that ends the run, for meerkatctl logs

    def __str__(self) -> str:
        return f"run {self.id} ({self.given.name})"

    @property
    def body(self) -> Any:
        """The schedule's body as a Python value, or None."""
        return msgspec.json.decode(self.given.body) if self.given.body else None

    @property
    def traceparent(self) -> str:
        """The W3C trace context that a route's call would carry."""
        for name, value in self.given.headers.items():
            if name.lower() == "traceparent":
                return value
        return tracing.traceparent(self.turn_id, self.id, self.attempt)

    def payload(self) -> tuple[bytes, str | None]:
        """The body's bytes and type, as a route would get them."""
        content, default_type = payload(self.given.body)
        return content, self.given.content_type or default_type

    def defer(self, wait: str, reason: str = "asked to be called later") -> Outcome:
        """Makes the result that asks to be called again after `wait`, such as `10m`. The handler must return it."""
        return Outcome("deferred", scrubbing.safe_detail(reason), wait=durations.parse(wait))

    def accept(self) -> Outcome:
        """Makes the result for work that goes on elsewhere. Then report within each lease, and end with a state."""
        return Outcome("accepted", "")

    def report(
        self,
        state: Literal["running", "done", "failed"] = "running",
        *,
        progress: float | None = None,
        detail: str | None = None,
        retry_in: str | None = None,
    ) -> None:
        """Tells the daemon how the run stands. Raises `RunClosed` or `NotFound` when the work should stop."""
        retry_in = retry_in and durations.to_iso(retry_in)
        self.has_failed |= state == "failed"
        said = Report(run=self.id, state=state, progress=progress, detail=detail, retry_in=retry_in)
        if self.output and state != "running":
            said.output = scrubbing.of_output(self.output.encode(errors="replace"), ())
        try:
            self._send(self.schedule_id, said)
        except (RunClosed, NotFound):
            self.stopped.set()
            self.stopped.is_seen = True
            raise
        self.has_reported = True

    def finish(self, outcome: Outcome) -> None:
        """Reports how a handler ended."""
        if outcome.kind != "accepted":
            retry_in = durations.spell(max(outcome.wait, 0)) if outcome.kind == "deferred" else None
            self.report("done" if outcome.kind == "done" else "failed", detail=outcome.detail, retry_in=retry_in)


def perform(handler: Handler, run: Run, loop: "AbstractEventLoop | None" = None) -> Outcome:
    """Calls a sync or async function on this thread, or a coroutine on `loop`."""
    try:
        result = handler(run, run.body)
        if inspect.iscoroutine(result):
            import asyncio  # slow to import, and no client command needs it

            result = asyncio.run_coroutine_threadsafe(result, loop).result() if loop else asyncio.run(result)
    except BaseException as error:  # sys.exit() in a handler must end its run too
        return Outcome("failed", scrubbing.of_exception(error))
    if isinstance(result, Outcome):
        return result
    return Outcome("done", scrubbing.safe_detail(result) if isinstance(result, str) and result else "returned")
