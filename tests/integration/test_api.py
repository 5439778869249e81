from concurrent.futures import ThreadPoolExecutor

import pytest

from meerkatctl.client import (
    ApplyRequest,
    Client,
    Context,
    Filters,
    Forbidden,
    Invalid,
    Role,
    Route,
    ServerError,
    Tenant,
    json_body,
)
from meerkatctl.core.errors import Problems
from meerkatctl.core.values.durations import DAY, HOUR
from tests.support.node import ok


def names(node, **params):
    return [each["name"] for each in ok(node.api.get("/api/schedules", params=params))]


def pages(http, link):
    while link:
        response = http.get(link)
        yield ok(response)
        link = response.links.get("next", {}).get("url")


def test_a_schedule_as_read_can_be_written_back(node):
    created = node.api.post("/api/schedules", json=node.payload(cron="@daily", role="a", startAt=1893456000.5))
    view, now = ok(created, 201), node.clock.now() // 1000
    assert view == {
        "id": view["id"],
        "name": "job",
        "routeId": "svc",
        "path": "/jobs/close",
        "method": "POST",
        "roles": ["a"],
        "headers": {},
        "metadata": {},
        "cron": "@daily",
        "timezone": "UTC",
        "startAt": 1893456000.5,
        "catchUp": 0,
        "timeout": "PT30S",
        "overlap": "skip",
        "onMissingTarget": "fail",
        "paused": False,
        "state": "waiting",
        "nextAt": now + 12 * 3600,
        "createdAt": now,
        "updatedAt": now,
        "createdBy": "tests",
    }
    written = node.api.put(created.headers["Location"], json=view)
    assert (ok(written), written.headers["ETag"]) == (view, created.headers["ETag"])


def test_the_tag_follows_the_written_fields_and_not_the_runs(node):
    job = node.create(cron="@hourly")
    url = f"/api/schedules/{job}"
    guard = {"If-Match": node.api.get(url).headers["ETag"]}
    node.leap(HOUR)
    node.rows(job, 1)
    ok(node.api.put(url, json=node.payload(cron="@daily"), headers=guard))
    ok(node.api.put(url, json=node.payload(cron="@weekly"), headers=guard), 412)
    ok(node.api.put("/api/schedules/sch_unknown", json=node.payload()), 404)
    assert node.client.get(job).cron == "@daily"


def test_an_idempotency_key_holds_for_one_token_one_body_and_one_day(node):
    def post(http=node.api, **fields):
        return http.post(
            "/api/schedules", json=node.payload(cron="@yearly", **fields), headers={"Idempotency-Key": "k"}
        )

    with ThreadPoolExecutor(4) as racers:
        [first] = {ok(response, 201)["id"] for response in racers.map(lambda _: post(), range(4))}
    ok(post(name="another"), 409)
    assert ok(post(node.http(node.mint().token)), 201)["id"] != first
    node.leap(DAY)
    assert ok(post(), 201)["id"] != first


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


def test_bad_requests_get_a_sentence_and_change_nothing(node):
    job = node.create(cron="@yearly")
    one, before = f"/api/schedules/{job}", (node.client.schedules(), node.client.audit())
    for status, field, method, url, body in [
        (400, None, "POST", "/api/schedules", b"name=x"),
        (413, None, "POST", "/api/schedules", b" " * (2**20 + 1)),
        (422, None, "POST", "/api/schedules", b"[]"),
        (422, None, "POST", "/api/schedules", b"[" * 65 + b"]" * 65),
        (422, "routeId", "PUT", one, node.payload(routeId="nowhere")),
        (422, "tenantId", "PUT", one, node.payload(tenantId="nobody")),
        (422, "meta.k", "GET", "/api/schedules?meta.k=~(a", None),
        (422, "meta.k", "GET", r"/api/schedules?meta.k=~(a)\1", None),
        (422, "metadata.k", "GET", "/api/schedules?metadata.k=v", None),
        (422, "name", "GET", "/api/schedules?name=%00", None),
        (422, "route", "GET", "/api/schedules?route=a&route=b", None),
        (422, "state", "GET", "/api/schedules?state=done", None),
        (422, "sort", "GET", "/api/schedules?sort=size", None),
        (422, "limit", "GET", "/api/schedules?limit=0", None),
        (422, "cursor", "GET", "/api/schedules?cursor=é", None),
        (422, "since", "GET", "/api/runs?since=yesterday", None),
        (422, "count", "GET", f"{one}/occurrences?count=99999", None),
        (422, "until", "POST", f"{one}/pause", {"until": 5}),
        (422, "skipmissed", "POST", f"{one}/resume", {"skipmissed": True}),
        (422, "progress", "PATCH", f"{one}/run", {"run": "r", "progress": 101}),
        (422, "retryIn", "PATCH", f"{one}/run", {"run": "r", "retryIn": "PT1M"}),
        (409, "run", "PATCH", f"{one}/run", {"run": "r"}),
        (409, None, "DELETE", f"{one}/run", None),
        (404, "replayOf", "POST", f"{one}/run", {"replayOf": f"run-{job[4:]}-1"}),
        (404, None, "GET", "/api/schedules/%00", None),
        (404, None, "GET", "/api/runs/run-x-99999999999999999999", None),
        (404, None, "GET", "/api/nothing", None),
        (405, None, "PATCH", one, None),
    ]:
        content = bytes(json_body(body)) if isinstance(body, dict) else body
        refusal = ok(node.api.request(method, url, content=content), status)
        assert (refusal.get("field"), bool(refusal["error"])) == (field, True), url
    assert (node.client.schedules(), node.client.audit()) == before


