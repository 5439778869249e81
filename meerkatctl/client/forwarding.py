"""Makes a session's run as a call to a local server."""

import asyncio
from contextlib import aclosing

import httpx

from meerkatctl import __version__
from meerkatctl.client.work import Run
from meerkatctl.core import door, paths
from meerkatctl.core.errors import about
from meerkatctl.core.outcomes import LONGEST_ANSWER, is_success
from meerkatctl.core.routes import check_upstream
from meerkatctl.core.sessions import ForwardedAnswer


class Forwarder:
    def __init__(self, url: str) -> None:
        with about("--forward"):
            self._url = check_upstream(url).removesuffix("/")
        self._trust = httpx.create_ssl_context(trust_env=False)

    def call(self, run: Run) -> ForwardedAnswer | None:
        """None if the run was stopped first. It is async inside because httpx itself has no deadline, and no cancel."""
        return asyncio.run(self._unless_stopped(run))

    async def _unless_stopped(self, run: Run) -> ForwardedAnswer | None:
        calling = asyncio.create_task(self._call(run))
        while not run.stopped.is_set():
            if (await asyncio.wait([calling], timeout=0.05))[0]:
                return calling.result()
        return None

    async def _call(self, run: Run) -> ForwardedAnswer:
        answer = ForwardedAnswer(run=run.id, attempt=run.attempt)
        try:
            async with (
                asyncio.timeout(run.given.timeout_ms / 1000),
                httpx.AsyncHTTPTransport(verify=self._trust) as transport,
                aclosing(await transport.handle_async_request(self._request(run))) as response,
            ):
                if not is_success(response.status_code):
                    answer.body = await _start_of(response)
        except TimeoutError:
            return answer
        except httpx.RequestError as error:
            answer.status, answer.body = 502, f"{error}, calling {self._url}".encode()
            return answer
        answer.status, answer.retry_after = response.status_code, response.headers.get("Retry-After")
        answer.content_type = response.headers.get("Content-Type", "")
        return answer

    def _request(self, run: Run) -> httpx.Request:
        given, (content, content_type) = run.given, run.payload()
        headers = httpx.Headers({"User-Agent": f"meerkatctl/{__version__}"}, encoding="utf-8")
        for layer in (
            {"Content-Type": content_type} if content_type else {},
            {name: value.strip() for name, value in given.headers.items()},
            {"Content-Type": given.content_type} if given.content_type else {},
            door.identity_headers("headers", given.roles, given.tenant_id),
            door.job_headers(run.schedule_id, run.id, run.attempt, run.due),
        ):
            headers.update(httpx.Headers(layer, encoding="utf-8"))
        return httpx.Request(given.method, self._url + paths.encode(given.path), headers=headers, content=content)


async def _start_of(response: httpx.Response) -> bytes:
    body = b""
    async for chunk in response.aiter_raw():
        if len(body := body + chunk) >= LONGEST_ANSWER:
            break
    return body[:LONGEST_ANSWER]
