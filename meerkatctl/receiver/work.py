"""Work that goes on after its call was answered with a 202."""

import asyncio
import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Self

from meerkatctl.client.leases import Lease, StopSignal, log
from meerkatctl.core.values import scrubbing
from meerkatctl.core.wire import Report
from meerkatctl.receiver.calls import Call
from meerkatctl.receiver.replies import Deferred, Repeated
from meerkatctl.receiver.turns import Claim, after_transaction

Send = Callable[[str, Report, float], None]  # takes a schedule's id, a report, and seconds of patience

HEARTBEAT = 10  # seconds between reports when nothing changes, and so until a cancel is noticed
_PATIENCE = 300  # seconds, for the closing report
_ROLLED_BACK = "the transaction around the work was rolled back"


class Work:
    """A `with` or `async with` block around accepted work. A thread keeps the run's lease from `accept` to its end.

    Leaving it reports the run as done, with `result` as its detail. An exception reports it as failed, and is raised
    again. `defer` asks to be called later. Once the run has ended elsewhere, as by a cancel, `stopped` is set.
    Entering it raises a `Reply` if another try took the turn while it waited.
    """

    def __init__(
        self, call: Call, send: Send, claim: Claim | None, begin_within: float = 86_400, is_answered: bool = False
    ) -> None:
        self.call, self._send, self._claim = call, send, claim
        self.result: str | None = None
        self.stopped = StopSignal()
        self._latest, self._has_begun = Report(run=call.run), False
        self._lease = self._waiting_lease(time.monotonic() + begin_within)
        self._take_turn(is_answered=is_answered)
        self._lease.start()  # with no report at once: after one, the daemon would ignore the handler's own answer

    def progress(self, percent: float | None = None, detail: str | None = None) -> None:
        """Says how far the work is, without waiting. If the run has ended, it leaves the block quietly."""
        if self.stopped.is_set():
            raise _Stopped
        if percent is not None and not 0 <= percent <= 100:
            raise ValueError(f"progress is a percentage from 0 to 100, and {percent} was given")
        self._latest = Report(run=self.call.run, progress=percent, detail=detail and scrubbing.safe_detail(detail))
        self._lease.renew_soon()

    def __enter__(self) -> Self:
        self._end_waiting()
        return self._begin()

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if error is None:
            after_transaction.get()(lambda is_kept: self._end(None if is_kept else RuntimeError(_ROLLED_BACK)))
        else:
            self._end(error)
        return isinstance(error, _Stopped | Deferred)

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self._end_waiting)
        return self._begin()  # not on that thread, or a task that is cancelled meanwhile would hold the run for ever

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        return await asyncio.to_thread(self.__exit__, kind, error, trace)

    def _take_turn(self, *, is_answered: bool) -> None:
        """Claims the turn. What prevents that is reported too, if the call can no longer be answered with it."""
        try:
            if self._claim:
                self._claim.take()
        except Repeated as repeated:
            if is_answered and repeated.status == 200:
                self.result = repeated.text
                self._close(None)
            raise
        except Exception as error:
            if is_answered:
                self._close(error)
            raise

    def _waiting_lease(self, deadline: float) -> Lease:
        """A lease that is renewed until the deadline, and only while someone has the work and so could begin it."""
        reference, run = weakref.ref(self), self.call.run

        def renew() -> None:
            if (work := reference()) and time.monotonic() < deadline:
                work._renew_while_waiting()
                return
            # The run and the turn are left to lapse, since a forked child may be doing the work.
            trouble = "has not begun in time" if work else "was dropped before it began"
            log.warning("the work of run %s %s, so this process keeps its lease no longer", run, trouble)
            lease.end()

        lease = Lease(f"run {run}", renew, HEARTBEAT, self.stopped)
        return lease

    def _renew_while_waiting(self) -> None:
        self._lease.attempt(self._renew)
        if self._claim and self.stopped.is_given:
            self._claim.release()  # so that a replay need not wait for this queue
        elif self._claim:
            self._claim.renew()

    def _renew(self) -> None:
        self._send(self.call.schedule, self._latest, 0)

    def _end_waiting(self) -> None:
        if self._has_begun:
            raise RuntimeError("accepted work can be entered only once")
        self._has_begun = True
        self._lease.end()
        self._take_turn(is_answered=True)

    def _begin(self) -> Self:
        if self._claim:
            self._claim.keep()
        self._lease = Lease(f"run {self.call.run}", self._renew, HEARTBEAT, self.stopped)
        if not self.stopped.is_given:
            self._lease.renew_soon()
            self._lease.start()
        return self

    def _end(self, error: BaseException | None) -> None:
        self._lease.end()
        try:
            if self._claim:  # work that saw a stop may have left off halfway without an exception
                self._claim.end(is_done=error is None and not self.stopped.is_seen)
        finally:
            self._close(error)

    def _close(self, error: BaseException | None) -> None:
        if not self.stopped.is_given:
            self._lease.attempt(partial(self._send, self.call.schedule, self._closing_report(error), _PATIENCE))

    def _closing_report(self, error: BaseException | None) -> Report:
        run = self.call.run
        if error is None:
            return Report(run=run, state="done", detail=self.result and scrubbing.safe_detail(self.result))
        if isinstance(error, Deferred):
            return Report(
                run=run, state="failed", detail=scrubbing.safe_detail(error.text), retry_in=f"PT{error.seconds}S"
            )
        return Report(run=run, state="failed", detail=scrubbing.of_exception(error))


class _Stopped(BaseException):
    """Not an `Exception`, so that the work's own handlers let it pass."""
