"""The child process in which `serve` makes its calls."""

import asyncio
import os
import resource
import signal
import sys
import threading
import tracemalloc
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import jwt
import pytest
from msgspec.structs import replace

from meerkat_daemon.vault.signer import Signer
from meerkatctl.client import Route
from meerkatctl.core.schedules.body import MAX_BODY
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.system import caller_process
from meerkatctl.system.caller import Caller, CallLost, Request
from meerkatctl.system.caller_process import CallerProcess
from meerkatctl.system.shortage import Shortage
from tests.support.certificates import Authority
from tests.support.process import MEERKATCTL, Process, children_of
from tests.support.service import Service
from tests.support.shell import Shell
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks at another process's children")

NOW = {"name": "job", "routeId": "svc", "every": "PT1H"}


def post(url, headers=None, body=b"", timeout=30_000):
    return Request("POST", url, headers or {}, body, timeout, wants_body=True)


def results(new_caller, *requests):
    async def call_all():
        async with new_caller() as caller:
            return await asyncio.gather(*map(caller.call, requests), return_exceptions=True)

    return asyncio.run(call_all())


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def with_a_call_in_flight(daemon, service):
    service.answers(service.hold(), 200)
    daemon.client.put_route(Route(id="svc", upstream=service.url))
    job = daemon.client.create(NOW).id
    service.call()
    [child] = children_of(daemon.child.pid)
    return job, child


def endings(daemon, job):
    return [(row.state, row.attempt) for row in until(lambda: daemon.client.runs(job))]


def test_answers_and_failures_are_those_of_a_call_made_directly(service):
    answers = {"/ok": (200, {}, b"\xff\n"), "/busy": (429, {"Retry-After": "7"}, b"later"), "/cut": None}
    service.answers(lambda handler: answers[handler.path] if handler.path in answers else service.hold()(handler))
    with Service() as stopped:
        pass
    requests = [post(service.url + path) for path in answers]
    requests += [post(stopped.url), post(service.url, timeout=50), post(service.url, {"Bad Name": "x"})]
    direct, through_the_child = results(Caller, *requests), results(CallerProcess, *requests)
    assert list(map(repr, through_the_child)) == list(map(repr, direct))
    kinds = ["Answer", "Answer", "CallFailed", "CallFailed", "TimeoutError", "ValueError"]
    assert [type(each).__name__ for each in through_the_child] == kinds


def test_large_bodies_at_once_arrive_whole_and_each_call_gets_its_own_answer(service):
    service.answers(lambda handler: (200, {}, handler.path.encode()))
    bodies = {f"/{number}": bytes([number]) * MAX_BODY for number in range(40)}
    answers = results(CallerProcess, *(post(service.url + path, body=body) for path, body in bodies.items()))
    assert [answer.body.decode() for answer in answers] == list(bodies)
    assert {call.path: call.body for call in service.calls} == bodies


def test_a_request_that_cannot_be_encoded_fails_no_other(service):
    bad, good = results(CallerProcess, post(service.url, {"X-Half": "\ud800"}), post(service.url))
    assert (type(bad), good.status) == (UnicodeEncodeError, 200)


@pytest.mark.parametrize("with_a_bad_key", [False, True])
def test_calls_that_come_together_each_carry_their_own_jwt(service, with_a_bad_key):
    signers = {f"/{number}": Signer.generate() for number in range(3)}
    jwts = {path: it.unsigned(Spec(name="job"), "turn", path, [], 0) for path, it in signers.items()}
    if with_a_bad_key:
        jwts["/bad"] = replace(jwts["/0"], key="no key")
    answers = results(CallerProcess, *(replace(post(service.url + path), jwt=each) for path, each in jwts.items()))
    assert [type(each).__name__ for each in answers] == ["Answer"] * 3 + ["ValueError"] * with_a_bad_key
    for call in service.calls:
        token, key = call.headers["Authorization"].removeprefix("Bearer "), jwt.PyJWK(signers[call.path].public_jwk)
        assert jwt.decode(token, key, options={"verify_exp": False, "verify_aud": False})["jti"] == call.path


