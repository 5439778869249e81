"""Targets other than routes. Listeners and launchers are real processes."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from meerkat_daemon import Daemon, Launcher, Runnable, Settings
from meerkatctl import Session
from meerkatctl.client import Conflict, Context, Identity, Invalid, NotFound
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.support.generated import PROJECT
from tests.support.node import ok
from tests.support.process import MEERKATCTL, ROOT_TOKEN
from tests.support.waiting import free_port, until

REPORTS = {"identity": "reports"}
SCRIPT = 'eval "$(cat)"'  # only a test would: it lets each schedule say what its command should do


def aim(node, target, **fields):
    return node.create(routeId=None, target=target, **fields)


def attached(node):
    return [each.id for each in node.client.sessions() if each.state == "attached"]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return state.strip()[:1] not in ("", "Z")


def pids_in(file):
    return [int(pid) for pid in until(lambda: file.exists() and file.read_text().split())]


@pytest.fixture
def node(start_node, db):
    return start_node(db=db, internal_port=free_port())


@pytest.fixture
def tokens(node):
    return {name: node.client.put_identity(Identity(name=name, mobs=["ops"])).token for name in ("reports", "watcher")}


@pytest.fixture
def listen(node, tokens, tmp_path):
    def start(*arguments, to=node):
        before = attached(node)
        variables = os.environ | {"MEERKAT_URL": to.url, "MEERKAT_TOKEN": tokens["reports"]}
        if not {"--", "--forward"} & set(arguments):
            arguments += ("--", "sh", "-c", SCRIPT)
        child = stack.enter_context(subprocess.Popen([*MEERKATCTL, "listen", *arguments], env=variables, cwd=tmp_path))
        stack.callback(child.kill)
        [child.session] = until(lambda: set(attached(node)) - set(before))
        return child

    with ExitStack() as stack:
        yield start


@pytest.fixture
def attach(node, tokens):
    def start(name, handler, to=node, **options):
        session = Session(name, context=Context(url=to.url, token=tokens[name]), **options)
        (thread := threading.Thread(target=session.serve, args=[handler])).start()
        stack.callback(thread.join)
        stack.callback(session.close)
        assert session.attached.wait(20)
        return session

    with ExitStack() as stack:
        yield start


def test_a_command_gets_the_run_and_its_exit_decides(node, listen, tmp_path):
    listen("--identity", "reports")
    job = aim(node, REPORTS, body="env > seen", role="a", path="/x; rm -rf ~")
    [row] = node.rows(job, 1)
    seen = dict(
        line.split("=", 1) for line in (tmp_path / "seen").read_text().splitlines() if line.startswith("MEERKAT_JOB")
    )
    given = [seen[f"MEERKAT_JOB{part}"] for part in ("", "_RUN", "_ATTEMPT", "_DUE", "_ROLES", "_PATH")]
    assert (row.state, given) == ("done", [job, row.run_id, "1", node.moment(), "a", "/x; rm -rf ~"])
    failed, deferred = (
        aim(node, REPORTS, body="seq 999 >&2; echo no disk >&2; exit 3"),
        aim(node, REPORTS, body="exit 75"),
    )
    detail = node.rows(failed, 1)[0].detail
    assert (
        detail.startswith("exit 3") and detail.endswith("999 no disk") and node.client.get(failed).state == "finished"
    )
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


def test_turns_wait_in_the_daemon_for_a_full_session(node, attach):
    release, started = threading.Semaphore(0), []
    session = attach("reports", lambda run, body: started.append(run) or release.acquire(timeout=60), max_concurrent=2)
    jobs = [aim(node, target, at=node.moment(HOUR)) for target in (REPORTS, {"session": session.id}) * 3]
    node.leap(HOUR)
    for ended in range(5):
        until(lambda ended=ended: len(started) == ended + 2)
        assert node.client.sessions()[0].open_runs == 2
        release.release()
    release.release()
    assert {node.rows(job, 1)[0].state for job in jobs} == {"done"}


def test_every_close_waits_for_the_handlers(node, attach):
    ended = threading.Event()
    session = attach("reports", lambda run, body: run.stopped.wait(60) and ended.wait(0.3))
    job = aim(node, REPORTS)
    until(lambda: node.client.get(job).run_state == "accepted")
    threading.Thread(target=session.close).start()
    until(lambda: not attached(node))
    session.close()
    assert [row.state for row in node.client.runs(job)] == ["done"]


def test_resuming_on_another_node_stops_the_old_holder(node, listen, attach, tokens, start_node, monkeypatch):
    monkeypatch.setattr("meerkat_daemon.api.session_streams._KEEP_ALIVE", 0.1)
    other = start_node(db=node.settings.db, node="b") if node.settings.db else node
    old = listen()
    attach("reports", lambda run, body: "new", other, resume=old.session)
    assert old.wait(20) == 1
    ok(node.http(tokens["reports"]).delete(f"/api/sessions/{old.session}?link=link_old"), 404)
    assert node.rows(aim(node, REPORTS), 1)[0].detail == "new"


def test_a_listener_killed_before_and_after_it_acknowledges(node, listen, tmp_path):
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


def test_replaced_stopped_and_resumed(node, listen):
    old, new = listen(), listen()
    assert [node.rows(aim(node, target), 1)[0].session for target in (REPORTS, {"session": old.session})] == [
        new.session,
        old.session,
    ]
    old.terminate()
    assert old.wait(20) == 0
    resumable = {"session": old.session, "resumable": True}
    exact, patient, hasty = aim(node, {"session": old.session}), aim(node, resumable), aim(node, resumable, catchUp=10)
    assert node.rows(exact, 1)[0].status == 404 and "turns wait" in node.client.why(patient).reasons[-1]
    node.leap(11 * SECOND)
    assert ([row.state for row in node.rows(hasty, 1)], node.client.runs(patient)) == (["dropped"], [])
    resumed = listen("--resume", old.session)
    assert node.rows(patient, 1)[0].state == "done"
    node.client.end_session(old.session)
    assert (resumed.wait(20), node.rows(aim(node, resumable), 1)[0].status) == (1, 404)


def test_a_daemon_restarted_under_a_listener(node, listen, tmp_path):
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


def test_the_lease_is_kept_alive(start_node, tmp_path):
    node = start_node(lease=300, node_lease=120)
    token, release = node.client.put_identity(Identity(name="reports")).token, threading.Event()
    with Session(context=Context(url=node.url, token=token)) as session:
        threading.Thread(target=session.serve, args=[lambda run, body: release.wait(60)], daemon=True).start()
        session.attached.wait(20)
        job = aim(node, REPORTS)
        for _ in range(3):
            until(lambda: node.sql("SELECT lease_until FROM open_run") == [(node.clock.now() + 300,)])
            node.live(200)
        release.set()
        assert node.rows(job, 1)[0].state == "done"


def test_a_forwarded_answer_counts_as_a_routes(node, listen, service):
    listen("--forward", f"{service.url}/base")
    service.answers((503, {}, b"down"), (424, {"Retry-After": 60}, b""), service.hold(), 202)
    job = aim(node, REPORTS, body={"a": "\u2028"}, role="r", headers={"X-Key": "$key"}, timeout="PT0.5S")
    for rows, wait in enumerate((30 * SECOND, MINUTE, 30 * SECOND), 1):
        node.rows(job, rows)
        node.leap(wait)
    until(lambda: node.client.get(job).run_state == "accepted")
    assert [(row.status, row.cause) for row in node.rows(job, 3)] == [(503, None), (424, "retry"), (None, "asked")]
    call = service.call()
    seen = call.path, json.loads(call.body), *map(call.headers.get, ("X-Roles", "X-Key", "Meerkat-Job"))
    assert seen == ("/base/jobs/close", {"a": "\u2028"}, "r", "$key", job)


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


def test_the_example_script_and_a_command_that_cannot_start(node, listen, tmp_path):
    listen("--", str(PROJECT / "examples/nightly.sh"))
    job = aim(node, REPORTS, body={"days": 1})
    assert "not published" in node.rows(job, 1)[0].detail
    (tmp_path / "extract.csv").touch()
    node.leap(MINUTE)
    assert (tmp_path / f"report-{node.rows(job, 2)[1].run_id}.json").read_text() == '{"days":1}'
    listen("--", "./no-such-program")
    assert node.rows(aim(node, REPORTS), 1)[0].detail == "cannot start ./no-such-program: No such file or directory"


def test_a_mob_shares_a_flow_across_nodes(node, attach, start_node):
    other = start_node(db=node.settings.db, node="b", firing="single") if node.settings.db else node
    release = threading.Event()
    for name, to in (("reports", node), ("watcher", other)):
        attach(name, lambda run, body, name=name: release.wait(60) and name, to, flows=["triage"])
    jobs = [aim(node, {"mob": "ops", "flow": "triage"}) for _ in range(4)]
    until(lambda: [each.open_runs for each in node.client.sessions()] == [2, 2])
    release.set()
    assert sorted(node.rows(job, 1)[0].detail for job in jobs) == ["reports"] * 2 + ["watcher"] * 2
    assert node.rows(aim(node, {"mob": "ops", "member": "watcher"}), 1)[0].detail == "watcher"


def test_a_flow_goes_to_a_member_whose_rule_it_meets(node, attach):
    for name in ("reports", "watcher"):
        node.client.put_identity(Identity(name=name, mobs=["ops"], roles=[name]))
        attach(name, lambda run, body, name=name: name, flows=["triage"])
    roles = ["reports", "watcher"] * 3
    jobs = [aim(node, {"mob": "ops", "flow": "triage"}, role=role, at=node.moment(HOUR)) for role in roles]
    node.leap(HOUR)
    assert [node.rows(job, 1)[0].detail for job in jobs] == roles


def test_missing_targets(node, tokens):
    for target, what in [
        (REPORTS, "attached as reports"),
        ({"mob": "ops", "flow": "triage"}, "flow triage"),
        ({"launcher": "etl"}, "launcher etl"),
        ({"mob": "ops", "helper": "etl"}, "launcher etl"),
        ({"runnable": "vacuum"}, "runnable vacuum"),
    ]:
        jobs = [aim(node, target, onMissingTarget=policy) for policy in ("fail", "skip")]
        rows = [node.rows(job, 1)[0] for job in jobs]
        assert [(row.state, row.status, what in row.detail) for row in rows] == [
            ("failed", 404, True),
            ("skipped", None, True),
        ]
        assert what in node.client.why(jobs[0]).warnings[0]
    for target in ({"identity": "nobody"}, {"mob": "none", "flow": "f"}, {"mob": "ops", "member": "nobody"}):
        with pytest.raises(Invalid, match="target: there is no"):
            aim(node, target)


def test_role_rules_and_what_tokens_reach(node, attach, tokens):
    node.client.put_identity(Identity(name="reports", roles=["reporter"]))
    session = attach("reports", lambda run, body: run.accept())
    assert "wants the role reporter" in node.rows(aim(node, REPORTS), 1)[0].detail
    job = aim(node, {"session": session.id}, role="reporter")
    until(lambda: node.client.get(job).run_state == "accepted")
    report, stranger = {"run": node.client.get(job).run_id, "state": "done"}, node.http(tokens["watcher"])
    ok(stranger.patch(f"/api/schedules/{job}/run", json=report), 404)
    ok(stranger.post("/api/sessions", json={"identity": "reports"}), 403)
    ok(stranger.post("/api/sessions", json={"resume": session.id}), 404)
    ok(stranger.delete(f"/api/sessions/{session.id}"), 404)
    ok(node.http(tokens["reports"]).patch(f"/api/schedules/{job}/run", json=report), 204)
    bounded = node.http(node.mint(routes=["identity:reports", "mob:ops"]).token)
    for target, status in [
        ({"mob": "ops", "flow": "f"}, 201),
        ({"mob": "ops", "helper": "etl"}, 403),
        ({"identity": "watcher"}, 403),
    ]:
        ok(bounded.post("/api/schedules", json=node.payload(routeId=None, target=target)), status)
    aim(node, {"runnable": "out-of-reach"})
    assert len(ok(bounded.get("/api/schedules"))) == 3
    with pytest.raises(Conflict, match="2 schedules"):
        node.client.delete_identity("reports")
    node.client.delete_identity("watcher")
    ok(stranger.post("/api/sessions"), 401)
    with pytest.raises(NotFound):
        node.client.delete_identity("watcher")


def test_launchers_and_helpers(start_node, db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEERKAT_VAULT_KEY", "the daemon's own")
    listener = (*MEERKATCTL, "listen", "--", "sh", "-c", 'echo "$PPID$MEERKAT_VAULT_KEY" >&2; exit 1')
    launchers = {
        "etl": Launcher(listener),
        "guarded": Launcher(listener, roles=("admin",)),
        "absent": Launcher(("./no-such-program",)),
        "dies": Launcher(("sh", "-c", "echo bad config >&2; exit 2")),
    }
    node = start_node(db=db, launchers=launchers)
    node.client.put_mob("ops")

    def said(target):
        return node.rows(aim(node, target), 1)[0].detail

    def process_of(target):
        return int(said(target).removeprefix("exit 1: "))

    first = process_of({"launcher": "etl"})
    assert process_of({"launcher": "etl"}) == first
    helpers = {process_of({"mob": "ops", "helper": "etl"}) for _ in range(2)}
    until(lambda: not any(map(is_alive, helpers)))
    os.kill(first, signal.SIGKILL)
    until(lambda: not node.client.sessions())
    assert len({first, *helpers, last := process_of({"launcher": "etl"})}) == 4
    assert "wants the role admin" in said({"launcher": "guarded"})
    assert "cannot start ./no-such-program" in said({"launcher": "absent"})
    assert said({"launcher": "dies"}).endswith("exit 2: bad config")
    node.stop()
    assert not is_alive(last)


def test_a_slow_launcher_outlives_a_hasty_run_and_its_children_do_not_hide_its_death(start_node, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = 'until [ -e go ]; do sleep 0.05; done; sleep 600 & echo $$ $! > pids; exec "$@" listen -- true'
    node, etl = start_node(launchers={"etl": Launcher(("sh", "-c", script, "sh", *MEERKATCTL))}), {"launcher": "etl"}
    patient, hasty = aim(node, etl), aim(node, etl, timeout="PT0.1S")
    assert "did not attach" in node.rows(hasty, 1)[0].detail
    (tmp_path / "go").touch()
    assert node.rows(patient, 1)[0].state == "done"
    listener, background = pids_in(tmp_path / "pids")
    os.kill(listener, signal.SIGKILL)
    until(lambda: not is_alive(background))
    assert node.rows(aim(node, etl), 1)[0].state == "done"
    assert node.client.get(hasty).state != "finished"


def test_a_runnable_is_not_doubled_by_a_timeout_and_hears_of_a_delete(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    release, runs = threading.Event(), []
    settings = Settings(data_dir=tmp_path / "own", internal_port=0, console_port=0, retry_waits=(1,), drain=0)
    with Daemon(settings, runnables={"slow": lambda run, body: runs.append(run) or release.wait(60)}) as daemon:
        with daemon.client() as client:
            draft = {"name": "slow", "target": {"runnable": "slow"}, "every": "P3000D"}
            job = client.create(draft | {"timeout": "PT0.1S"}).id
            until(lambda: len(client.runs(job)) == 3)
            assert len(runs) == 1 and "has not returned" in client.runs(job)[0].detail
            job = client.create(draft).id
            until(lambda: len(runs) == 2)
            client.delete(job)
            assert runs[1].stopped.wait(20)
        release.set()
    assert not (tmp_path / "config").exists()


def test_runnables(db, tmp_path, start_node):
    accepted = []

    async def on_the_callers_loop(run, body):
        return f"{body['n']} on {threading.current_thread().name}"

    def reports(run, body):
        run.report(progress=50)
        return "reported"

    runnables = {
        "blocks": lambda run, body: accepted.append(run) or run.stopped.wait(60),
        "async": on_the_callers_loop,
        "raises": lambda run, body: 1 / 0,
        "defers": lambda run, body: run.defer("1h", "not yet"),
        "reports": reports,
        "guarded": Runnable(print, roles=["admin"]),
        "accepts": lambda run, body: accepted.append(run) or run.accept(),
    }
    executor = start_node(db=db, firing="single") if db else None
    settings = Settings(
        data_dir=tmp_path / "own", db=db, internal_port=0, console_port=0, root_token=ROOT_TOKEN, firing="single",
        vault_key=executor and executor.settings.vault_key, drain=0,
    )  # fmt: skip

    def drive(client):
        def start(name, **fields):
            return client.create(
                {"name": name, "target": {"runnable": name}, "every": "P3000D", "body": {"n": 7}} | fields
            ).id

        def end(job):
            return until(lambda: client.runs(job))[0].detail

        blocked = start("blocks")
        until(lambda: accepted)
        assert [end(start(name)) for name in ("async", "raises", "defers", "reports")] == [
            f"7 on {caller}", "ZeroDivisionError: division by zero", "not yet", "reported",
        ]  # fmt: skip
        assert "wants the role admin" in end(start("guarded"))
        client.cancel(blocked)
        assert accepted.pop().stopped.wait(20)
        job = start("accepts")
        until(lambda: client.get(job).run_state == "accepted")
        accepted.pop().report("done", detail="later")
        assert (end(job), end(start("blocks", timeout="PT0.1S"))[:16]) == ("later", "no answer within")

    async def embed():
        async with Daemon(settings, runnables=runnables) as daemon:
            with daemon.client() as client:
                await asyncio.to_thread(drive, client)

    caller = threading.current_thread().name
    asyncio.run(embed())


def test_the_example_embedding(tmp_path):
    example = [sys.executable, PROJECT / "examples/embedding.py", tmp_path]
    with subprocess.Popen(example, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "vacuumed app.db\n"
        finally:
            child.kill()


def test_the_commands(sh, tmp_path):
    assert sh("identity create reports --mob ops --role r").out.startswith("mk_")
    assert "exists" in sh("identity create reports", code=1).err
    sh("identity update reports --role ''")
    assert (sh("identity list").out, sh("mob list").out) == ("reports\tops\t-\t-\n", "ops\treports\n")
    assert "no attached member" in sh("schedule create job --mob ops --flow f --cron @yearly --meta a=b").err
    Path(manifest := tmp_path / "m.toml").write_text(sh("export --meta a=b").out)
    assert sh.json("schedule update job --route svc").keys() & {"routeId", "target"} == {"routeId"}
    sh(f"apply -f {manifest}")
    assert "\tmob:ops/flow:f\t" in sh("schedule list").out
    assert "identity's token" in sh("listen -- true", code=1).err
    sh("mob delete ops --yes", code=1), sh("mob delete ops --yes --force"), sh("identity delete reports --yes")
    assert sh.json("session list") == sh.json("identity list") == []
