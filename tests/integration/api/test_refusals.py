import pytest

from meerkatctl.client import (
    Role,
    Tenant,
    json_body,
)
from tests.support.node import ok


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


@pytest.mark.parametrize(
    ("url", "body"),
    [
        ("/api/routes/a", {"upstream": "http://a.test", "endpoints": [{"path": "/", "role": ["admin"]}]}),
        ("/api/tenants/a", {"hours": [{"days": ["MON"], "from": "08:00", "to": "18:00", "zone": "UTC"}]}),
    ],
)
def test_an_unknown_field_inside_another_is_refused(start_node, url, body):
    assert "is not a field" in ok(start_node().root.put(url, json=body), 422)["error"]
