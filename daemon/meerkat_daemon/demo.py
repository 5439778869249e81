"""A real daemon on a throwaway database, and a small service for it to call."""

import asyncio
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import web

from meerkat_daemon.daemon import Daemon
from meerkat_daemon.settings import Settings
from meerkatctl.client import Client, Context, Draft, Refusal, Report, Route, TokenRequest

_SCHEDULES = [
    Draft(name="close orders", route_id="shop", path="/orders/close", every="PT10S", role="closer"),
    Draft(name="sync stock", route_id="shop", path="/stock/sync", every="PT20S"),
    Draft(name="import rates", route_id="shop", path="/rates/import", every="PT30S"),
    Draft(name="build report", route_id="shop", path="/reports/build", every="PT20S"),
    Draft(name="nightly archive", route_id="shop", path="/orders/close", cron="30 2 * * *", timezone="Europe/Paris"),
]


class SampleService:
    """One endpoint for each thing that a service can say."""

    client: Client

    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()
        self._jobs: set[asyncio.Task[None]] = set()

    async def answer(self, request: web.Request) -> web.Response:
        self._calls[request.path] += 1
        is_first_try = self._calls[request.path] % 2 == 1
        match request.path:
            case "/stock/sync" if is_first_try:
                return web.Response(status=503, text="the warehouse is restarting")
            case "/rates/import" if is_first_try:
                return web.Response(
                    status=424, headers={"Retry-After": "3"}, text="today's rates are not published yet"
                )
            case "/reports/build":
                job = asyncio.create_task(
                    self._build(request.headers["Meerkat-Job"], request.headers["Meerkat-Job-Run"])
                )
                self._jobs.add(job)
                job.add_done_callback(self._jobs.discard)
                return web.Response(status=202)
        return web.Response()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        runner = web.ServerRunner(web.Server(self.answer, access_log=None))  # type: ignore[arg-type]
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            for job in self._jobs:
                job.cancel()
            await runner.cleanup()

    async def _build(self, schedule_id: str, run: str) -> None:
        reports = [Report(run=run, progress=25 * part, detail=f"{3000 * part:,} rows") for part in (1, 2, 3)]
        with suppress(Refusal):  # the run was cancelled, or its schedule deleted
            for report in [*reports, Report(run=run, state="done", detail="12,000 rows written")]:
                await asyncio.sleep(1)
                await asyncio.to_thread(self.client.report, schedule_id, report)


@contextmanager
def demo() -> Iterator[Context]:
    """Runs it all on another thread, and gives the way in."""
    ready: Future[Context] = Future()
    stop: Future[None] = Future()
    with TemporaryDirectory(prefix="meerkat-demo-") as folder, ThreadPoolExecutor(1) as thread:
        running = thread.submit(asyncio.run, _run(Path(folder), ready, stop))
        try:
            either: list[Future[Any]] = [ready, running]
            wait(either, return_when=FIRST_COMPLETED)
            yield ready.result(timeout=0)
        finally:
            stop.set_result(None)
            running.result()


async def _run(folder: Path, ready: Future[Context], stop: Future[None]) -> None:
    settings = Settings(
        data_dir=folder,
        internal_port=0,
        console_port=0,
        node="demo",
        root_token=secrets.token_urlsafe(),
        retry_waits=(2000,),
        min_every=1000,
        min_defer=1000,
        drain=0,
    )
    service = SampleService()
    async with Daemon(settings).running() as daemon, service.running() as upstream:
        context = Context(
            url=daemon.url("internal"), console_url=daemon.url("console"), console_token=settings.root_token
        )
        with Client(context) as service.client:
            await asyncio.to_thread(_populate, service.client, upstream)
            ready.set_result(context)
            await asyncio.wrap_future(stop)


def _populate(client: Client, upstream: str) -> None:
    client.context.token = client.create_token(TokenRequest(name="demo", perimeter="schedules")).token
    client.put_route(Route(id="shop", upstream=upstream))
    for draft in _SCHEDULES:
        client.create(draft)
