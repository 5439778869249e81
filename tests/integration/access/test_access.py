"""Who may ask what."""

import re

import pytest

from meerkat_daemon.runtime.catalogue import ENDPOINTS
from meerkatctl.client import ApplyRequest, Client, Conflict, Context, Filters, Identity, Role, Route, Tenant, json_body
from tests.support.node import ok

ANYONE = "anyone"
S, I, V, O, A, R = "schedules", "identity", "viewer", "operator", "admin", "root"  # noqa: E741
ALLOWED = {
    ANYONE: ["GET /healthz", "GET /readyz", "GET /openapi.json", "GET /.well-known/jwks.json"],
    (S,): [
        "POST /api/schedules",
        "PUT /api/schedules/{id}",
        "PUT /api/schedules",
        "POST /api/schedules/{id}/revert",
    ],
    (S, I): ["PATCH /api/schedules/{id}/run"],
    (I,): ["POST /api/sessions", "PUT /api/schedules/{id}/run"],
    (I, R): ["DELETE /api/sessions/{id}"],
    (S, V, O, A, R): [
        *(
            "GET /api/schedules",
            "POST /api/schedules/apply",
            "POST /api/configuration/compare",
            "GET /api/schedules/{id}",
            "GET /api/schedules/{id}/runs",
            "GET /api/schedules/{id}/why",
        ),
        *("GET /api/schedules/{id}/occurrences", "GET /api/runs", "GET /api/runs/{id}", "GET /api/events"),
        *("GET /api/replays", "GET /api/replays/{id}", "GET /api/trash", "GET /api/schedules/{id}/versions"),
        *(
            "GET /api/forecast",
            "GET /api/forecast/schedules",
            "GET /api/schedules/{id}/position",
            "GET /api/report",
            "GET /api/status",
        ),
    ],
    (S, O, A, R): [
        *("POST /api/schedules/pause", "POST /api/schedules/resume", "POST /api/schedules/{id}/pause"),
        *("POST /api/schedules/{id}/resume", "POST /api/schedules/{id}/run", "DELETE /api/schedules/{id}/run"),
        *("DELETE /api/schedules/{id}", "POST /api/schedules/recheck", "DELETE /api/schedules"),
        *("POST /api/replays", "DELETE /api/replays/{id}", "POST /api/trash/restore", "POST /api/trash/{id}/restore"),
        *("POST /api/runs/dismiss", "GET /api/runs/{id}/output"),
    ],
    (O, A, R): [
        "PUT /api/routes/{id}/hold",
        "DELETE /api/routes/{id}/hold",
        "POST /api/incidents/{id}/ack",
        "PUT /api/mutes",
        "DELETE /api/mutes",
    ],
    (V, O, A, R): [
        *("GET /api/routes", "GET /api/routes/{id}", "GET /api/roles", "GET /api/tenants"),
        *("GET /api/settings/schedules", "GET /api/identities", "GET /api/mobs", "GET /api/sessions"),
        *(
            "GET /metrics",
            "GET /api/alerts",
            "GET /api/alerts/{name}",
            "GET /api/incidents",
            "GET /api/incidents/{id}",
            "GET /api/incidents/{id}/schedules",
        ),
        *("GET /api/failures", "GET /api/traffic"),
    ],
    (A, R): [
        *("PUT /api/routes/{id}", "DELETE /api/routes/{id}", "GET /api/secrets", "PUT /api/secrets/{name}"),
        *("DELETE /api/secrets/{name}", "GET /api/tokens", "POST /api/tokens", "DELETE /api/tokens/{id}"),
        *("PUT /api/alerts/{name}", "DELETE /api/alerts/{name}", "POST /api/alerts/{name}/test", "GET /api/audit"),
        "GET /api/alerts/{name}/warnings",
    ],
    (R,): [
        *("PUT /api/roles/{name}", "DELETE /api/roles/{name}", "PUT /api/tenants/{id}", "DELETE /api/tenants/{id}"),
        *("PUT /api/identities/{name}", "DELETE /api/identities/{name}", "PUT /api/mobs/{name}"),
        *("DELETE /api/mobs/{name}", "PUT /api/settings/schedules", "POST /api/jwt/rotate"),
    ],
}
TABLE = {request: allowed for allowed, requests in ALLOWED.items() for request in requests}


def test_every_endpoint_has_a_row():
    assert set(TABLE) == {f"{endpoint.method} {endpoint.path}" for endpoint in ENDPOINTS}


def test_a_worker_at_the_console_is_not_told_to_get_another_token(node):
    token = node.client.put_identity(Identity(name="reports")).token
    assert "this token is for the internal plane" in node.http(token, console=True).post("/api/sessions").text