def test_bad_configuration_changes_nothing(node):
    node.client.put_role(Role(name="a", implies=["b"]))
    node.client.put_tenant(Tenant(id="acme"))
    node.create(cron="@yearly", tenantId="acme")
    before = node.sql("SELECT * FROM config ORDER BY kind, name")
    for status, method, url, body in [
        (422, "PUT", "/api/roles/b", {"implies": ["a"]}),
        (422, "PUT", "/api/routes/a:b", {"upstream": "http://127.0.0.1"}),
        (422, "PUT", "/api/tenants/t", {"hours": [{"days": ["MON"], "from": "8am", "to": "18:00"}]}),
        (422, "PUT", "/api/secrets/s", {"value": "two\nlines"}),
        (422, "PUT", "/api/secrets/s?tenant=nobody", {"value": "v"}),
        (422, "PUT", "/api/settings/schedules", {"retentionDays": 0}),
        (422, "POST", "/api/tokens", {"name": "n", "perimeter": "viewer", "routes": ["svc"]}),
        (409, "DELETE", "/api/routes/svc", None),
        (409, "DELETE", "/api/tenants/acme", None),
        (404, "DELETE", "/api/secrets/s", None),
    ]:
        ok(node.root.request(method, url, json=body), status)
    assert node.sql("SELECT * FROM config ORDER BY kind, name") == before
    assert [route.id for route in node.client.routes()] == ["svc"]


def test_every_change_is_audited_under_the_tokens_name(node):
    job = node.create(cron="@yearly")
    node.client.replace(job, node.payload(cron="@daily"))
    operator = node.http(node.mint("operator", name="night shift").token, console=True)
    ok(operator.post(f"/api/schedules/{job}/pause", json={"note": "upgrade"}))
    ok(operator.delete(f"/api/schedules/{job}"), 204)
    trail = [entry for page in pages(node.root, "/api/audit?limit=2") for entry in page if entry["target"] == job]
    assert [(entry["actor"], entry["action"], entry["detail"]) for entry in trail] == [
        ("night shift", "schedule.delete", "job"),
        ("night shift", "schedule.pause", "job: upgrade"),
        ("tests", "schedule.update", "job: cron"),
        ("tests", "schedule.create", "job"),
    ]


def test_events_name_what_changed_or_ask_for_a_reload(node):
    with node.client.events() as events:
        job = node.create(cron="@yearly")
        assert next(events).changed == [job]
        node.client.delete(job)
        assert next(events).deleted == [job]
        node.client.put_role(Role(name="a"))
        assert next(events).kind == "config"
        entries = [json_body(node.payload(name=str(number), cron="@yearly")) for number in range(1001)]
        node.client.apply(ApplyRequest(scope={"svc": "x"}, schedules=entries))
        assert next(events).kind == "reload"


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/openapi.json", "/.well-known/jwks.json"])
def test_what_is_open_on_both_planes(start_node, path):
    node = start_node()
    assert ok(node.http(None).get(path)) == ok(node.http(None, console=True).get(path))


@pytest.mark.parametrize("caught_as", [Forbidden, Invalid, Problems])
def test_several_forbidden_entries_are_forbidden_and_still_what_they_were(start_node, caught_as):
    node = start_node()
    request = ApplyRequest(scope={"a": "b"}, schedules=[json_body(node.payload(name=name)) for name in "ab"])
    with Client(Context(url=node.url, token=node.mint(routes=["other"]).token)) as client, pytest.raises(caught_as):
        client.apply(request)


@pytest.mark.parametrize("caught_as", [ServerError, Invalid])
def test_a_fault_of_the_daemons_is_a_server_error_and_still_what_it_was(start_node, monkeypatch, caught_as):
    node = start_node()
    job = node.create(cron="@yearly")
    monkeypatch.setattr("meerkatctl.core.explaining.why.explain", lambda *_: 1 / 0)
    with pytest.raises(caught_as, match="a fault of its own") as caught:
        node.client.why(job)
    assert caught.value.status == 500


@pytest.mark.parametrize(
    ("url", "body"),
    [
        ("/api/routes/a", {"upstream": "http://a.test", "endpoints": [{"path": "/", "role": ["admin"]}]}),
        ("/api/tenants/a", {"hours": [{"days": ["MON"], "from": "08:00", "to": "18:00", "zone": "UTC"}]}),
    ],
)
def test_an_unknown_field_inside_another_is_refused(start_node, url, body):
    assert "is not a field" in ok(start_node().root.put(url, json=body), 422)["error"]
