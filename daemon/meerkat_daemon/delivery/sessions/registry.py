"""The sessions whose connections this node holds."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from meerkat_daemon.delivery.call import Call
from meerkat_daemon.events import SessionEnded, SessionRunEnded
from meerkatctl.core.targets.sessions import Handover, Message, Stop
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.values.moments import rfc3339

_ANSWER_MARGIN = 5  # seconds past the timeout, in which a session can report that its own call timed out


class SessionConnection:
    """The messages that wait to be sent to one session. None in the outbox closes the connection."""

    def __init__(self) -> None:
        self.outbox: asyncio.Queue[Message | None] = asyncio.Queue()
        self.closed = asyncio.Event()

    def disconnect(self, last: Message | None = None) -> None:
        if last:
            self.outbox.put_nowait(last)
        self.outbox.put_nowait(None)


class SessionRegistry:
    def __init__(self) -> None:
        self.connections: dict[str, SessionConnection] = {}
        self._arrivals: dict[str, asyncio.Event] = {}

    @contextmanager
    def connection(self, session_id: str) -> Iterator[SessionConnection]:
        if older := self.connections.get(session_id):
            older.disconnect(Stop())
        connection = self.connections[session_id] = SessionConnection()
        try:
            yield connection
        finally:
            connection.closed.set()
            if self.connections.get(session_id) is connection:
                del self.connections[session_id]

    def end_waiting_for(self, session_id: str) -> None:
        self._arrivals.pop(session_id, asyncio.Event()).set()

    def arrival(self, session_id: str) -> asyncio.Event:
        return self._arrivals.setdefault(session_id, asyncio.Event())

    async def hand_over(self, call: Call) -> None:
        """Sends a run to its session. An acknowledgement cancels this, so if it returns, the run must be resent."""
        if connection := self.connections.get(call.session or ""):
            connection.outbox.put_nowait(handover(call))
            with suppress(TimeoutError):
                await asyncio.wait_for(connection.closed.wait(), parse_iso(call.spec.timeout) / 1000 + _ANSWER_MARGIN)
            connection.disconnect()  # its far end may be a laptop that has gone to sleep
            with suppress(TimeoutError):
                await asyncio.wait_for(connection.closed.wait(), _ANSWER_MARGIN)

    def on_session_run_ended(self, event: SessionRunEnded) -> None:
        if connection := self.connections.get(event.session):
            connection.outbox.put_nowait(Stop(run_id=event.run_id))

    def on_session_ended(self, event: SessionEnded) -> None:
        self.disconnect(event.session, Stop())

    def disconnect(self, session_id: str, last: Message | None = None) -> None:
        if connection := self.connections.get(session_id):
            connection.disconnect(last)

    def disconnect_all(self) -> None:
        for connection in self.connections.values():
            connection.disconnect()


def handover(call: Call) -> Handover:
    spec = call.spec
    return Handover(
        schedule_id=call.schedule_id,
        name=spec.name,
        turn_id=call.turn_id,
        run_id=call.run_id,
        attempt=call.attempt,
        due=rfc3339(call.due_at),
        since=None if call.since is None else rfc3339(call.since),
        roles=sorted(call.configuration.effective_roles(spec)),
        tenant_id=spec.tenant_id,
        flow=spec.target.flow if spec.target else None,
        method=spec.method,
        path=spec.path,
        headers=spec.headers,
        body=spec.body,
        content_type=spec.content_type,
        timeout_ms=parse_iso(spec.timeout),
    )
