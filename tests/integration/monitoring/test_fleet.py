"""What is asked of all the schedules at once: the forecast, failures and traffic by route, and places in a list."""

import pytest

from meerkatctl.client import Filters, ReplayRequest, Report, Route, Tenant
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.support.clock import START
from tests.support.node import ok
from tests.support.waiting import until


@pytest.fixture
def fleet(node, service):
    node.client.put_route(Route(id="mail", upstream=service.url))
    return [
        node.create(name="half past", cron="30 * * * *", metadata={"team": "a"}),
        node.create(name="twice", cron="10,30 * * * *"),
        node.create(name="once", routeId="mail", at=node.moment(30 * MINUTE + SECOND)),
        node.create(name="paused", cron="* * * * *", paused=True),
        node.create(name="tomorrow", at=node.moment(25 * HOUR)),
    ]


def minutes(forecast):
    return [((each["at"] * 1000 - START) // MINUTE, each["route"], each["calls"]) for each in forecast]


def test_the_forecast_counts_calls_by_minute_and_route_and_takes_the_lists_filters(node, fleet):
    assert minutes(ok(node.api.get("/api/forecast?within=PT1H"))) == [(10, "svc", 1), (30, "mail", 1), (30, "svc", 2)]
    assert minutes(ok(node.api.get("/api/forecast?within=PT2H&meta.team=a"))) == [(30, "svc", 1), (90, "svc", 1)]


def test_a_pause_that_ends_by_itself_is_foreseen(node):
    node.client.pause(node.create(cron="*/20 * * * *"), until=node.moment(30 * MINUTE))
    assert [minute for minute, _, _ in minutes(ok(node.api.get("/api/forecast?within=PT1H")))] == [30, 40, 60]


def test_a_bounded_token_foresees_only_its_own(node, fleet):
    mail = node.http(node.mint(routes=["mail"]).token)
    assert minutes(ok(mail.get("/api/forecast?within=PT1H"))) == [(30, "mail", 1)]
    due = ok(mail.get("/api/forecast/schedules", params={"at": node.moment(30 * MINUTE)}))
    assert [view["name"] for view in due] == ["once"]
    ok(mail.get(f"/api/schedules/{fleet[0]}/position"), 404)


def test_a_minute_of_the_forecast_names_its_schedules(node, fleet):
    due = node.client.schedules_due((START + 90 * MINUTE) // 1000)
    assert sorted(view.name for view in due) == ["half past", "twice"]


@pytest.mark.parametrize("query", ["?within=P2D", "?within=PT1S", "?within=1h", "/schedules", "/schedules?at=soon"])
def test_a_forecast_out_of_bounds_is_refused(node, query):
    assert node.api.get(f"/api/forecast{query}").status_code in (400, 422)


def test_failures_and_traffic_are_summed_up_by_route(node, service):
    node.client.put_route(Route(id="idle", upstream=service.url))
    service.answers(lambda handler: int(handler.path[1:]))
    for status in (500, 400, 500, 200):
        node.rows(node.create(path=f"/{status}", every="PT1H"), 1)
        node.leap(MINUTE)
    node.create(path="/202")
    until(lambda: len(service.calls) == 5)
    [failure] = node.client.failures()
    assert (failure.route, failure.count, failure.since, failure.answer[:3]) == ("svc", 3, START // 1000, "500")
    assert [
        (each.route, each.schedules, each.failing, each.in_flight, each.runs, each.failed_runs)
        for each in node.client.traffic()
    ] == [("idle", 0, 0, 0, 0, 0), ("svc", 5, 3, 1, 4, 3)]


def test_a_position_is_in_the_filtered_list(node, fleet):
    everywhere, on_mail = node.client.position(fleet[1]), node.client.position(fleet[1], Filters(route="mail"))
    assert (everywhere.place, everywhere.total, on_mail.place, on_mail.total) == (5, 5, None, 1)


def test_a_slow_schedule_is_marked_explained_and_sorted_first(node, service):
    node.create(name="a quick one", cron="@yearly")
    job = node.create(name="slow", cron="@yearly")
    service.answers(202)
    for runs, seconds in enumerate((1, 1, 1, 9), 1):
        node.client.run(job)
        until(lambda: node.client.get(job).run_state == "accepted")
        node.leap(seconds * SECOND)
        node.client.report(job, Report(run=node.client.get(job).run_id, state="done"))
        node.rows(job, runs)
    assert [(view.name, view.slowness) for view in node.client.schedules(sort="slow")] == [
        ("slow", 9),
        ("a quick one", None),
    ]
    assert "9 times" in node.why(job)


def test_a_folded_list_pages_both_ways_and_finds_a_folded_schedule(node, service):
    node.client.put_route(Route(id="mail", upstream=service.url))
    service.answers(lambda handler: (int(handler.path[1:]), {}, handler.headers["Meerkat-Job-Run"].encode()))
    node.load(3, path="/500", metadata={"team": "a"})
    most = node.load(4, path="/500", routeId="mail")
    node.load(2, path="/404")
    node.create(name="healthy", cron="@yearly")
    until(lambda: node.client.status().failing == 9)

    def rows(*filters, **options):
        return [(it.name, it.alike) for it in node.client.schedules(*filters, sort="attention", fold=True, **options)]

    whole = [("job-0", 4), ("job-0", 3), ("job-0", None), ("job-1", None), ("healthy", None)]
    assert rows() == rows(start=most[3]) == whole and rows(reverse=True) == whole[::-1]
    assert rows(start=most[3], reverse=True) == whole[:1] and rows(Filters(meta={"team": "~a"})) == whole[1:2]
    for reverse, expected in (False, whole), (True, whole[::-1]):
        url, paged = f"/api/schedules?sort=attention&fold=true&limit=1&reverse={str(reverse).lower()}", []
        while url:
            response = node.api.get(url)
            paged += [(it["name"], it.get("alike")) for it in ok(response)]
            url = response.links.get("next", {}).get("url")
        assert paged == expected
    assert ok(node.api.get("/api/schedules?fold=true"), 422)["field"] == "fold"


def test_failures_dry_runs_and_the_report_are_told_apart_by_route(node, service):
    node.client.put_route(Route(id="mail", upstream=service.url))
    node.client.put_tenant(Tenant(id="acme"))
    service.answers(500)
    node.load(2, tenantId="acme")
    node.create(cron="@yearly")
    node.create(routeId="mail", tenantId="acme")  # the route is acme's alone, so it may well be the route's trouble
    until(lambda: node.client.status().undone == 3)
    assert [(it.route, it.tenant, it.of_tenant) for it in node.client.failures()] == [
        ("svc", "acme", 2),
        ("mail", None, 0),
    ]
    trial = node.client.create_batch(ReplayRequest(which="undone", dry_run=True), everything=True)
    assert list(trial.by_route.items()) == [("svc", 2), ("mail", 1)]
    rows = node.client.turn_report(since=0, by="route,hour").rows
    assert {it.key: it.undone for it in rows} == {"mail 2030-01-07T12:00:00Z": 1, "svc 2030-01-07T12:00:00Z": 2}
