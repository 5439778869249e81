import pytest

from meerkatctl.client import (
    ApplyRequest,
    Filters,
    Invalid,
    Route,
    Tenant,
    draft_of,
    json_body,
)
from tests.support.node import ok
from tests.support.paging import pages


def names(node, **params):
    return [each["name"] for each in ok(node.api.get("/api/schedules", params=params))]


@pytest.fixture
def varied(node, service):
    """A daemon with four schedules: "a" is paused, "b 100%" waits, "c" is failing and "Élan" has failed for good."""
    service.answers(500)
    node.client.put_route(Route(id="other", upstream=service.url))
    node.client.put_tenant(Tenant(id="acme"))
    node.create(name="b 100%", cron="@daily", metadata={"station": "42", "kind": "poll"})
    node.create(name="a", cron="@yearly", metadata={"station": "420", "kind": "poll"}, routeId="other", paused=True)
    node.rows(node.create(name="Élan", metadata={"station": "7"}, tenantId="acme"), 1)
    node.leap(1000)
    node.rows(node.create(name="c", every="PT1H"), 1)
    return node


def run_names(node, filters, **times):
    return [row.schedule_name for row in node.client.runs(None, filters, **times)]


def test_metadata_filters_match_a_value_or_an_expression(varied):
    for params, expected in [
        ({"meta.station": "42"}, ["b 100%"]),
        ({"meta.station": "~2"}, ["a", "b 100%"]),
        ({"meta.station": r"~^\d{1,2}$", "meta.kind": "poll"}, ["b 100%"]),
        ({"meta.station": "~4", "meta.kind": "~^p", "limit": 1}, ["a"]),
        ({"meta.station": "' OR 1=1 --"}, []),
    ]:
        assert names(varied, **params) == expected, params


def test_a_route_a_tenant_or_a_name_narrows_the_list(varied):
    assert names(varied, route="other") == ["a"]
    assert names(varied, tenant="acme") == ["Élan"]
    assert names(varied, name="c") == ["c"]


def test_a_search_finds_plain_text_in_any_case_or_the_start_of_an_id(varied):
    assert names(varied, q="%") == ["b 100%"]
    assert names(varied, q="éL") == ["Élan"]
    assert names(varied, q=varied.client.find("b 100%").id[:12]) == ["b 100%"]


def test_a_date_that_failed_for_good_is_listed_as_failing_and_as_finished(varied):
    assert names(varied, state="failing") == ["c", "Élan"]
    assert names(varied, state="paused,failing") == ["a", "c", "Élan"]
    assert names(varied, state="finished") == ["Élan"]


def test_the_list_is_in_order_of_name_unless_another_is_asked_for(varied):
    assert names(varied) == ["a", "b 100%", "c", "Élan"]
    assert names(varied, sort="next") == ["c", "b 100%", "a", "Élan"]
    assert names(varied, sort="last") == ["c", "Élan", "b 100%", "a"]
    assert names(varied, sort="attention") == ["c", "Élan", "a", "b 100%"]


def test_pages_follow_every_order(varied):
    for sort in ("name", "next", "last", "attention"):
        paged = [[each["name"] for each in page] for page in pages(varied.api, f"/api/schedules?limit=1&sort={sort}")]
        assert paged == [[name] for name in names(varied, sort=sort)]


def test_runs_come_newest_first_and_in_pages(varied):
    assert run_names(varied, Filters()) == ["c", "Élan"]
    assert [len(page) for page in pages(varied.api, "/api/runs?limit=1")] == [1, 1]


def test_runs_are_filtered_by_their_schedule_and_their_state(varied):
    assert run_names(varied, Filters(meta={"station": "~7"}, tenant="acme", state="failed,lost")) == ["Élan"]
    assert run_names(varied, Filters(route="other")) == []
    assert run_names(varied, Filters(state="done")) == []


def test_runs_are_filtered_by_time(varied):
    assert run_names(varied, Filters(), since=varied.clock.now() // 1000) == ["c"]
    assert run_names(varied, Filters(), until=varied.moment(-1000)) == ["Élan"]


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
    paused = node.client.pause_matching(Filters(meta={"svc": "x"}), note="upgrade")
    assert [(each.name, each.pause_note) for each in paused] == [(f"{number:03}", "upgrade") for number in range(450)]
    assert node.client.get(outsider).state == "waiting"
    assert {each.state for each in node.client.resume_matching(Filters(), everything=True)} == {"waiting"}


def test_a_bulk_pause_with_no_filter_must_say_all(node):
    job = node.create(cron="@yearly")
    assert ok(node.api.post("/api/schedules/pause"), 422)["field"] == "all"
    assert node.client.get(job).state == "waiting"


def test_a_list_can_leave_bodies_out(node):
    node.create(cron="@yearly", body={"large": True})
    [whole], [short] = (ok(node.api.get("/api/schedules", params={"hideBodies": hide})) for hide in (False, True))
    assert ok(node.api.put(f"/api/schedules/{short['id']}", json=short), 422)["field"] == "bodyHidden"
    with pytest.raises(Invalid, match="without its body"):
        draft_of(*node.client.schedules(hide_bodies=True))
    assert short.pop("bodyHidden") and short | {"body": {"large": True}} == whole != short