def test_the_endless_answer_of_an_abandoned_call_is_read_no_further(service):
    is_streaming, has_hung_up = threading.Event(), threading.Event()

    def stream(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with suppress(OSError):
            while True:
                handler.wfile.write(bytes(20_000_000))  # more than the sockets hold, so some of it has been read
                is_streaming.set()
        has_hung_up.set()

    service.answers(stream)

    async def abandon():
        async with CallerProcess() as caller:
            call = asyncio.create_task(caller.call(post(service.url, timeout=120_000)))
            assert await asyncio.to_thread(is_streaming.wait, 30)
            call.cancel()
            assert await asyncio.to_thread(has_hung_up.wait, 30)

    asyncio.run(abandon())


def test_large_bodies_that_wait_for_the_child_are_not_copied(service):
    requests = [post(service.url, body=bytes(MAX_BODY)) for _ in range(100)]

    async def peak_while_stopped():
        others = set(children_of(os.getpid()))
        async with CallerProcess() as caller:
            [child] = set(children_of(os.getpid())) - others
            os.kill(child, signal.SIGSTOP)
            tracemalloc.start()
            calls = asyncio.gather(*map(caller.call, requests))
            for _ in range(5):
                await asyncio.sleep(0)
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            os.kill(child, signal.SIGCONT)
            assert {answer.status for answer in await calls} == {200}
            return peak

    assert asyncio.run(peak_while_stopped()) < 20 * MAX_BODY


def test_calls_that_were_still_waiting_for_a_child_that_died_are_made(service):
    async def call_all():
        others = set(children_of(os.getpid()))
        async with CallerProcess() as caller:
            [child] = set(children_of(os.getpid())) - others
            os.kill(child, signal.SIGSTOP)
            calls = [asyncio.create_task(caller.call(post(service.url, body=bytes(MAX_BODY)))) for _ in range(60)]
            await asyncio.sleep(0)
            os.kill(child, signal.SIGKILL)
            return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)

    kinds = [type(each).__name__ for each in asyncio.run(call_all())]
    assert set(kinds) == {"CallLost", "Answer"} and kinds.count("Answer") == len(service.calls)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stuck"])
def test_a_child_is_replaced_and_a_notice_stands_meanwhile(service, monkeypatch, fate):
    may_replace = asyncio.Event()
    monkeypatch.setattr(caller_process, "_PING_EVERY", 0.01)

    async def lose_the_child():
        others = set(children_of(os.getpid()))
        async with CallerProcess(sleep=lambda _: may_replace.wait()) as caller:
            [child] = set(children_of(os.getpid())) - others
            assert caller.notice is None
            with monkeypatch.context() as impatient:
                impatient.setattr(caller_process, "_PING_TIMEOUT", 0.01)
                os.kill(child, fate)
                await asyncio.to_thread(until, lambda: caller.notice)
            assert "second process is missing" in caller.notice
            assert has_ended(child) and (await caller.call(post(service.url))).status == 200

            may_replace.set()
            await asyncio.to_thread(until, lambda: caller.notice is None)
            [successor] = set(children_of(os.getpid())) - others
            assert (await caller.call(post(service.url))).status == 200
            os.kill(successor, signal.SIGKILL)
            with pytest.raises(CallLost):  # so it is the successor that makes the calls
                await caller.call(post(service.url))
        assert set(children_of(os.getpid())) <= others

    asyncio.run(lose_the_child())


def test_the_wait_for_a_new_child_doubles_until_one_has_lasted(monkeypatch, caplog):
    waits, now, python = [], [0], sys.executable
    monkeypatch.setattr(sys, "executable", "false")

    async def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 8:
            monkeypatch.setattr(sys, "executable", python)

    async def fail_then_last():
        others = set(children_of(os.getpid()))
        async with CallerProcess(sleep=sleep, clock=lambda: now[0]) as caller:
            await asyncio.to_thread(until, lambda: caller.notice is None)
            now[0] += 3600
            [child] = set(children_of(os.getpid())) - others
            os.kill(child, signal.SIGKILL)
            await asyncio.to_thread(until, lambda: len(waits) > 8)

    asyncio.run(fail_then_last())
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60, 1]
    assert caplog.text.count("bursts are slower") == 2


