"""The service that the drill's schedules call. Its record is what the daemon is judged by."""

import asyncio
import time
from collections import Counter

import aiohttp
from aiohttp import web
from msgspec import Struct

from meerkatctl.core.values.moments import parse

# Each attempt is answered differently, so history shows whose answer closed a run.
SUCCESS_BY_ATTEMPT = {1: 200, 2: 201, 3: 203}

FRAGILE = ("/patient", "/spared")  # one has a retry policy, and the other a breaker
HANGS_UP = 599
_STALL = 0.25  # seconds without a turn of the event loop, from which the service counts as stalled


class Seen(Struct, gc=False):
    """Kept from the garbage collector, which would stall the service for seconds over half a million."""

    at: float
    path: str
    job: str
    turn: str
    run: str
    attempt: int
    due: int
    status: int


class Witness:
    def __init__(self, contexts, hold):
        self.calls = []
        self.stalls = []  # from when to when it could not listen. Calls that came meanwhile are noted together
        self.away = None  # how the fragile paths fail at the moment: a status, or by hanging up
        self._first_runs = {}
        self.finished = set()  # the accepted runs whose work it has done
        self.accepted_at_attempt = {}  # by run, once the daemon has acknowledged a report
        self._contexts, self._hold, self._jobs = contexts, hold, {}
        self._in_a_burst, self._burst_calls = asyncio.Event(), Counter()
        self._http = aiohttp.ClientSession()

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._noting = asyncio.create_task(self._note_stalls())
        return self

    async def __aexit__(self, *_):
        for job in (self._noting, *self._jobs.values()):
            job.cancel()
        await self._runner.cleanup()
        await self._http.close()

    async def _note_stalls(self):
        while True:
            since = time.time()
            await asyncio.sleep(0.05)
            if time.time() - since > _STALL:
                self.stalls.append((since, time.time()))

    async def ask(self, method, path, body=None, console=False):
        """Goes from node to node until one gives a verdict. A node may be frozen, or the request may just be long."""
        patience = 5
        while True:
            node, *others = self._contexts
            self._contexts = [*others, node]
            url, token = (node.console_url, node.console_token) if console else (node.url, node.token)
            headers = {"Authorization": f"Bearer {token}"}
            try:
                timeout = aiohttp.ClientTimeout(patience)
                async with self._http.request(
                    method, url + path, json=body, headers=headers, timeout=timeout
                ) as response:
                    if response.status != 503:
                        return response.status, await response.json(content_type=None)
            except TimeoutError:
                patience *= 2
            except aiohttp.ClientError:
                pass
            await asyncio.sleep(0.1)

    async def burst_began(self):
        self._in_a_burst.clear()
        await self._in_a_burst.wait()

    async def _answer(self, request):
        parts = ("", "-Turn", "-Run", "-Attempt", "-Due")
        job, turn, run, attempt, due = (request.headers[f"Meerkat-Job{part}"] for part in parts)
        status = SUCCESS_BY_ATTEMPT.get(int(attempt), 200)
        if request.path == "/flaky" and attempt == "1":
            status = 503
        elif request.path in FRAGILE and self.away:
            status = self.away
        elif request.path == "/broken" and self._first_runs.setdefault(job, run) == run:
            status = 500
        elif request.path == "/long":
            status = 202
            if run not in self._jobs:
                self._jobs[run] = asyncio.create_task(self._work(job, run))
        self.calls.append(Seen(time.time(), request.path, job, turn, run, int(attempt), parse(due), status))
        if status == HANGS_UP and request.transport:
            request.transport.abort()
        if request.path == "/burst":
            self._burst_calls[due] += 1
            if self._burst_calls[due] == 20:
                self._in_a_burst.set()
        if request.path in ("/burst", "/hurried"):  # quick enough to be claimed ahead, and lasting until a fault comes
            await asyncio.sleep(0.01)
        if request.path == "/slow":
            # A resend is held for longer, so a node that thaws has its old answer ready first.
            await asyncio.sleep(0.5 if attempt == "1" else self._hold)
        return web.Response(status=status)

    async def _work(self, job, run):
        path = f"/api/schedules/{job}"
        status, _ = await self.ask("PATCH", f"{path}/run", {"run": run, "progress": 50})
        if status == 204:
            _, view = await self.ask("GET", path)
            if view.get("runId") == run:
                self.accepted_at_attempt[run] = view["attempts"]
            await asyncio.sleep(1)
            self.finished.add(run)
            await self.ask("PATCH", f"{path}/run", {"run": run, "state": "done"})
