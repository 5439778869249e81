import re
import shutil
import subprocess

import yaml

from meerkatctl.client import Filters, Identity
from tests.support.generated import PROJECT
from tests.support.metrics import scrape
from tests.support.node import ok
from tests.support.shell import Shell
from tests.support.waiting import until


def test_runs_are_counted_and_timed(node, service):
    service.answers(500, service.hold())
    node.rows(node.create(every="PT1H"), 1)
    slow = node.create(at=node.moment(-2000))
    service.call(2)
    assert scrape(node.root)["meerkat_calls_in_flight",] == 1
    node.leap(300)
    service.released.set()
    node.rows(slow, 1)
    found = scrape(node.root)
    expected = {
        ("meerkat_runs_total", "failed", "svc"): 1,
        ("meerkat_runs_total", "done", "svc"): 1,
        ("meerkat_run_lateness_seconds_bucket", "1.0", "svc"): 1,
        ("meerkat_run_lateness_seconds_bucket", "2.5", "svc"): 2,
        ("meerkat_run_duration_seconds_sum", "svc"): 0.3,
        ("meerkat_schedules", "failing"): 1,
        ("meerkat_overdue_turns",): 0,
        ("meerkat_database_up",): 1,
    }
    assert {key: found[key] for key in expected} == expected and "sch_" not in repr(found)


def test_a_node_that_does_not_fire_counts_the_runs_that_it_ends(join, service):
    node, idle = join("a"), join("b", firing="off")
    service.answers(service.hold())
    job = node.create()
    service.call(1)
    idle.client.cancel(job)
    assert scrape(idle.root)["meerkat_runs_total", "cancelled", "svc"] == 1


def test_the_example_alerts_name_real_metrics(node):
    node.rows(node.create(), 1)
    found = scrape(node.root)
    [group] = yaml.safe_load((PROJECT / "examples/alerts.yml").read_text())["groups"]
    named = set(re.findall(r"meerkat_\w+", " ".join(rule["expr"] for rule in group["rules"])))
    assert named and named <= {name for name, *_ in found}


def test_a_scraper_hears_of_an_outage(start_node, postgres):
    node = start_node(db=postgres.new_database())
    scraper = node.http(node.mint("viewer").token, console=True)
    scrape(scraper)
    postgres.stop()
    try:
        assert scrape(scraper)["meerkat_database_up",] == 0
        ok(scraper.get("/api/routes"), 503)
    finally:
        postgres.start()


def test_an_outage_does_not_let_a_revoked_scraper_back_in(start_node, postgres):
    node = start_node(db=postgres.new_database())
    token = node.mint("viewer")
    scrape(scraper := node.http(token.token, console=True))
    node.client.revoke_token(token.id)
    until(lambda: not node.daemon.parts.authenticator._scrapers)  # a request would make the node look for itself
    postgres.stop()
    try:
        ok(scraper.get("/metrics"), 503)
    finally:
        postgres.start()


def test_every_routes_series_start_at_zero(node):
    node.client.put_identity(Identity(name="reports"))
    found = scrape(node.root)
    for route in ("svc", "identity:reports"):
        assert (found["meerkat_runs_total", "failed", route], found["meerkat_failing_schedules", route]) == (0, 0)


def test_dates_that_failed_for_good_count_as_failing_everywhere(node, service, monkeypatch):
    service.answers(500)
    for fields in ({}, {}, {"every": "PT1H"}, {"every": "PT1H"}):
        node.rows(job := node.create(**fields), 1)
    node.client.pause(job)
    status = node.client.status()
    assert status.failing == len(node.client.schedules(Filters(state="failing"))) == 3
    assert (status.counts["failing"], status.counts["finished"]) == (1, 2)
    assert scrape(node.root)["meerkat_failing_schedules", "svc"] == 3
    assert "0 finished, 3 failing" in Shell(node, monkeypatch)("status").out


def test_promtool_accepts_the_metrics(start_node, need_program):
    text = start_node().root.get("/metrics").content
    subprocess.run([need_program("promtool"), "check", "metrics"], input=text, check=True)


def test_the_example_rules_fire_when_they_should(need_program, tmp_path):
    for file in ("examples/alerts.yml", "tests/data/alerts-test.yml"):
        shutil.copy(PROJECT / file, tmp_path)
    subprocess.run([need_program("promtool"), "test", "rules", "alerts-test.yml"], cwd=tmp_path, check=True)
