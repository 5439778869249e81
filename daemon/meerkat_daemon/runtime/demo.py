"""A real daemon on a throwaway database, and a small service for it to call."""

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
from meerkatctl.client import Client, Context, Draft, Refusal, Report, Route, Unreachable

_SCHEDULES = [
    Draft(name="close orders", route_id="shop", path="/orders/close", every="PT10S", role="closer"),
    Draft(name="sync stock", route_id="shop", path="/stock/sync", every="PT20S"),
    Draft(name="import rates", route_id="shop", path="/rates/import", every="PT30S"),
    Draft(name="build report", route_id="shop", path="/reports/build", every="PT20S"),
    Draft(name="nightly archive", route_id="shop", path="/orders/close", cron="30 2 * * *", timezone="Europe/Paris"),
]


class _Shop(ThreadingHTTPServer):
    def __init__(self, client: Client) -> None:
        super().__init__(("127.0.0.1", 0), _Endpoints)
        self.client, self.calls = client, Counter[str]()


class _Endpoints(BaseHTTPRequestHandler):
    """One for each thing that a service can say."""

    server: _Shop

    def do_POST(self) -> None:
        self.server.calls[self.path] += 1
        is_first_try = self.server.calls[self.path] % 2 == 1
        match self.path:
            case "/stock/sync" if is_first_try:
                self._answer(503, "the warehouse is restarting")
            case "/rates/import" if is_first_try:
                self._answer(424, "today's rates are not published yet")
            case "/reports/build":
                self._answer(202)
                self._build(self.headers["Meerkat-Job"], self.headers["Meerkat-Job-Run"])
            case _:
                self._answer(200)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self, status: int, text: str = "") -> None:
        self.send_response(status)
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
        with Daemon(settings) as daemon, daemon.client("demo") as client, _Shop(client) as shop:
            threading.Thread(target=shop.serve_forever, args=[0.05], daemon=True).start()
            client.put_route(Route(id="shop", upstream=f"http://127.0.0.1:{shop.server_port}"))
            for draft in _SCHEDULES:
                client.create(draft)
            try:
                yield client.context
            finally:
                shop.shutdown()
