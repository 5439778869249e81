from meerkatctl.client import (
    ApplyRequest,
    Filters,
    Route,
    Tenant,
    json_body,
)
from tests.support.node import ok
from tests.support.paging import pages


def names(node, **params):
    return [each["name"] for each in ok(node.api.get("/api/schedules", params=params))]


def test_filters_and_orders(node, service):
    service.answers(500)
    node.client.put_route(Route(id="other", upstream=service.url))
    node.client.put_tenant(Tenant(id="acme"))
    waits = node.create(name="b 100%", cron="@daily", metadata={"station": "42", "kind": "poll"})
    node.create(name="a", cron="@yearly", metadata={"station": "420", "kind": "poll"}, routeId="other", paused=True)
    node.rows(node.create(name="Élan", metadata={"station": "7"}, tenantId="acme"), 1)
    node.leap(1000)
    node.rows(node.create(name="c", every="PT1H"), 1)
    for params, expected in [
        ({}, ["a", "b 100%", "c", "Élan"]),
        ({"meta.station": "42"}, ["b 100%"]),
        ({"meta.station": "~2"}, ["a", "b 100%"]),
        ({"meta.station": r"~^\d{1,2}$", "meta.kind": "poll"}, ["b 100%"]),
        ({"meta.station": "~4", "meta.kind": "~^p", "limit": 1}, ["a"]),
        ({"meta.station": "' OR 1=1 --"}, []),
        ({"route": "other"}, ["a"]),
        ({"tenant": "acme"}, ["Élan"]),
        ({"name": "c"}, ["c"]),
        ({"q": "%"}, ["b 100%"]),
        ({"q": "éL"}, ["Élan"]),
        ({"q": waits[:12]}, ["b 100%"]),
        ({"state": "failing"}, ["c", "Élan"]),
        ({"state": "paused,failing"}, ["a", "c", "Élan"]),
        ({"state": "finished"}, ["Élan"]),
        ({"sort": "next"}, ["c", "b 100%", "a", "Élan"]),
        ({"sort": "last"}, ["c", "Élan", "b 100%", "a"]),
        ({"sort": "attention"}, ["c", "Élan", "a", "b 100%"]),
    ]:
        assert names(node, **params) == expected, params
    for sort in ("name", "next", "last", "attention"):
        paged = [[each["name"] for each in page] for page in pages(node.api, f"/api/schedules?limit=1&sort={sort}")]
        assert paged == [[name] for name in names(node, sort=sort)]
    now = node.clock.now() // 1000
    for filters, times, expected in [
        (Filters(), {}, ["c", "Élan"]),
        (Filters(meta={"station": "~7"}, tenant="acme", state="failed,lost"), {}, ["Élan"]),
        (Filters(route="other"), {}, []),
        (Filters(state="done"), {}, []),
        (Filters(), {"since": now}, ["c"]),
        (Filters(), {"until": node.moment(-1000)}, ["Élan"]),
    ]:
        assert [row.schedule_name for row in node.client.runs(None, filters, **times)] == expected
    assert [len(page) for page in pages(node.api, "/api/runs?limit=1")] == [1, 1]


def test_paging_keeps_its_place_while_rows_come_and_go(node):
    jobs = [node.create(name="twin", cron="@yearly") for _ in range(5)]
    reader = pages(node.api, "/api/schedules?limit=2")
    seen = next(reader)
    node.client.delete(jobs[1])
    node.create(name="earlier", cron="@yearly")
    assert [each["id"] for page in [seen, *reader] for each in page] == jobs


def test_a_long_list_and_a_bulk_pause_are_whole(node):
    entries = [json_body(node.payload(name=f"{number:03}", cron="@yearly")) for number in range(450)]
    node.client.apply(ApplyRequest(scope={"svc": "x"}, schedules=entries))
    outsider = node.create(cron="@yearly")
    assert ok(node.api.post("/api/schedules/pause"), 422)["field"] == "all"
    paused = node.client.pause_matching(Filters(meta={"svc": "x"}), note="upgrade")
    assert [(each.name, each.pause_note) for each in paused] == [(f"{number:03}", "upgrade") for number in range(450)]
    assert node.client.get(outsider).state == "waiting"
    assert {each.state for each in node.client.resume_matching(Filters(), everything=True)} == {"waiting"}
