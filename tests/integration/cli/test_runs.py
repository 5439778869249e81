import pytest

from meerkatctl.client import Report
from tests.support.commands import CREATE
from tests.support.shell import Shell


@pytest.fixture
def job(sh, service):
    """Its first call gets a 503, its second is reported done, and the rest fail."""

    def reports_first(handler):
        job, run = handler.headers["Meerkat-Job"], handler.headers["Meerkat-Job-Run"]
        sh.node.client.report(job, Report(run=run, state="done", detail="12 rows"))
        return 202

    sh(f"{CREATE} --cron @yearly")
    service.answers(503, reports_first, 500)


def test_wait_follows_a_retry_to_its_report(sh, job):
    assert sh.json("schedule run job --wait")["detail"] == "12 rows"


def test_wait_exits_with_1_when_the_run_fails(sh, service, job):
    service.answers(500)
    assert sh.json("schedule run job --wait", code=1)["state"] == "failed"


def test_a_replay_by_filter_takes_only_failures_that_nothing_has_mended(sh, service, job):
    sh("schedule run job --wait")
    failed = sh.json("schedule run job --wait", code=1)
    service.answers(200)
    assert sh("replay --route svc --since 1h --dry-run").err == "this would send 1 turn\n"
    assert sh.json("replay --route svc --since 1h --wait")["done"] == 1
    assert sh.json("runs job")[0]["ofRun"] == failed["id"]
    assert sh.json("replay --route svc --since 1h")["total"] == 0
    sh(f"replay {failed['id']} --wait")
    chain = [line.split("\t")[4] for line in sh("runs job").out.splitlines()]
    assert chain == ["replay of #3", "replay of #3", "run now", "retry of #1", "run now"]
    assert len(sh.json("runs --state failed")) == 2


def test_a_call_said_to_go_now_tells_of_the_hold_that_keeps_it(sh):
    assert "warning" not in sh(f"{CREATE} --cron @yearly").err + sh("schedule run job --wait").err
    sh("route hold svc --note upgrade")
    for command in ("schedule run job", "schedule create other --route svc --every 1h"):
        assert "(upgrade), so its turns wait until someone releases it" in sh(command).err


def test_a_call_said_to_go_now_tells_that_no_node_fires(start_node, monkeypatch):
    sh = Shell(start_node(firing="off"), monkeypatch)
    for command in (f"{CREATE} --every 1h", "schedule run job"):
        assert "warning: No node is firing" in sh(command).err
