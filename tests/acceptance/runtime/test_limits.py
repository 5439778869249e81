"""A process whose log nobody reads, or that has too few files."""

import errno
import os
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from meerkatctl.client import ApplyRequest, Identity, Route, Run, json_body
from meerkatctl.client.listening.command import run_command
from meerkatctl.core.targets.sessions import Handover
from meerkatctl.system.log_writer import LogWriter
from tests.support.process import MEERKATCTL, Process, children_of
from tests.support.waiting import until

NOW = {"name": "job", "routeId": "svc", "every": "P1D"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it sets another process's limits")


def test_a_log_that_nobody_reads_stops_neither_calls_nor_a_stop(tmp_path, service):
    daemon = Process(tmp_path)
    os.mkfifo(daemon.log)
    with open(os.open(daemon.log, os.O_RDONLY | os.O_NONBLOCK), "rb"), daemon:  # noqa: PTH123
        daemon.client.put_route(Route(id="svc", upstream=service.url))
        entries = [json_body(NOW | {"name": f"{number:200}"}) for number in range(400)]
        daemon.client.apply(ApplyRequest(scope={"a": "b"}, schedules=entries))
        service.call(400)
        assert daemon.is_ready() and daemon.stop() == 0


def test_a_listener_whose_log_nobody_reads_goes_on(start_node):
    node = start_node()
    token = node.client.put_identity(Identity(name="reports")).token
    command = [*MEERKATCTL, "listen", "--", "sh", "-c", "seq 100000 >&2"]
    variables = os.environ | {"MEERKAT_URL": node.url, "MEERKAT_TOKEN": token}
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE) as listener:
        try:
            until(node.client.sessions)
            for _ in range(2):
                assert node.rows(node.create(routeId=None, target={"identity": "reports"}), 1)[0].state == "done"
            listener.terminate()
            assert listener.wait(30) == 0
        finally:
            listener.kill()


def test_lines_beyond_the_backlog_are_dropped_and_counted():
    reading, writing = os.pipe()
    writer, line = LogWriter(writing, max_backlog=100_000), b"x" * 999 + b"\n"
    for _ in range(1000):
        writer.write(line)
    with open(reading, "rb") as pipe:  # noqa: PTH123
        kept = untold = 0
        while kept + untold < 1000:
            read = pipe.readline()
            kept, untold = (kept + 1, untold) if read == line else (kept, untold + int(read.split()[0]))
    os.close(writing)
    assert untold == writer.dropped > 800


def test_a_low_limit_of_files_is_said_at_start_and_idle_connections_do_not_use_it_up(tmp_path, service):
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *MEERKATCTL]
    with Process(tmp_path, limited) as daemon, ExitStack() as stack:
        daemon.client.put_route(Route(id="svc", upstream=service.url))
        for _ in range(400):
            stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(daemon.client.context.url).port)))
        job = daemon.client.create(NOW).id
        assert [(row.state, row.attempt) for row in until(lambda: daemon.client.runs(job))] == [("done", 1)]
        assert "the limit of open files is 256" in daemon.log.read_text()


@on_linux
@pytest.mark.parametrize("destination", ["address", "name", "launcher"])
def test_the_daemons_own_lack_of_files_spends_no_attempt(tmp_path, service, destination):
    (tmp_path / "settings.toml").write_text(f"[launcher.etl]\ncommand = {[*MEERKATCTL, 'listen', '--', 'true']}")
    upstream = service.url.replace("127.0.0.1", "localhost") if destination == "name" else service.url
    target = {"routeId": None, "target": {"launcher": "etl"}} if destination == "launcher" else {}
    with Process(tmp_path, flags=["--config", "settings.toml"]) as daemon:
        client = daemon.client
        [pid] = [daemon.child.pid] if target else children_of(daemon.child.pid)
        client.put_route(Route(id="svc", upstream=upstream))
        job = client.create(NOW | target | {"paused": True}).id
        client.get(job)
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        client.resume(job)
        until(lambda: "short of files" in daemon.log.read_text())
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert [(row.state, row.attempt) for row in until(lambda: client.runs(job))] == [("done", 1)]
        daemon.stop()


def test_a_listeners_own_lack_of_files_fails_no_run(monkeypatch):
    def out_of_files_once(*arguments, **options):
        monkeypatch.undo()
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))

    given = {"schedule_id": "s", "name": "n", "run_id": "r", "attempt": 1, "due": "", "roles": [], "headers": {}}
    run = Run(Handover(**given, turn_id="turn_a", method="POST", path="/", timeout_ms=1000), print)
    monkeypatch.setattr(subprocess, "Popen", out_of_files_once)
    assert run_command(["true"], run, None).kind == "done"
