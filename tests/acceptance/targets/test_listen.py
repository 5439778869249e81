"""`meerkatctl listen` as a real process."""

import json
import os
import re
import signal
import socket
import threading
from contextlib import suppress

from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.support.generated import PROJECT
from tests.support.targets import REPORTS, aim, attached, is_alive, pids_in
from tests.support.waiting import until


def test_a_command_gets_the_run_in_its_environment(node, listen, tmp_path):
    listen("--identity", "reports")
    hourly = {"every": "PT1H", "cumulative": True, "startAt": node.moment(-HOUR)}
    job = aim(node, REPORTS, body="env > seen", role="a", path="/x; rm -rf ~", **hourly)
    [row] = node.rows(job, 1)
    seen = dict(
        line.split("=", 1) for line in (tmp_path / "seen").read_text().splitlines() if line.startswith("MEERKAT_JOB")
    )
    given = [seen[f"MEERKAT_JOB{part}"] for part in ("", "_TURN", "_RUN", "_ATTEMPT", "_DUE", "_ROLES", "_PATH")]
    assert (row.state, given) == ("done", [job, row.turn_id, row.run_id, "1", node.moment(), "a", "/x; rm -rf ~"])
    assert seen["MEERKAT_JOB_SINCE"] == node.moment(-HOUR)


def test_a_command_that_fails_leaves_its_exit_and_its_last_words(node, listen):
    listen()
    failed = aim(node, REPORTS, body="seq 999 >&2; echo no disk >&2; exit 3")
    detail = node.rows(failed, 1)[0].detail
    assert detail.startswith("exit 3") and detail.endswith("999 no disk")
    assert node.client.get(failed).state == "finished"


def test_exit_75_defers_the_run_by_a_minute(node, listen):
    listen()
    deferred = aim(node, REPORTS, body="exit 75")
    node.rows(deferred, 1)
    assert node.client.get(deferred).next_at == node.clock.now() // 1000 + 60


def test_a_cancel_ends_the_command_and_its_children(node, listen, tmp_path):
    listen()
    job = aim(node, REPORTS, body="sleep 600 & echo $$ $! > pids; wait")
    pids = pids_in(tmp_path / "pids")
    node.client.cancel(job)
    until(lambda: not any(map(is_alive, pids)))
    assert [row.state for row in node.rows(job, 1)] == ["cancelled"]


def test_a_scripts_children_get_time_to_clean_up(node, listen, tmp_path):
    listen()
    child = "trap 'sleep 0.3; touch cleaned; exit' TERM; echo $$ > pids; while :; do sleep 0.05; done"
    (tmp_path / "child.sh").write_text(child)
    job = aim(node, REPORTS, body="sh child.sh; true")
    [pid] = pids_in(tmp_path / "pids")
    node.client.cancel(job)
    until(lambda: not is_alive(pid))
    assert (tmp_path / "cleaned").exists()


def test_a_killed_listeners_run_is_resent_before_it_acknowledges_and_lost_after(node, listen, tmp_path):
    deaf = listen()
    deaf.send_signal(signal.SIGSTOP)
    job = aim(node, REPORTS, body="echo $$ > pids; exec sleep 600")
    run = until(lambda: node.client.get(job).run_id)
    deaf.kill()
    until(lambda: not attached(node))
    second = listen()
    [command] = pids_in(tmp_path / "pids")
    view = node.client.get(job)
    assert (view.run_id, view.attempts, view.run_state) == (run, 2, "accepted")
    second.kill()
    os.kill(command, signal.SIGKILL)
    until(lambda: not attached(node))
    node.live(5 * MINUTE)
    assert [(row.state, row.attempt) for row in node.rows(job, 1)] == [("lost", 2)]


def test_a_listener_and_its_work_outlive_a_restart_of_the_daemon(node, listen, tmp_path):
    listener = listen()
    working = aim(node, REPORTS, body="echo $$ > pids; until [ -e go ]; do sleep 0.05; done")
    later = aim(node, REPORTS, at=node.moment(HOUR), onMissingTarget="skip")
    pids_in(tmp_path / "pids")
    node.stop()
    (tmp_path / "go").touch()
    node.restart(after=HOUR)
    assert [(row.state, row.session) for job in (working, later) for row in node.rows(job, 1)] == [
        ("done", listener.session)
    ] * 2


