"""Makes a session's run as a call to a local server."""

import time
from contextlib import closing
from typing import Self

import httpx

from meerkatctl import __version__
from meerkatctl.client.work import Run
from meerkatctl.core import door, paths
from meerkatctl.core.errors import about
from meerkatctl.core.outcomes import LONGEST_ANSWER
from meerkatctl.core.routes import check_upstream
from meerkatctl.core.sessions import ForwardedAnswer


class Forwarder:
    def __init__(self, url: str) -> None:
        with about("--forward"):
            self._url = check_upstream(url).removesuffix("/")
        self._http = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(self, run: Run) -> ForwardedAnswer:
        given, answer = run.given, ForwardedAnswer(run=run.id, attempt=run.attempt)
        content, content_type = run.payload()
        headers = httpx.Headers({"User-Agent": f"meerkatctl/{__version__}"}, encoding="utf-8")
        for layer in (
            {"Content-Type": content_type} if content_type else {},
            {name: value.strip() for name, value in given.headers.items()},
            {"Content-Type": given.content_type} if given.content_type else {},
            door.identity_headers("headers", given.roles, given.tenant_id),
            door.job_headers(run.schedule_id, run.id, run.attempt, run.due),
        ):
            headers.update(httpx.Headers(layer, encoding="utf-8"))
        timeout = given.timeout_ms / 1000
        deadline, url = time.monotonic() + timeout, self._url + paths.encode(given.path)
        # Built here rather than by the client, which would add the cookies of earlier answers.
        extensions = {"timeout": httpx.Timeout(timeout).as_dict()}
        request = httpx.Request(given.method, url, headers=headers, content=content, extensions=extensions)
        try:
            with closing(self._http.send(request, stream=True)) as response:
                for chunk in response.iter_raw():
                    answer.body = (answer.body + chunk)[:LONGEST_ANSWER]
                    if len(answer.body) == LONGEST_ANSWER or time.monotonic() > deadline:
                        break
        except httpx.TimeoutException:
            return answer
        except httpx.RequestError as error:
            answer.status, answer.body = 502, f"{error}, calling {self._url}".encode()
            return answer
        if time.monotonic() <= deadline:
            answer.status, answer.retry_after = response.status_code, response.headers.get("Retry-After")
            answer.content_type = response.headers.get("Content-Type", "")
        return answer