def test_a_first_https_call_without_files_is_a_shortage(tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.ca))

    async def call_twice(url):
        others = set(children_of(os.getpid()))
        async with CallerProcess() as caller:
            [child] = set(children_of(os.getpid())) - others
            limits = resource.prlimit(child, resource.RLIMIT_NOFILE)
            resource.prlimit(child, resource.RLIMIT_NOFILE, (3, limits[1]))
            with pytest.raises(Shortage):
                await caller.call(post(url))
            resource.prlimit(child, resource.RLIMIT_NOFILE, limits)
            assert (await caller.call(post(url))).status == 200

    with Service(authority.server_context()) as service:
        asyncio.run(call_twice(service.url))


def test_a_child_of_another_release_is_not_used(service, monkeypatch, caplog):
    monkeypatch.setattr(caller_process, "__version__", "0.0.1")
    assert [answer.status for answer in results(CallerProcess, post(service.url))] == [200]
    assert "bursts are slower" in caplog.text


def test_a_child_that_is_stuck_is_ended_and_done_without(service, monkeypatch):
    async def call_twice():
        others = set(children_of(os.getpid()))
        async with CallerProcess() as caller:
            [child] = set(children_of(os.getpid())) - others
            os.kill(child, signal.SIGSTOP)
            monkeypatch.setattr(caller_process, "_PING_TIMEOUT", 0.01)
            with pytest.raises(CallLost):
                await asyncio.wait_for(caller.call(post(service.url)), 30)
            assert has_ended(child) and (await caller.call(post(service.url))).status == 200

    monkeypatch.setattr(caller_process, "_PING_EVERY", 0.01)
    asyncio.run(call_twice())


@pytest.mark.parametrize("executable", ["/no/such/python", "false"])
def test_calls_are_made_even_if_the_child_cannot_start(service, monkeypatch, caplog, executable):
    monkeypatch.setattr(sys, "executable", executable)
    assert [answer.status for answer in results(CallerProcess, post(service.url))] == [200]
    assert "bursts are slower" in caplog.text


def test_the_child_imports_nothing_from_the_working_folder(service, monkeypatch, caplog, tmp_path):
    (tmp_path / "msgspec.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    assert [answer.status for answer in results(CallerProcess, post(service.url))] == [200]
    assert "bursts are slower" not in caplog.text


def test_a_call_that_dies_with_the_child_is_resent(tmp_path, service):
    with Process(tmp_path) as daemon:
        job, child = with_a_call_in_flight(daemon, service)
        os.kill(child, signal.SIGKILL)
        assert endings(daemon, job) == [("done", 2)]
        assert service.call(2).run == service.call(1).run
        until(lambda: "was replaced" in daemon.log.read_text())
        assert len(set(children_of(daemon.child.pid)) - {child}) == 1
        assert daemon.stop() == 0 and "bursts are slower" in daemon.log.read_text()


def test_status_says_while_the_child_is_missing(start_node, postgres, monkeypatch):
    url = postgres.new_database()
    a, b = (start_node(db=url, node=name) for name in "ab")
    monkeypatch.setattr(a.daemon.parts.membership, "_caller", SimpleNamespace(notice="its second process is missing"))
    a.live(10_000)
    assert [node.notice for node in b.client.status().nodes] == ["its second process is missing", None]
    assert "its second process is missing" in Shell(a, monkeypatch)("status").out


def test_the_child_ends_with_a_daemon_that_is_killed(tmp_path, service):
    with Process(tmp_path) as daemon:
        _, child = with_a_call_in_flight(daemon, service)
        daemon.stop(signal.SIGKILL)
        until(lambda: has_ended(child))


@pytest.mark.parametrize("sender", ["terminal", "systemd"])
def test_a_stop_that_is_sent_to_every_process_still_waits_for_answers(tmp_path, service, sender):
    with Process(tmp_path, ["setsid", *MEERKATCTL]) as daemon:
        job, child = with_a_call_in_flight(daemon, service)
        if sender == "terminal":
            os.killpg(daemon.child.pid, signal.SIGINT)
        else:
            for each in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                os.kill(child, each)
            daemon.child.terminate()
        until(lambda: not daemon.is_ready())
        service.released.set()
        assert daemon.child.wait(30) == 0 and has_ended(child)
        assert endings(daemon.start(), job) == [("done", 1)]
