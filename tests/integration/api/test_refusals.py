import pytest

from meerkatctl.client import (
    Role,
    Tenant,
    json_body,
)
from tests.support.node import ok


@pytest.fixture
def job(node):
    return node.create(cron="@yearly")


@pytest.fixture
def field_refused(node, job):
    """Sends a request that must get a sentence and change nothing, and gives the field that is blamed."""

    def send(status, method, url, body=None):
        before = node.client.schedules(), node.client.audit()
        content = bytes(json_body(body)) if isinstance(body, dict) else body
        refusal = ok(node.api.request(method, url, content=content), status)
        assert refusal["error"], url
        assert (node.client.schedules(), node.client.audit()) == before
        return refusal.get("field")

    return send


def test_a_body_that_is_no_json_object_of_a_fair_size_is_refused(field_refused):
    for status, body in [(400, b"name=x"), (413, b" " * (2**20 + 1)), (422, b"[]"), (422, b"[" * 65 + b"]" * 65)]:
        assert field_refused(status, "POST", "/api/schedules", body) is None


def test_a_route_or_a_tenant_that_does_not_exist_is_refused(node, job, field_refused):
    assert field_refused(422, "PUT", f"/api/schedules/{job}", node.payload(routeId="nowhere")) == "routeId"
    assert field_refused(422, "PUT", f"/api/schedules/{job}", node.payload(tenantId="nobody")) == "tenantId"


def test_a_bad_query_parameter_is_named(job, field_refused):
    for field, url in [
        ("meta.k", "/api/schedules?meta.k=~(a"),
        ("meta.k", r"/api/schedules?meta.k=~(a)\1"),
        ("metadata.k", "/api/schedules?metadata.k=v"),
        ("name", "/api/schedules?name=%00"),
        ("route", "/api/schedules?route=a&route=b"),
        ("state", "/api/schedules?state=done"),
        ("sort", "/api/schedules?sort=size"),
        ("limit", "/api/schedules?limit=0"),
        ("cursor", "/api/schedules?cursor=é"),
        ("since", "/api/runs?since=yesterday"),
        ("count", f"/api/schedules/{job}/occurrences?count=99999"),
    ]:
        assert field_refused(422, "GET", url) == field, url


def test_a_bad_field_of_a_pause_or_a_resume_is_named(job, field_refused):
    assert field_refused(422, "POST", f"/api/schedules/{job}/pause", {"until": 5}) == "until"
    assert field_refused(422, "POST", f"/api/schedules/{job}/resume", {"skipmissed": True}) == "skipmissed"


def test_a_bad_field_of_a_report_is_named(job, field_refused):
    url = f"/api/schedules/{job}/run"
    assert field_refused(422, "PATCH", url, {"run": "r", "progress": 101}) == "progress"
    assert field_refused(422, "PATCH", url, {"run": "r", "retryIn": "PT1M"}) == "retryIn"


def test_a_run_that_never_was_cannot_be_reported_cancelled_or_replayed(job, field_refused):
    url = f"/api/schedules/{job}/run"
    assert field_refused(409, "PATCH", url, {"run": "r"}) == "run"
    assert field_refused(409, "DELETE", url) is None
    assert field_refused(404, "POST", url, {"replayOf": f"run-{job[4:]}-1"}) == "replayOf"


def test_an_address_that_names_nothing_is_a_404(field_refused):
    for url in ("/api/schedules/%00", "/api/runs/run-x-99999999999999999999", "/api/nothing"):
        assert field_refused(404, "GET", url) is None, url


def test_a_method_that_an_address_lacks_is_a_405(job, field_refused):
    assert field_refused(405, "PATCH", f"/api/schedules/{job}") is None


@pytest.mark.parametrize(
    ("status", "method", "url", "body"),
    [
        (422, "PUT", "/api/roles/b", {"implies": ["a"]}),
        (422, "PUT", "/api/routes/a:b", {"upstream": "http://127.0.0.1"}),
        (422, "PUT", "/api/tenants/t", {"hours": [{"days": ["MON"], "from": "8am", "to": "18:00"}]}),
        (422, "PUT", "/api/secrets/s", {"value": "two\nlines"}),
        (422, "PUT", "/api/secrets/s?tenant=nobody", {"value": "v"}),
        (422, "PUT", "/api/settings/schedules", {"retentionDays": 0}),
        (422, "POST", "/api/tokens", {"name": "n", "perimeter": "viewer", "routes": []}),
        (422, "POST", "/api/tokens", {"name": "n", "perimeter": "schedules", "tenantId": ""}),
        (409, "DELETE", "/api/routes/svc", None),
        (409, "DELETE", "/api/tenants/acme", None),
        (404, "DELETE", "/api/secrets/s", None),
    ],
)
def test_bad_configuration_changes_nothing(node, status, method, url, body):
    node.client.put_role(Role(name="a", implies=["b"]))
    node.client.put_tenant(Tenant(id="acme"))
    node.create(cron="@yearly", tenantId="acme")
    before = node.sql("SELECT * FROM config ORDER BY kind, name")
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
