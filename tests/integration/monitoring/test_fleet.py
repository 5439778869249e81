"""What is asked of all the schedules at once: the forecast, failures and traffic by route, and places in a list."""

import pytest

from meerkatctl.client import Filters, Report, Route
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
