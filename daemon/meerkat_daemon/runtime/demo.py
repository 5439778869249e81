"""A real daemon on a throwaway database, and a few small services for it to call, one of which goes down."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from meerkat_daemon import Daemon, Settings
from meerkatctl.client import (
    Alert,
    ApplyRequest,
    Client,
    Context,
    Draft,
    Refusal,
    Report,
    Retry,
    Route,
    Unreachable,
    json_body,
)
from meerkatctl.core.values.moments import rfc3339

_OUTAGE = range(6, 22)  # the seconds of the demo in which billing is down
_SHOP = [
    Draft(name="close orders", route_id="shop", path="/orders/close", every="PT10S", role="closer"),
    Draft(name="sync stock", route_id="shop", path="/stock/sync", every="PT20S"),
    Draft(name="import rates", route_id="shop", path="/rates/import", every="PT30S"),
    Draft(name="build report", route_id="shop", path="/reports/build", every="PT20S"),
    Draft(name="nightly archive", route_id="shop", path="/orders/close", cron="30 2 * * *", timezone="Europe/Paris"),
]


# A route, what its schedules do, how many there are, and the seconds between their turns.
_FLEET = [
    ("billing", "settle account", 100, 20),
    ("mail", "send digest", 80, 300),
    ("stations", "poll station", 120, 60),
]


class _Services(ThreadingHTTPServer):
    request_queue_size = 128  # a released route's calls come all at once

    def __init__(self, client: Client) -> None:
        super().__init__(("127.0.0.1", 0), _Endpoints)
        self.client, self.calls, self.started = client, Counter[str](), time.monotonic()


class _Endpoints(BaseHTTPRequestHandler):
    """One for each thing that a service can say."""

    server: _Services

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls[self.path] += 1
        is_first_try = self.server.calls[self.path] % 2 == 1
        match self.path:
            case "/stock/sync" if is_first_try:
                self._answer(503, "the warehouse is restarting")
            case "/rates/import" if is_first_try:
                self._answer(424, "today's rates are not published yet")
            case "/billing" if int(time.monotonic() - self.server.started) in _OUTAGE:
                self._answer(503, "the ledger is locked")
            case "/reports/build":
                self._answer(202)
                self._build(self.headers["Meerkat-Job"], self.headers["Meerkat-Job-Run"])
            case _:
                self._answer(200)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self, status: int, text: str = "") -> None:
        self.send_response(status)
        if status == 424:
            self.send_header("Retry-After", "3")
        self.send_header("Content-Length", str(len(text)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(text.encode())

    def _build(self, schedule_id: str, run: str) -> None:
        reports = [Report(run=run, progress=25 * part, detail=f"{3000 * part:,} rows") for part in (1, 2, 3)]
        with suppress(Refusal, Unreachable, RuntimeError):  # the run was cancelled, or the demo has ended
            for report in [*reports, Report(run=run, state="done", detail="12,000 rows written")]:
                time.sleep(1)
                self.server.client.report(schedule_id, report, patience=0)


def _set_up(client: Client, upstream: str) -> None:
    for route in ("shop", "mail", "stations", "pager"):
        client.put_route(Route(id=route, upstream=upstream))
    keep_trying = Retry(within="PT10M", backoff="PT2S", max_backoff="PT4S")
    client.put_route(Route(id="billing", upstream=upstream, hold_after=20, retry=keep_trying))
    client.put_alert(Alert(name="on-call", on=["route"], gather="PT2S", route_id="pager"))
    for draft in _SHOP:
        client.create(draft)
    client.apply(ApplyRequest(scope={"demo": "fleet"}, schedules=[json_body(draft) for draft in _fleet()]))


def _fleet() -> Iterator[Draft]:
    """Each route's turns are spread evenly."""
    now = int(time.time())
    for route, job, count, seconds in _FLEET:
        for number in range(1, count + 1):
            start = rfc3339((now + 1 + seconds * number // count) * 1000)
            yield Draft(name=f"{job} {number}", route_id=route, path=f"/{route}", every=f"PT{seconds}S", start_at=start)


@contextmanager
def demo() -> Iterator[Context]:
    """Runs it all on other threads, and gives the way in."""
    with TemporaryDirectory(prefix="meerkat-demo-") as folder:
        settings = Settings(
            data_dir=Path(folder),
            internal_port=0,
            console_port=0,
            node="demo",
            root_token=secrets.token_urlsafe(),
            retry_waits=(2000,),
            min_every=1000,
            min_defer=1000,
            drain=0,
        )
        with Daemon(settings) as daemon, daemon.client("demo") as client, _Services(client) as services:
            threading.Thread(target=services.serve_forever, args=[0.05], daemon=True).start()
            try:
                _set_up(client, f"http://127.0.0.1:{services.server_port}")
                yield client.context
            finally:
                services.shutdown()
