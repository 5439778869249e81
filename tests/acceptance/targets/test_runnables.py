import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from meerkat_daemon import Daemon, Runnable, Settings
from tests.support.generated import PROJECT
from tests.support.process import ROOT_TOKEN
from tests.support.waiting import until


@pytest.fixture
def slow(tmp_path):
    """Gives a client of a daemon whose runnable `slow` does not return, and the runs that it has begun."""
    release, runs = threading.Event(), []
    settings = Settings(data_dir=tmp_path / "own", internal_port=0, console_port=0, retry_waits=(1,), drain=0)
    with Daemon(settings, runnables={"slow": lambda run, body: runs.append(run) or release.wait(60)}) as daemon:
        with daemon.client() as client:
            yield client, runs
        release.set()


SLOW = {"name": "slow", "target": {"runnable": "slow"}, "every": "P3000D"}


def test_a_runnable_is_not_doubled_by_a_timeout(slow):
    client, runs = slow
    job = client.create(SLOW | {"timeout": "PT0.1S"}).id
    until(lambda: runs and len(client.runs(job)) == 3)
    assert len(runs) == 1 and "has not returned" in client.runs(job)[0].detail
    client.create(SLOW)
    until(lambda: len(runs) == 2)


def test_a_runnable_hears_of_a_delete(slow):
    client, runs = slow
    job = client.create(SLOW).id
    until(lambda: runs)
    client.delete(job)
    assert runs[0].stopped.wait(20)


def test_an_embedded_daemon_saves_no_context(tmp_path):
    with (
        Daemon(Settings(data_dir=tmp_path / "own", internal_port=0, console_port=0)) as daemon,
        daemon.client() as client,
    ):
        client.status()
    assert not Path(os.environ["XDG_CONFIG_HOME"]).exists()


@pytest.fixture
def embed(db, tmp_path, start_node):
    """Embeds a daemon in a loop of its own. On Postgres another node is the executor."""
    executor = start_node(db=db, firing="single") if db else None
    settings = Settings(
        data_dir=tmp_path / "own", db=db, internal_port=0, console_port=0, root_token=ROOT_TOKEN, firing="single",
        vault_key=executor and executor.settings.vault_key, drain=0,
    )  # fmt: skip

    async def serve(runnable, ready, stop):
        async with Daemon(settings, runnables={"job": runnable}) as daemon:
            ready.set_result(daemon)
            await asyncio.wrap_future(stop)

    def start(runnable, **fields):
        """Gives a client, and the id of a schedule that is due on this runnable."""
        ready, stop = Future(), Future()
        thread = stack.enter_context(ThreadPoolExecutor(1, thread_name_prefix="host"))
        serving = thread.submit(asyncio.run, serve(runnable, ready, stop))
        stack.callback(serving.result)
        stack.callback(stop.set_result, None)
        until(lambda: ready.done() or (serving.done() and serving.result()))
        client = stack.enter_context(ready.result().client())
        draft = {"name": "job", "target": {"runnable": "job"}, "every": "P3000D", "body": {"n": 7}}
        return client, client.create(draft | fields).id

    with ExitStack() as stack:
        yield start


def ending(client, job):
    return until(lambda: client.runs(job))[0].detail


def test_an_async_runnable_gets_its_body_on_the_callers_loop(embed):
    async def on_the_callers_loop(run, body):
        return f"{body['n']} on {threading.current_thread().name}"

    assert ending(*embed(on_the_callers_loop)) == "7 on host_0"


def test_an_exception_is_the_runs_detail(embed):
    assert ending(*embed(lambda run, body: 1 / 0)) == "ZeroDivisionError: division by zero"


def test_a_runnable_can_defer(embed):
    assert ending(*embed(lambda run, body: run.defer("1h", "not yet"))) == "not yet"


def test_a_runnable_that_reports_progress_still_ends_by_returning(embed):
    def reports(run, body):
        run.report(progress=50)
        return "reported"

    assert ending(*embed(reports)) == "reported"


def test_a_runnables_role_rule_turns_a_run_away(embed):
    assert "wants the role admin" in ending(*embed(Runnable(print, roles=["admin"])))


def test_a_runnable_that_blocks_holds_up_no_other_run_and_hears_of_a_cancel(embed):
    runs = []
    client, blocked = embed(lambda run, body: (runs.append(run) or run.stopped.wait(60)) if body else "quick")
    until(lambda: runs)
    other = client.create({"name": "other", "target": {"runnable": "job"}, "every": "P3000D"}).id
    assert ending(client, other) == "quick"
    client.cancel(blocked)
    assert runs.pop().stopped.wait(20)


def test_a_runnable_can_accept_and_report_later(embed):
    accepted = []
    client, job = embed(lambda run, body: accepted.append(run) or run.accept())
    until(lambda: client.get(job).run_state == "accepted")
    accepted.pop().report("done", detail="later")
    assert ending(client, job) == "later"


def test_a_runnable_that_outlasts_its_timeout_fails(embed):
    assert ending(*embed(lambda run, body: run.stopped.wait(60), timeout="PT0.1S")).startswith("no answer within")


def test_the_example_embedding_runs_its_runnable(tmp_path):
    example = [sys.executable, PROJECT / "examples/embedding.py", tmp_path]
    with subprocess.Popen(example, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "vacuumed app.db\n"
        finally:
            child.kill()