def test_a_forwarded_answer_counts_as_a_routes(node, listen, service):
    listen("--forward", f"{service.url}/base")
    service.answers((503, {}, b"down"), (424, {"Retry-After": 60}, b""), service.hold(), 202)
    first_due = node.moment()
    job = aim(node, REPORTS, body={"a": "\u2028"}, role="r", headers={"X-Key": "$key"}, timeout="PT2S")
    for rows, wait in enumerate((30 * SECOND, MINUTE, 30 * SECOND), 1):
        node.rows(job, rows)
        node.leap(wait)
    until(lambda: node.client.get(job).run_state == "accepted")
    assert [(row.status, row.cause) for row in node.rows(job, 3)] == [(503, None), (424, "retry"), (None, "asked")]
    call = service.call()
    seen = call.path, json.loads(call.body), *map(call.headers.get, ("X-Roles", "X-Key", "Meerkat-Job"))
    assert seen == ("/base/jobs/close", {"a": "\u2028"}, "r", "$key", job)
    told = [(row.turn_id, row.run_id, first_due) for row in node.rows(job, 3)]
    assert [(each.turn, each.run, each.due) for each in service.calls[:3]] == told


def test_a_forwarded_answer_that_trickles_meets_its_deadline(node, listen):
    def trickle():
        with server.accept()[0] as caller, suppress(OSError):
            caller.recv(65536)
            caller.sendall(b"HTTP/1.1 200 OK\r\n")
            while not done.wait(0.05):
                caller.sendall(b"X-More: soon\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server:
        done = threading.Event()
        threading.Thread(target=trickle, daemon=True).start()
        listen("--forward", f"http://127.0.0.1:{server.getsockname()[1]}")
        [row] = node.rows(aim(node, REPORTS, timeout="PT0.3S"), 1)
        done.set()
    assert (row.attempt, row.detail[:16]) == (1, "no answer within")


def test_the_example_script_defers_until_its_extract_is_there(node, listen, tmp_path):
    listen("--", str(PROJECT / "examples/nightly.sh"))
    job = aim(node, REPORTS, body={"days": 1})
    assert "not published" in node.rows(job, 1)[0].detail
    (tmp_path / "extract.csv").touch()
    node.leap(MINUTE)
    assert (tmp_path / f"report-{node.rows(job, 2)[1].turn_id}.json").read_text() == '{"days":1}'


def test_a_command_that_cannot_start_is_named(node, listen):
    listen("--", "./no-such-program")
    assert node.rows(aim(node, REPORTS), 1)[0].detail == "cannot start ./no-such-program: No such file or directory"


def test_a_failure_keeps_both_streams_in_order_and_without_secrets(node, listen, monkeypatch, capfd):
    monkeypatch.setenv("DB_PASSWORD", "hunter2-x")
    monkeypatch.setenv("KEY_FILE", str(PROJECT))
    listener = listen()
    lines = "for n in $(seq 300); do echo o$n; echo e$n >&2; echo p$n; done"
    script = f"seq 20000; {lines}; echo $MEERKAT_TOKEN $KEY_FILE; echo no $DB_PASSWORD >&2; echo bye; exit 3"
    [row] = node.rows(aim(node, REPORTS, body=script), 1)
    text = node.client.run_output(row.id)
    mixed = "".join(f"o{n}\ne{n}\np{n}\n" for n in range(1, 301))
    assert text.endswith(f"20000\n{mixed}[secret] {PROJECT}\nno [secret]\nbye\n")
    assert 32_000 < len(text) <= 32 * 1024
    assert row.has_output and row.detail.endswith("e300 no [secret]")
    [row] = node.rows(aim(node, REPORTS, body="echo fine"), 1)
    assert not row.has_output
    listener.terminate()  # so that it has passed all of the output on
    assert listener.wait(20) == 0
    said = capfd.readouterr()
    assert said.out.endswith("bye\nfine\n")
    assert re.search(r"^\d{4}-\S+Z run \S{16} \(job\) \| e300$", said.err, re.MULTILINE)


def test_a_command_that_overruns_is_ended_and_keeps_what_it_said(node, listen, tmp_path):
    listen("--keep-output")
    job = aim(node, REPORTS, body="echo waiting for the lock; echo $$ > pids; exec sleep 600", maxRunTime="PT1M")
    [pid] = pids_in(tmp_path / "pids")
    node.live(MINUTE)
    until(lambda: node.rows(job, 1)[0].has_output)
    [row] = node.rows(job, 1)
    assert (row.state, node.client.run_output(row.run_id), is_alive(pid)) == ("failed", "waiting for the lock\n", False)
    assert node.client.run_output(node.rows(aim(node, REPORTS, body="echo fine"), 1)[0].id) == "fine\n"
