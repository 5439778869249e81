"""A process attached to the internal plane, receiving an identity's runs."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

import msgspec

from meerkatctl.client import contexts
from meerkatctl.client.contexts import Context
from meerkatctl.client.leases import Lease
from meerkatctl.client.listening.run import Handler, Run, perform
from meerkatctl.client.operations import Request, path
from meerkatctl.client.patience import Patience
from meerkatctl.client.transport import Transport
from meerkatctl.core.errors import Conflict, Refusal, Unreachable
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.targets.sessions import AttachRequest, ForwardedAnswer, Handover, Message, Stop, Welcome
from meerkatctl.core.values.concurrency import DEFAULT_MAX_CONCURRENT
from meerkatctl.core.wire import Report
from meerkatctl.system.shortage import wait_out_shortage

log = logging.getLogger("meerkat.session")

_SILENCE = 15  # seconds; the daemon speaks at least every 5
_MAX_RENEWAL = 30  # seconds between the reports that keep a lease
_MAX_SEEN = 10_000  # runs and done turns whose ids are kept, so that neither is done twice


class _Kind(msgspec.Struct):
    kind: str


class Session:
    """`Session().serve(handler)` calls `handler(run, body)` on a thread for each run, and keeps the run's lease alive.

    It needs an identity's token, as `MEERKAT_TOKEN` or in `context`, and it reconnects by itself.
    A second run of a turn waits for one that is still at work here, and does nothing if this session has done the turn.
    """

    def __init__(
        self,
        identity: str | None = None,
        *,
        flows: Sequence[str] = (),
        resume: str | None = None,
        max_concurrent: int = DEFAULT_MAX_CONCURRENT,
        context: Context | str | None = None,
    ) -> None:
        self.id = resume
        self.attached = threading.Event()
        self._request = AttachRequest(identity=identity, flows=list(flows), max_concurrent=max_concurrent)
        self._transport = Transport(contexts.resolve(context)[1], _SILENCE)
        self._closing = threading.Event()
        self._leaving = threading.RLock()
        self._welcome: Welcome | None = None
        self._seen: dict[str, None] = {}
        self._done: dict[str, None] = {}
        self._turns_at_work: dict[str, Run] = {}
        self._working: dict[threading.Thread, Run] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def serve(self, handler: Handler) -> None:
        """Handles runs until `close`. Raises if the first attempt to attach fails, or a later one is refused."""
        self._listen(partial(self._work, handler))

    def forward(self, url: str) -> None:
        """As `serve`, but each run is a call to a local server, whose answer counts as a route's would."""
        from meerkatctl.client.listening.forwarding import Forwarder  # it imports asyncio, which is slow

        self._listen(partial(self._forward, Forwarder(url).call))

    def close(self) -> None:
        """Takes no more runs, tells those in hand to stop, and waits for them. The session can be resumed."""
        with self._leaving:
            if not self._closing.is_set():
                self._closing.set()
                self._leave()
        for run in list(self._working.values()):
            run.stopped.set()
        if threading.current_thread() not in self._working:  # two handlers that closed would wait for each other
            for thread in list(self._working):
                thread.join()
            self._transport.close()

    def _listen(self, take: Callable[[Run], None]) -> None:
        patience = Patience(gives_up=lambda: self._welcome is None, on_away=self._warn_of_outage)
        for attempt in patience.attempts(self._closing):
            with attempt:
                self._receive(take, patience)
            self.attached.clear()

    def _warn_of_outage(self, error: Exception) -> None:
        if not self._closing.is_set():
            log.warning("reconnecting: %s", error)

    def _receive(self, take: Callable[[Run], None], patience: Patience) -> None:
        request = msgspec.structs.replace(self._request, resume=self.id)
        with self._transport.events(Request("internal", "POST", "/api/sessions", body=request)) as events:
            for message in map(_decode, events):
                match message:
                    case Welcome():
                        self.id, self._welcome = message.session, message
                        patience.reset()
                        self.attached.set()
                        log.info("attached as %s, session %s", message.identity, message.session)
                    case Handover() if not self._closing.is_set():
                        self._start(take, Run(message, self._report))
                    case Stop(run_id=None):
                        self.id = None  # it is no longer this process's to leave
                        raise Conflict("the session was ended, or resumed by another process; start a new one")
                    case Stop():
                        for run in list(self._working.values()):
                            if run.id == message.run_id:
                                run.stopped.set()

    def _start(self, take: Callable[[Run], None], run: Run) -> None:
        def work() -> None:
            try:
                take(run)
            except (Refusal, Unreachable) as error:
                log.info("%s is given up: %s", run, error)
            finally:
                del self._working[thread]
            if self._welcome and self._welcome.once:
                self.close()

        self._working[thread := threading.Thread(target=work, daemon=True)] = run
        thread.start()

    def _work(self, handler: Handler, run: Run) -> None:
        if run.id in self._seen:
            return
        _remember(self._seen, run.id)
        try:
            run.report()  # the acknowledgement comes first: until it is taken, the run may go to another session
        except Refusal:
            self._seen.pop(run.id, None)
            raise
        assert self._welcome
        renew = partial(self._report, run.schedule_id, Report(run=run.id))
        lease = Lease(str(run), renew, min(self._welcome.lease_ms / 3000, _MAX_RENEWAL), run.stopped)
        lease.start()
        log.info("%s: started", run)
        outcome = self._perform_once(handler, run)
        lease.end()
        if run.stopped.is_given and not self._closing.is_set():
            log.info("%s: stopped, because it has ended at the daemon", run)
        else:
            log.info("%s: %s: %s", run, outcome.kind, outcome.detail)
        run.finish(outcome)

    def _perform_once(self, handler: Handler, run: Run) -> Outcome:
        """Calls the handler unless the turn is done. A run that was lost or cancelled may still be working on it."""
        while self._turns_at_work.setdefault(run.turn_id, run) is not run:
            if run.stopped.wait(0.05):
                return Outcome("failed", "it was stopped while an earlier run of its turn was still at work")
        try:
            if run.turn_id in self._done:
                return Outcome("done", "this turn has been done")
            outcome = perform(handler, run)
            if outcome.kind == "done" and not (run.stopped.is_seen or run.has_failed):
                _remember(self._done, run.turn_id)
            return outcome
        finally:
            del self._turns_at_work[run.turn_id]

    def _forward(self, call: Callable[[Run], ForwardedAnswer | None], run: Run) -> None:
        if answer := wait_out_shortage(partial(call, run), run.stopped):
            log.info("%s: %s", run, answer.status or "no answer in time")
            self._persist("PUT", run.schedule_id, answer)

    def _report(self, schedule_id: str, report: Report) -> None:
        self._persist("PATCH", schedule_id, msgspec.structs.replace(report, session=self.id))

    def _persist(self, method: str, schedule_id: str, body: object) -> None:
        """Sends a report or an answer, and tries again through an outage for as long as the session is open."""
        target, patience = path("/api/schedules/{}/run", schedule_id), Patience(gives_up=self._closing.is_set)
        self._transport.send(Request("internal", method, target, body=body, patience=patience))

    def _leave(self) -> None:
        if self.id and self._welcome:
            request = Request("internal", "DELETE", path("/api/sessions/{}", self.id), [("link", self._welcome.link)])
            with suppress(Refusal, Unreachable):
                self._transport.send(request)


def _remember(known: dict[str, None], identifier: str) -> None:
    known[identifier] = None
    if len(known) > _MAX_SEEN:
        known.pop(next(iter(known)), None)


def _decode(data: str) -> Message | None:
    """Decodes a message. Returns None for a kind that only a later daemon knows."""
    kind = msgspec.json.decode(data, type=_Kind).kind
    if kind not in ("welcome", "run", "stop"):
        return None
    message: Message = msgspec.json.decode(data, type=Message)
    return message
