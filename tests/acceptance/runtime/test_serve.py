"""The daemon as a process."""

import json
import shutil
import signal
import socket

import httpx

from meerkatctl.client import Client, Context, NotFound, Route, Unreachable
from tests.support.certificates import Authority
from tests.support.process import ROOT_TOKEN, Process, command
from tests.support.service import Service
from tests.support.waiting import free_port, until

NOW = {"name": "job", "routeId": "svc", "every": "PT1H"}


def test_a_first_start_needs_no_set_up(tmp_path, service):
    with Process(tmp_path, root_token=None, vault_key=None, data_dir=None) as daemon:
        command(tmp_path, "route", "add", "svc", "--upstream", service.url)
        command(tmp_path, "schedule", "create", "job", "--route", "svc", "--every", "1h")
        service.call()
        assert "mk_" not in daemon.log.read_text() and "meerkatctl route add" in daemon.log.read_text()
        assert daemon.stop() == 0
    data = tmp_path / "share/meerkatctl"
    private = [data, data / "vault.key", data / "meerkat.db", tmp_path / "config/meerkatctl/config.toml"]
    assert [path.stat().st_mode & 0o777 for path in private] == [0o700, 0o600, 0o600, 0o600]
    with Process(tmp_path, root_token=None, vault_key=None, data_dir=None) as moved:
        assert command(tmp_path, "schedule", "list").stdout.split("\t")[1] == "job"
        recovered = command(tmp_path, "token", "recover").stdout.strip()
        with Client(Context(console_url=moved.client.context.console_url, console_token=recovered)) as root:
            assert len(root.tokens()) == 3


def test_a_call_cut_by_a_kill_is_resent_and_a_backup_opens(tmp_path, service):
    service.answers(service.hold(), 200)
    with Process(tmp_path) as daemon:
        daemon.client.put_route(Route(id="svc", upstream=service.url))
        job = daemon.client.create(NOW).id
        first = service.call()
        daemon.stop(signal.SIGKILL)
        daemon.start()
        [row] = until(lambda: daemon.client.runs(job))
        assert (row.run_id, row.attempt, row.state) == (first.run, 2, "done")
        until(
            lambda: f'state=done name="job" route=svc row={row.id} run={row.run_id} attempt=2' in daemon.log.read_text()
        )
        (restored := tmp_path / "restored").mkdir()
        for code in (0, 1):
            command(tmp_path, "backup", restored / "meerkat.db", "--data-dir", tmp_path / "data", code=code)
    with Process(tmp_path, data_dir=restored) as copy:
        assert copy.client.runs(job) == [row]


def test_a_stop_waits_for_answers(tmp_path, service):
    service.answers(service.hold())
    with Process(tmp_path, log_format="json") as daemon:
        daemon.client.put_route(Route(id="svc", upstream=service.url))
        job = daemon.client.create(NOW).id
        service.call()
        daemon.child.terminate()
        until(lambda: not daemon.is_ready())
        service.released.set()
        assert daemon.child.wait(30) == 0
        ended, stopped = map(json.loads, daemon.log.read_text().splitlines()[-2:])
        assert (ended["route"], ended["run"]["scheduleId"], stopped["message"]) == ("svc", job, "stopped")
        assert [(row.state, row.attempt) for row in daemon.start().client.runs(job)] == [("done", 1)]


def test_what_stops_a_start_is_one_line(tmp_path):
    with Service() as stopped:
        pass
    (tmp_path / "file").touch()
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged/meerkat.db").write_text("not a database" * 100)
    with Process(tmp_path), socket.create_server(("127.0.0.1", 0)) as busy:
        for flags, cause in [
            (["--data-dir", tmp_path / "data"], "Postgres"),
            (["--data-dir", tmp_path / "file/data"], "cannot write in"),
            (["--data-dir", tmp_path / "damaged"], "not a database"),
            (["--internal-port", busy.getsockname()[1]], "is in use"),
            (["--firing", "both"], "shared or single"),
            (["--tls-cert", tmp_path / "file", "--tls-key", tmp_path / "file"], "not a PEM certificate"),
            (["--db", f"postgresql://u:hunter2@127.0.0.1:{httpx.URL(stopped.url).port}/x"], "refused"),
        ]:
            ports = {"MEERKAT_INTERNAL_PORT": "0", "MEERKAT_CONSOLE_PORT": "0"}
            [line] = command(tmp_path, "serve", *flags, code=1, **ports).stderr.splitlines()
            assert cause in line and "hunter2" not in line


def test_https_and_its_reload(tmp_path):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    ports = {"internal_tls_port": free_port(), "console_tls_port": free_port()}

    def is_signed_by(authority):
        url, console_url = (f"https://127.0.0.1:{port}" for port in ports.values())
        context = Context(url=url, token=token, console_url=console_url, console_token=ROOT_TOKEN, ca=str(authority.ca))
        with Client(context) as client:
            try:
                return client.status() and client.delete("sch_x") is None
            except Unreachable:
                return False
            except NotFound:
                return True

    with Process(tmp_path, tls_cert=old.certificate, tls_key=old.key, **ports) as daemon:
        token = daemon.client.context.token
        assert is_signed_by(old) and not is_signed_by(new)
        shutil.copy(new.certificate, old.certificate)
        daemon.child.send_signal(signal.SIGHUP)
        until(lambda: "kept the old certificate" in daemon.log.read_text())
        assert is_signed_by(old)
        shutil.copy(new.key, old.key)
        daemon.child.send_signal(signal.SIGHUP)
        until(lambda: is_signed_by(new))
