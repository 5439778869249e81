"""Runs that stay open: what is said of them, and what ends them."""

import re

import pytest

from meerkat_daemon.db.migrations import m010_hanging
from meerkat_daemon.runtime import databases
from meerkatctl.client import Report, RunClosed
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.support.node import ok
from tests.support.shell import Shell
from tests.support.waiting import until


def accepted(node, service, **fields):
    service.answers(202)
    job = node.create(**fields)
    until(lambda: node.client.get(job).run_state == "accepted")
    return job, node.client.get(job).run_id


def test_a_run_that_only_keeps_its_lease_comes_to_be_stuck(node, service):
    job, run = accepted(node, service)
    node.leap(MINUTE)
    node.client.report(job, Report(run=run, progress=40))
    stuck = [(node.clock.now() + HOUR,)]
    assert "It counts as stuck unless" in node.why(job)
    for _ in range(15):
        node.leap(4 * MINUTE)
        node.client.report(job, Report(run=run, progress=40))
    assert node.sql("SELECT stuck_at FROM open_run") == stuck
    assert "(1h1m ago), and its progress last moved at" in node.why(job) and "stuck since" in node.why(job)


def test_the_migration_dates_the_runs_that_are_open(node, service):
    began, (quiet, _), (busy, run) = node.clock.now(), accepted(node, service), accepted(node, service)
    node.leap(MINUTE)
    node.client.report(busy, Report(run=run, detail="half"))
    node.sql("UPDATE open_run SET stuck_at = NULL, data = replace(data, 'moved_at', 'unknown')")
    with databases.connected(databases.existing(node.settings)) as connection:
        connection.run(m010_hanging.STEPS[-1])
    assert sorted(node.sql("SELECT stuck_at FROM open_run")) == [(began + HOUR,), (began + MINUTE + HOUR,)]
    assert "last moved" in node.why(busy) and "no progress" in node.why(quiet)


def test_a_limit_that_is_set_while_a_run_is_open_ends_it(node, service, monkeypatch):
    job, run = accepted(node, service, every="P1D")
    Shell(node, monkeypatch)("schedule update job --max-run-time 2m --retry-on overrun")
    assert "Its maxRunTime fails it at" in node.why(job)
    node.leap(2 * MINUTE)
    assert [row.state for row in node.rows(job, 1)] == ["failed"] and node.client.get(job).next_cause == "retry"
    with pytest.raises(RunClosed):
        node.client.report(job, Report(run=run, state="failed"))


def test_a_call_that_overruns_gives_up_its_place_on_the_route(node, service):
    node.change_route(max_concurrent=1)
    service.answers(service.hold(), 200)
    job = node.create(maxRunTime="PT5S")
    service.call(1)
    behind = node.create()
    node.leap(5 * SECOND)
    assert "maxRunTime" in node.rows(job, 1)[0].detail
    until(lambda: node.client.runs(behind))


def test_open_runs_are_a_list_of_their_own_in_pages_and_within_bounds(node, service):
    (mine, run), (other, _) = accepted(node, service, role="a"), accepted(node, service, metadata={"k": "v"}, role="b")
    node.leap(MINUTE)
    node.client.report(mine, Report(run=run, progress=40))
    first = node.api.get("/api/runs?open=true&limit=1")
    [row], [second] = ok(first), ok(node.api.get(first.links["next"]["url"]))
    assert (row["id"], row["state"], row["durationMs"], row["progress"]) == (run, "open", MINUTE, 40)
    assert (second["scheduleId"], node.client.runs(), row["turnId"]) == (other, [], service.calls[0].turn)
    bounded = node.http(node.mint(roles=["a"]).token)
    assert ok(bounded.get("/api/runs?open=true")) == ok(node.api.get(f"/api/schedules/{mine}/runs?open=true")) == [row]
    assert ok(node.api.get("/api/runs?open=true&meta.k=v")) == [second]
    ok(node.api.get("/api/runs?open=true&state=done"), 422)


def test_the_command_line_tells_of_an_open_run_and_keeps_it_from_scripts(sh, service):
    job, run = accepted(sh.node, service)
    sh.node.client.report(job, Report(run=run, progress=40, detail="half"))
    for line in ("schedule show job", "schedule list"):
        assert re.search(r"accepted 40%, open \d+s, moved \d+s ago: half", sh(line).out)
    assert re.search(rf"{run} .*open .*40%, moved", sh("runs job", terminal=True).out, re.DOTALL)
    assert (sh("runs job").out, sh.json("runs job"), sh("runs --open -o ids").out) == ("", [], f"{run}\n")
