"""Work that goes on after its call was answered with a 202."""

import asyncio
import threading
from collections.abc import Callable
from functools import partial
from typing import Self

from meerkatctl.client.leases import Lease
from meerkatctl.core.values import scrubbing
from meerkatctl.core.wire import Report
from meerkatctl.receiver.calls import Call
from meerkatctl.receiver.replies import Deferred
from meerkatctl.receiver.turns import Claim

Send = Callable[[str, Report, float], None]  # takes a schedule's id, a report, and seconds of patience

HEARTBEAT = 10  # seconds between reports when nothing changes, and so until a cancel is noticed
_PATIENCE = 300  # seconds, for the closing report


class Work:
    """A `with` or `async with` block around accepted work. A thread keeps the run's lease while it lasts.

    Leaving it reports the run as done, with `result` as its detail. An exception reports it as failed, and is raised
    again. `defer` asks to be called later. Once the run has ended elsewhere, as by a cancel, `stopped` is set.
    """

    def __init__(self, call: Call, send: Send, claim: Claim | None) -> None:
        self.call, self._send, self._claim = call, send, claim
        self.result: str | None = None
        self.stopped = threading.Event()
        self._latest = Report(run=call.run)
        self._lease = Lease(f"run {call.run}", lambda: send(call.schedule, self._latest, 0), HEARTBEAT, self.stopped)

    def progress(self, percent: float | None = None, detail: str | None = None) -> None:
        """Says how far the work is, without waiting. If the run has ended, it leaves the block quietly."""
        if self.stopped.is_set():
            raise _Stopped
        if percent is not None and not 0 <= percent <= 100:
            raise ValueError(f"progress is a percentage from 0 to 100, and {percent} was given")
        self._latest = Report(run=self.call.run, progress=percent, detail=detail and scrubbing.safe_detail(detail))
        self._lease.renew_soon()

    def __enter__(self) -> Self:
        if self._claim:
            self._claim.keep()
        self._lease.renew_soon()
        self._lease.start()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        self._lease.end()
        try:
            if self._claim:  # work that stopped without an exception may have left off halfway
                self._claim.end(is_done=error is None and not self.stopped.is_set())
        finally:
            if not self.stopped.is_set():
                self._lease.attempt(partial(self._send, self.call.schedule, self._closing_report(error), _PATIENCE))
        return isinstance(error, _Stopped | Deferred)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        return await asyncio.to_thread(self.__exit__, kind, error, trace)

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
