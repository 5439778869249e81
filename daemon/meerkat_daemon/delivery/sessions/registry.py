"""The sessions whose connections this node holds."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import UNSET

from meerkat_daemon.delivery.call import Call
from meerkat_daemon.store.changes import Changes
from meerkatctl.core.targets.sessions import Handover, Message, Stop
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.values.moments import rfc3339

_ANSWER_MARGIN = 5  # seconds for a forwarded call's own timeout to be told


class Line:
    """None in the outbox hangs up."""

    def __init__(self) -> None:
        self.outbox: asyncio.Queue[Message | None] = asyncio.Queue()
        self.closed = asyncio.Event()

    def hang_up(self, last: Message | None = None) -> None:
        for message in filter(None, [last]):
            self.outbox.put_nowait(message)
        self.outbox.put_nowait(None)


class Switchboard:
    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}
        self._arrivals: dict[str, asyncio.Event] = {}

    @contextmanager
    def line(self, session_id: str) -> Iterator[Line]:
        if older := self.lines.get(session_id):
            older.hang_up(Stop())
        line = self.lines[session_id] = Line()
        try:
            yield line
        finally:
            line.closed.set()
            if self.lines.get(session_id) is line:
                del self.lines[session_id]

    def end_waiting_for(self, session_id: str) -> None:
        self._arrivals.pop(session_id, asyncio.Event()).set()

    def arrival(self, session_id: str) -> asyncio.Event:
        return self._arrivals.setdefault(session_id, asyncio.Event())

    async def hand_over(self, call: Call) -> None:
        """Returns only if the run was not acknowledged, and so must be resent. An acknowledgement cancels it."""
        if line := self.lines.get(call.session or ""):
            line.outbox.put_nowait(handover(call))
            with suppress(TimeoutError):
                await asyncio.wait_for(line.closed.wait(), parse_iso(call.spec.timeout) / 1000 + _ANSWER_MARGIN)
            line.hang_up()  # its far end may be a laptop that has gone to sleep
            with suppress(TimeoutError):
                await asyncio.wait_for(line.closed.wait(), _ANSWER_MARGIN)

    def hear(self, changes: Changes) -> None:
        for session_id, run_id in changes.stopped:
            if line := self.lines.get(session_id):
                line.outbox.put_nowait(Stop(run_id=run_id)) if run_id else line.hang_up(Stop())

    def hang_up(self) -> None:
        for line in self.lines.values():
            line.hang_up()


def handover(call: Call) -> Handover:
    spec = call.spec
    return Handover(
        schedule_id=call.schedule_id,
        name=spec.name,
        run_id=call.run_id,
        attempt=call.attempt,
        due=rfc3339(call.due_at),
        roles=sorted(call.configuration.effective_roles(spec)),
        tenant_id=spec.tenant_id,
        flow=spec.target.flow if spec.target else None,
        method=spec.method,
        path=spec.path,
        headers=spec.headers,
        body=spec.body or UNSET,
        content_type=spec.content_type,
        timeout_ms=parse_iso(spec.timeout),
    )
