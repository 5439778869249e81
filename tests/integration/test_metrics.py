import re

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.generated import PROJECT
from tests.support.node import ok


def scrape(http):
    response = http.get("/metrics")
    assert response.status_code == 200
    samples = (sample for family in text_string_to_metric_families(response.text) for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_runs_are_counted_and_the_alerts_name_real_metrics(node, service):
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
        ("meerkat_run_lateness_seconds_bucket", "1.0"): 1,
        ("meerkat_run_lateness_seconds_bucket", "2.5"): 2,
        ("meerkat_run_duration_seconds_sum",): 0.3,
        ("meerkat_schedules", "failing"): 1,
        ("meerkat_overdue_turns",): 0,
        ("meerkat_database_up",): 1,
    }
    assert {key: found[key] for key in expected} == expected and "sch_" not in repr(found)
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