def test_every_endpoint_admits_only_its_tokens_on_its_plane(node):
    tokens = {perimeter: node.mint(perimeter).token for perimeter in (S, V, O, R)}
    tokens[A] = node.mint(A, routes=["pay-*"], upstreams=["http://*.pay:*"]).token
    tokens |= {f"bounded {perimeter}": node.mint(perimeter, routes=["pay-*"]).token for perimeter in (S, V, O)}
    tokens[I] = node.client.put_identity(Identity(name="reports")).token
    revoked, expired = node.mint(R), node.mint(R, expires_at=node.moment(1000))
    node.client.revoke_token(revoked.id)
    node.leap(1000)
    invalid = {"none": None, "unknown": "mk_unknown", "revoked": revoked.token, "expired": expired.token}
    for name, token in (tokens | invalid).items():
        kind = name.removeprefix("bounded ")
        for console in (False, True):
            http = node.http(token, console)
            for request, allowed in TABLE.items():
                method, path = request.split()
                # An unknown parameter is refused only after the token has passed, so nothing is carried out.
                response = http.request(method, re.sub(r"{\w+}", "x", path), params={"probe": "1"})
                if allowed == ANYONE:
                    expected = 200
                elif kind in invalid:
                    expected = 401
                elif console == (kind in (S, I)):
                    expected = 403
                else:
                    expected = 422 if kind in allowed else 403 if console or {S, I} & set(allowed) else 404
                assert response.status_code == expected, (request, kind, console)
                if allowed == (S,) and console and expected == 403:
                    assert f"internal plane, at {node.url}" in response.json()["error"]


@pytest.mark.parametrize(
    ("bounds", "inside", "outside"),
    [
        ({"roles": ["admin"]}, {"role": "fetch"}, {"roles": ["fetch", "billing"]}),
        ({"roles": []}, {}, {"role": "fetch"}),
        ({"routes": ["svc"]}, {}, {"routeId": "other"}),
        ({"tenant_id": "acme"}, {"tenantId": "acme"}, {}),
    ],
)
def test_a_bounded_token_reaches_only_what_it_could_write(node, service, bounds, inside, outside):
    node.client.put_role(Role(name="admin", implies=["fetch"]))
    node.client.put_route(Route(id="other", upstream=service.url))
    node.client.put_tenant(Tenant(id="acme"))
    token = node.mint(**bounds).token
    http = node.http(token)
    with Client(Context(url=node.url, token=token)) as client:
        with client.events() as events:
            theirs = node.create(name="theirs", metadata={"svc": "x"}, **outside)
            [row] = node.rows(theirs, 1)
            mine = client.create(node.payload(metadata={"svc": "x"}, **inside)).id
            assert next(events).changed == [mine]
        node.rows(mine, 1)
        ok(http.post("/api/schedules", json=node.payload(**outside)), 403)
        ok(http.put(f"/api/schedules/{mine}", json=node.payload(**outside)), 403)
        ok(http.post("/api/schedules/apply", json={"scope": {"a": "b"}, "schedules": [node.payload(**outside)]}), 403)
        ok(http.get(f"/api/runs/{row.id}"), 404)
        ok(http.get(f"/api/runs/{row.run_id}"), 404)
        for method, path in (
            request.split() for request in TABLE if "/schedules/{id}" in request and S in TABLE[request]
        ):
            body = {"PUT": node.payload(**inside), "PATCH": {"run": row.run_id}}.get(method)
            body = {"version": 1} if path.endswith("revert") else body
            ok(http.request(method, path.format(id=theirs), json=body), 404)
        assert [each.id for each in client.schedules()] == [each.schedule_id for each in client.runs()] == [mine]
        assert [each.id for each in client.pause_matching(Filters(), everything=True)] == [mine]
        with pytest.raises(Conflict, match=r"^(?!.*sch_).*out of this token's reach"):
            client.apply(ApplyRequest(scope={"svc": "x"}, schedules=[json_body(node.payload(name="theirs", **inside))]))
        plan = client.apply(ApplyRequest(scope={"svc": "x"}, schedules=[], prune=True, allow_empty=True, adopt=True))
    assert ([item.id for item in plan.delete], node.client.get(theirs).state) == ([mine], "finished")


def test_revocation_ends_a_stream_and_spares_the_schedules(node):
    minted = node.mint()
    with Client(Context(url=node.url, token=minted.token)) as client:
        job = client.create(node.payload(at=node.moment(1000))).id
        with client.events() as events:
            node.client.revoke_token(minted.id)
            assert list(events) == []
    node.leap(1000)
    assert node.rows(job, 1)[0].state == "done"


def test_a_token_is_neither_stored_nor_listed(node):
    minted = node.mint()
    ok(node.http(minted.token).post("/api/schedules", json=node.payload(cron="@yearly")), 201)
    node.client.revoke_token(minted.id)
    assert minted.token not in repr(node.sql("SELECT * FROM access_token")) + node.root.get("/api/tokens").text


def test_a_token_revoked_while_its_request_arrives_is_refused(node):
    minted = node.mint()

    def slow_body():
        yield b" "
        ok(node.http(minted.token).get("/api/schedules"))
        node.client.revoke_token(minted.id)
        yield bytes(json_body(node.payload()))

    ok(node.http(minted.token).post("/api/schedules", content=slow_body()), 401)
