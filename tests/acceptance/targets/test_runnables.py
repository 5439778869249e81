import asyncio
import subprocess
import sys
import threading

from meerkat_daemon import Daemon, Runnable, Settings
from tests.support.generated import PROJECT
from tests.support.process import ROOT_TOKEN
from tests.support.waiting import until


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
