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
from meerkatctl.core.targets.sessions import AttachRequest, ForwardedAnswer, Handover, Message, Stop, Welcome
from meerkatctl.core.values.concurrency import DEFAULT_MAX_CONCURRENT
from meerkatctl.core.wire import Report
from meerkatctl.system.shortage import wait_out_shortage

log = logging.getLogger("meerkat.session")

_SILENCE = 15  # seconds; the daemon speaks at least every 5
_MAX_RENEWAL = 30  # seconds between the reports that keep a lease
_MAX_SEEN = 10_000  # runs whose ids are kept, so that a resend is not done twice


class _Kind(msgspec.Struct):
    kind: str


class Session:
    """`Session().serve(handler)` calls `handler(run, body)` on a thread for each run, and keeps the run's lease alive.

    It needs an identity's token, as `MEERKAT_TOKEN` or in `context`, and it reconnects by itself.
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
                log.info("run %s is given up: %s", run.id, error)
            finally:
                del self._working[thread]
            if self._welcome and self._welcome.once:
                self.close()

        self._working[thread := threading.Thread(target=work, daemon=True)] = run
        thread.start()

    def _work(self, handler: Handler, run: Run) -> None:
        if run.id in self._seen:
            return
        self._seen[run.id] = None
        if len(self._seen) > _MAX_SEEN:
            del self._seen[next(iter(self._seen))]
        try:
            run.report()  # the acknowledgement comes first: until it is taken, the run may go to another session
        except Refusal:
            self._seen.pop(run.id, None)
            raise
        assert self._welcome
        lease = Lease(f"run {run.id}", run.report, min(self._welcome.lease_ms / 3000, _MAX_RENEWAL), run.stopped)
        lease.start()
        outcome = perform(handler, run)
        lease.end()
        log.info("%s: %s: %s", run.given.name, outcome.kind, outcome.detail)
        run.finish(outcome)

    def _forward(self, call: Callable[[Run], ForwardedAnswer | None], run: Run) -> None:
        if answer := wait_out_shortage(partial(call, run), run.stopped):
            log.info("%s: %s", run.given.name, answer.status or "no answer in time")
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


def _decode(data: str) -> Message | None:
    """Decodes a message. Returns None for a kind that only a later daemon knows."""
    kind = msgspec.json.decode(data, type=_Kind).kind
    if kind not in ("welcome", "run", "stop"):
        return None
    message: Message = msgspec.json.decode(data, type=Message)
    return message
