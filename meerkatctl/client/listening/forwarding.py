"""Makes a session's run as a call to a local server."""

import asyncio

from meerkatctl.client.listening.run import Run
from meerkatctl.core.errors import about
from meerkatctl.core.routing import door, paths
from meerkatctl.core.routing.addresses import check_upstream
from meerkatctl.core.targets.sessions import ForwardedAnswer
from meerkatctl.system.caller import Caller, CallFailed, Request


class Forwarder:
    def __init__(self, url: str) -> None:
        with about("--forward"):
            self._url = check_upstream(url).removesuffix("/")
        self._caller = Caller()

    def call(self, run: Run) -> ForwardedAnswer | None:
        """Calls the server, and returns its answer. If the run is stopped first, it hangs up and returns None."""
        return asyncio.run(self._unless_stopped(run))

    async def _unless_stopped(self, run: Run) -> ForwardedAnswer | None:
        calling = asyncio.create_task(self._call(run))
        while not run.stopped.is_set():
            if (await asyncio.wait([calling], timeout=0.05))[0]:
                return calling.result()
        return None

    async def _call(self, run: Run) -> ForwardedAnswer:
        try:
            answer = await self._caller.call(self._request(run))
        except TimeoutError:
            return ForwardedAnswer(run=run.id, attempt=run.attempt)
        except CallFailed as failure:
            reason = failure.describe(self._url).encode()
            return ForwardedAnswer(run=run.id, attempt=run.attempt, status=failure.status, body=reason)
        return ForwardedAnswer(
            run=run.id,
            attempt=run.attempt,
            status=answer.status,
            body=answer.body,
            content_type=answer.content_type,
            retry_after=answer.retry_after,
            location=answer.location,
        )

    def _request(self, run: Run) -> Request:
        given, (content, content_type) = run.given, run.payload()
        headers = door.with_defaults(door.own_headers(given.headers, given.content_type), content_type, run.traceparent)
        headers |= door.identity_headers("headers", given.roles, given.tenant_id)
        headers |= door.job_headers(run.schedule_id, run.turn_id, run.id, run.attempt, run.due, run.since)
        return Request(given.method, self._url + paths.encode(given.path), headers, content, given.timeout_ms)
