"""Runs that stay open: what is said of them, and what ends them."""

from meerkat_daemon.db.migrations import m010_hanging
from meerkat_daemon.runtime import databases
from meerkatctl.client import Report
from meerkatctl.core.values.durations import HOUR, MINUTE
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
