"""A daemon, its service, and what an operator does to the machine. Only the wait for quiet looks inside the daemon."""

import asyncio
import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from meerkat_daemon.runtime import maintenance
from tests.support.clock import START, ManualClock
from tests.support.every_turn.paging import ALERT
from tests.support.every_turn.timings import MINUTE, text
from tests.support.every_turn.workshop import Workshop
from tests.support.node import Node
from tests.support.postgres import server_binaries
from tests.support.process import ROOT_TOKEN
from tests.support.service import Service
from tests.support.waiting import closed_port

NODE_LEASE = 6 * MINUTE
_PATIENCE = 60  # seconds. It is only so that a failure ends


class Rig:
    def __init__(self, folder, db):
        self._backup, self._db = folder / "backup", db
        # Dates and calendars are on whole seconds, so a run-now never meets one by chance.
        self._node = Node(folder / "data", ManualClock(START + 250), db=db, node_lease=NODE_LEASE)

    def __enter__(self):
        with ExitStack() as stack:
            self.workshop = stack.enter_context(Workshop())
            self.pager = stack.enter_context(Service())
            self._deaf = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
            self._closed = stack.enter_context(closed_port())
            self._connections = stack.enter_context(ExitStack())
            stack.callback(self._node.stop)
            self._start()
            self.set_network("up")
            self.ask("PUT", "/api/settings/schedules", {"trashDays": 3650}, as_root=True)
            self.ask("PUT", "/api/routes/pager", {"upstream": self.pager.url}, as_root=True)
            self.ask("PUT", "/api/alerts/oncall", ALERT, as_root=True)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def now(self):
        return self._node.clock.now()

    def ask(self, method, path, body=None, query=None, *, as_root=False, may_refuse=()):
        """The answer's JSON, or None for a refusal that was foreseen."""
        connection, authorization = self._planes[as_root]
        headers = {"Authorization": authorization, "Content-Type": "application/json"}
        path += f"?{urlencode(query)}" if query else ""
        connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        response = connection.getresponse()
        data = response.read()
        if response.status in may_refuse:
            return None
        assert response.status < 300, f"{method} {path} {body} answered {response.status}: {data.decode()}"
        return json.loads(data or "{}")

    def report(self, since, until, by="schedule"):
        """By key. An `until` on a whole second would take in all of that second."""
        window = {"since": text(since), "until": text(until if until % 1000 else until + 1), "by": by}
        return {row["key"]: row for row in self.ask("GET", "/api/report", query=window)}

    def set_network(self, state):
        """A real timeout meets only a port that never answers, so a busy machine cannot change what comes of a call."""
        ports = {"up": self.workshop.port, "down": self._closed, "silent": self._deaf.getsockname()[1]}
        route = {"upstream": f"http://127.0.0.1:{ports[state]}"} | ({"timeout": "PT0.01S"} if state == "silent" else {})
        self.ask("PUT", "/api/routes/svc", route, as_root=True)

    def leap(self, length):
        """Says whether that woke anything."""
        clock = self._node.clock

        def advance():
            wakes = any(timer.at <= clock.elapsed + length for timer in clock.timers)
            clock.advance(length)
            return wakes

        return self._node.on_loop(advance)

    def wait_for_quiet(self):
        """Until nothing more happens at this moment. Returns the calls in flight, all of which the service stalls."""
        return self._node.wait_for(self._quiet())

    def restart(self, after):
        self._stop(after)
        self._start()

    def back_up(self):
        self._backup.unlink(missing_ok=True)
        if self._db:
            self._run("pg_dump", "--format=custom", "--compress=0", "--no-sync", f"--file={self._backup}")
        else:
            maintenance.backup(self._node.settings, self._backup)

    def restore_backup(self, after):
        self._stop(after)
        if self._db:
            self._run("pg_restore", "--clean", "--single-transaction", self._backup)
        else:
            file = self._node.settings.sqlite_file
            for each in file.parent.glob(f"{file.name}*"):
                each.unlink()
            shutil.copy(self._backup, file)
        self._start()

    def _start(self):
        """It asks with `http.client`, which takes a fraction of the time that httpx does."""
        node = self._node.start()
        planes = (node.url, node.api.headers["Authorization"]), (node.console_url, f"Bearer {ROOT_TOKEN}")
        self._planes = [(self._connect(url), authorization) for url, authorization in planes]

    def _connect(self, url):
        return self._connections.enter_context(closing(HTTPConnection(urlsplit(url).netloc, timeout=_PATIENCE)))

    def _stop(self, downtime):
        self._connections.close()
        self._node.stop()
        self.workshop.answer_the_stalled(heard=())
        self._node.clock.advance(downtime)

    def _run(self, program, *arguments):
        subprocess.run([server_binaries() / program, f"--dbname={self._db}", *arguments], check=True)

    async def _quiet(self):
        parts, deadline = self._node.daemon.parts, time.monotonic() + _PATIENCE / 3
        loops = [each.loop for each in (parts.scheduler, parts.membership, parts.housekeeping, parts.replayer)]
        while True:
            calls = {(claim.run_id, claim.attempt) for claim in parts.scheduler._lanes.claims()}
            if all(loop.is_asleep for loop in loops) and parts.watcher.is_idle and calls <= set(self.workshop.stalled):
                return calls
            assert time.monotonic() < deadline, f"the daemon never came to rest; its calls are {calls}"
            await asyncio.sleep(0.002)
