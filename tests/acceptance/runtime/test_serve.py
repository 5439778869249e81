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


def test_a_call_cut_by_a_kill_is_resent(tmp_path, service):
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


def test_a_backup_of_a_running_daemon_opens_and_is_never_overwritten(tmp_path, service):
    with Process(tmp_path) as daemon:
        daemon.client.put_route(Route(id="svc", upstream=service.url))
        job = daemon.client.create(NOW).id
        [row] = until(lambda: daemon.client.runs(job))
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


def refusal_to_start(home, *flags):
    ports = {"MEERKAT_INTERNAL_PORT": "0", "MEERKAT_CONSOLE_PORT": "0"}
    [line] = command(home, "serve", *flags, code=1, **ports).stderr.splitlines()
    return line


def test_a_second_daemon_on_one_file_is_pointed_to_postgres(tmp_path):
    with Process(tmp_path):
        assert "Postgres" in refusal_to_start(tmp_path, "--data-dir", tmp_path / "data")


def test_a_data_folder_that_cannot_be_made_stops_a_start(tmp_path):
    (tmp_path / "file").touch()
    assert "cannot write in" in refusal_to_start(tmp_path, "--data-dir", tmp_path / "file/data")


def test_a_file_that_is_no_database_stops_a_start(tmp_path):
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged/meerkat.db").write_text("not a database" * 100)
    assert "not a database" in refusal_to_start(tmp_path, "--data-dir", tmp_path / "damaged")


def test_a_port_in_use_stops_a_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "is in use" in refusal_to_start(tmp_path, "--internal-port", busy.getsockname()[1])


def test_a_bad_setting_stops_a_start(tmp_path):
    assert "shared, single or off" in refusal_to_start(tmp_path, "--firing", "both")


def test_a_file_that_is_no_certificate_stops_a_start(tmp_path):
    (empty := tmp_path / "file").touch()
    assert "not a PEM certificate" in refusal_to_start(tmp_path, "--tls-cert", empty, "--tls-key", empty)


def test_a_postgres_that_is_down_stops_a_start_without_showing_the_password(tmp_path):
    with Service() as stopped:
        pass
    line = refusal_to_start(tmp_path, "--db", f"postgresql://u:hunter2@127.0.0.1:{httpx.URL(stopped.url).port}/x")
    assert "refused" in line and "hunter2" not in line


def test_a_hangup_reloads_the_certificate_once_its_key_matches(tmp_path):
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
