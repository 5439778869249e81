"""Teams share an installation: a bounded token sees only its own, and an admin is root within its bounds."""

import pytest

from meerkat_daemon.schedules.queries import search, tally
from meerkatctl.client import Client, Context, Filters, Route, Tenant
from meerkatctl.core.values.durations import DAY, HOUR, SECOND
from tests.integration.access.test_access import ANYONE, TABLE
from tests.support.node import ok
from tests.support.teams import OTHER, fill

NEEDED = {"/api/report": {"since": 0}, "/api/forecast/schedules": {"at": "2030-01-07T12:10:00Z"}}
ALL_BOUNDS = {"routes": ["pay-*"], "tenant_id": "pay-org", "roles": ["pay-role"]}


@pytest.fixture
def admin(node, service):
    minted = node.mint("admin", routes=["pay-*"], upstreams=[service.url, "http://*.pay.test:*"], roles=["biller"])
    return node.http(minted.token, console=True)


@pytest.mark.parametrize("their_route", [f"{OTHER}-api", "pay-api"])
def test_no_endpoint_tells_a_bounded_token_a_name_of_another_team(node, service, their_route):
    own, theirs = fill(node, service, "pay", "pay-api"), fill(node, service, OTHER, their_route)
    their_incident = next(each.id for each in node.client.incidents() if each.alert == f"{OTHER}-alert")
    their_batch, their_row = node.client.batches()[0].id, node.client.runs(theirs)[0].id
    ids = {"schedules": (own, theirs), "runs": [their_row], "incidents": [their_incident], "replays": [their_batch]}
    ids |= {"routes": ("pay-api", f"{OTHER}-held", "x"), "alerts": ("pay-alert", f"{OTHER}-alert", "x")}
    hidden, seen = {theirs, their_row, their_incident, their_batch, f"{OTHER}-held", f"{OTHER}-alert"}, ""
    for perimeter in ("schedules", "viewer", "admin"):
        token = node.mint(perimeter, **ALL_BOUNDS, upstreams=[service.url] if perimeter == "admin" else None).token
        http = node.http(token, console=perimeter != "schedules")
        for request, allowed in TABLE.items():
            method, path = request.split()
            if method != "GET" or allowed == ANYONE or perimeter not in allowed or path == "/api/events":
                continue
            for each in ids[path.split("/")[2]] if "{" in path else [None]:
                response = http.get(path.format(id=each, name=each), params=NEEDED.get(path))
                assert response.status_code == (404 if each in {*hidden, "x"} else 200), (request, each, response.text)
                text = response.text.replace(each or "", "")
                assert OTHER not in text and theirs not in text, (perimeter, request, text)
                seen += text
        for wrong in ({"route": f"{OTHER[:-1]}-held"}, {"tenant": f"{OTHER[:-1]}-org"}):
            assert OTHER not in http.get("/api/schedules", params=wrong | {"strict": "true"}).text
    names = ["job", "gone", "waits", "held", "note", "alert", "key", "token", "org", "role"]
    assert [name for name in names if f"pay-{name}" not in seen] == []


def test_the_stream_of_a_bounded_viewer_names_only_its_own(node, service):
    node.client.put_route(Route(id="pay-api", upstream=service.url))
    context = Context(console_url=node.console_url, console_token=node.mint("viewer", routes=["pay-*"]).token)
    with Client(context) as client, client.events() as events:
        node.create(cron="@yearly")
        own = node.create(routeId="pay-api", cron="@yearly")
        assert next(event for event in events if event.kind == "change").changed == [own]


def test_its_counts_follow_moves_deletions_and_the_folding_of_the_tally(node, service):
    node.client.put_route(Route(id="pay-api", upstream=service.url))
    node.client.put_tenant(Tenant(id="acme"))
    tokens = [node.mint(**bounds).token for bounds in ({"routes": ["pay-*"]}, {"tenant_id": "acme"}, {"roles": []}, {})]

    def counts():
        return [ok(node.http(token).get("/api/status"))["counts"]["waiting"] for token in tokens]

    moved, deleted = node.load(2, cron="@yearly", routeId="pay-api", role="biller")
    node.load(3, cron="@yearly", tenantId="acme")
    assert counts() == [2, 3, 3, 5]
    node.sql(
        "INSERT INTO tally (tenant_id, destination, roles, state, change) VALUES "
        + ", ".join(["('', 'a', '', 'b', 0)"] * 101)
    )
    node.wait_for(node.daemon.store.write(tally.fold))
    node.client.replace(moved, node.payload(cron="@yearly", tenantId="acme"))
    assert counts() == [1, 4, 4, 5]
    node.client.delete(deleted)
    assert counts() == [0, 4, 4, 4]


@pytest.mark.parametrize("reverse", [False, True])
def test_a_large_teams_list_is_merged_from_its_routes_in_order(node, service, monkeypatch, reverse):
    monkeypatch.setattr(search, "_QUICKLY_SORTED", 0)
    for route in ("pay-a", "pay-b", "svc"):
        node.client.put_route(Route(id=route, upstream=service.url))
        node.load(3, routeId=route, cron="@yearly")
        node.create(routeId=route, cron="@yearly", role="other")
    http = node.http(node.mint(routes=["pay-*"], roles=[]).token)
    response = http.get("/api/schedules", params={"limit": 4, "reverse": str(reverse)})
    found = response.json() + http.get(response.links["next"]["url"]).json()
    wanted = [view.id for view in node.client.schedules(Filters(route="pay-*"), reverse=reverse) if not view.roles]
    assert [view["id"] for view in found] == wanted and len(wanted) == 6


def test_only_a_token_that_reaches_all_of_a_route_may_hold_or_mute_it(node):
    node.client.put_tenant(Tenant(id="acme"))
    node.create(cron="@yearly", tenantId="acme")
    operator, mute = node.http(node.mint("operator", tenant_id="acme").token, True), {"until": node.moment(HOUR)}

    def statuses():
        holds = (operator.request(method, "/api/routes/svc/hold") for method in ("PUT", "DELETE"))
        return [each.status_code for each in (*holds, operator.put("/api/mutes", json=mute | {"route": "svc"}))]

    assert statuses() == [200, 204, 200] and operator.put("/api/mutes", json=mute).status_code == 403
    node.create(cron="@yearly")
    assert statuses() == [403, 403, 403] and ok(operator.delete("/api/mutes")) == []


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"upstream": "http://ledger.other.test"}, "upstream"),
        ({"host": "ledger.other.test"}, "host"),
        ({"proxy": "http://proxy.other.test:3128"}, "proxy"),
        (
            {"auth": {"oauth2": {"tokenUrl": "https://login.other.test", "clientId": "a", "clientSecret": "${own}"}}},
            "auth.oauth2.tokenUrl",
        ),
        ({"setHeaders": {"X-Key": "${shared}"}}, None),
        ({"setQuery": {"key": "$later"}}, None),
        ({"signingSecrets": ["theirs"]}, None),
        ({"auth": {"bearer": "${both}"}}, None),
    ],
)
def test_an_admins_route_leads_only_to_its_upstreams_and_uses_only_its_secrets(start_node, fields, field):
    node = start_node()
    admin = node.http(node.mint("admin", routes=["pay-*"], upstreams=["http://*.pay.test:*"]).token, True)
    for name, routes in {"shared": [], "theirs": ["svc"], "both": ["svc", "pay-api"], "own": ["pay-api"]}.items():
        node.client.put_secret(name, "v" * 32, routes=routes)
    allowed = {"upstream": "http://ledger.pay.test:81", "setHeaders": {"X-Key": "${own}"}}
    ok(admin.put("/api/routes/pay-api", json=allowed))
    assert ok(admin.put("/api/routes/pay-api", json=allowed | fields), 403).get("field") == field
    assert [admin.request(method, "/api/routes/svc", json=allowed).status_code for method in ("PUT", "DELETE")] == [
        403,
        404,
    ]


def test_an_admin_keeps_only_secrets_that_list_only_its_routes(node, admin, service):
    node.client.put_tenant(Tenant(id="acme"))
    node.client.put_secret("theirs", "v", routes=["svc"])
    node.change_route(set_headers={"X-Key": "$awaited"})

    def put(name, routes=("pay-api",), **params):
        return admin.put(f"/api/secrets/{name}", json={"value": "v", "routes": routes}, params=params).status_code

    assert [put("own"), put("own", None), put("own", []), put("wide", ["pay-api", "svc"])] == [200, 200, 403, 403]
    assert [put("theirs"), put("theirs", tenant="acme"), put("awaited")] == [409] * 3
    assert [each["name"] for each in ok(admin.get("/api/secrets"))] == ["own"]
    assert [admin.delete(f"/api/secrets/{name}").status_code for name in ("theirs", "own")] == [404, 204]


def test_an_admins_alerts_match_and_are_sent_through_only_its_routes(node, admin, service):
    ok(admin.put("/api/routes/pay-pager", json={"upstream": service.url}))
    ok(node.root.put("/api/alerts/roots", json={"routeId": "svc"}))
    own = {"routeId": "pay-pager", "match": {"route": "pay-*"}}
    node.create(routeId="pay-pager", role="biller", cron="@yearly")
    assert (
        ok(admin.put("/api/alerts/own", json=own))["matches"] == 1
        and ok(admin.post("/api/alerts/own/test"))["delivered"]
    )
    for wrong in (
        {"match": None},
        {"match": {"route": "p*"}},
        {"routeId": "svc"},
        {"roles": ["boss"]},
        {"routeId": None, "urlSecret": "a"},
    ):
        ok(admin.put("/api/alerts/own", json=own | wrong), 403)
    ok(admin.put("/api/alerts/roots", json=own), 409)
    assert [admin.delete(f"/api/alerts/{name}").status_code for name in ("roots", "own")] == [404, 204]


def test_an_admin_mints_within_its_bounds_and_its_tokens_go_with_it(node):
    bounds = {"routes": ["pay-*"], "upstreams": ["http://*.pay.test:*"], "roles": ["biller"]}
    minted = node.mint("admin", **bounds, expires_at=node.moment(DAY))
    admin = node.http(minted.token, console=True)
    inside = bounds | {"name": "inner", "perimeter": "admin", "routes": ["pay-eu-*"], "expiresAt": node.moment(HOUR)}
    for field, value in {
        "routes": ["pa*"],
        "roles": None,
        "upstreams": ["http://*.*.test"],
        "expiresAt": node.moment(2 * DAY),
    }.items():
        assert ok(admin.post("/api/tokens", json=inside | {field: value}), 403)["field"] == field
    ok(admin.post("/api/tokens", json={"name": "boss", "perimeter": "root"}), 403)
    inner = node.http(ok(admin.post("/api/tokens", json=inside), 201)["token"], console=True)
    ci = ok(inner.post("/api/tokens", json=inside | {"name": "ci", "perimeter": "schedules", "upstreams": None}), 201)
    assert sorted(each["name"] for each in ok(inner.get("/api/tokens"))) == ["ci", "inner"]
    ok(inner.delete(f"/api/tokens/{minted.id}"), 404)
    node.client.revoke_token(minted.id)
    assert (inner.get("/api/status").status_code, node.http(ci["token"]).get("/api/status").status_code) == (401, 401)


def test_an_admin_reads_the_audit_trail_of_what_it_reaches_page_by_page(node, admin, service):
    ok(admin.put("/api/routes/pay-api", json={"upstream": service.url}))
    own = node.create(routeId="pay-api", cron="@yearly")
    node.client.delete(node.create(cron="@yearly"))
    node.client.delete(own)
    first = admin.get("/api/audit", params={"limit": 2})
    entries = first.json() + admin.get(first.links["next"]["url"]).json()
    assert [each["action"] for each in entries] == ["schedule.delete", "schedule.create", "route.put", "token.create"]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"perimeter": "admin", "upstreams": ["http://a"]}, "routes"),
        ({"perimeter": "admin", "routes": ["a"]}, "upstreams"),
        ({"perimeter": "admin", "routes": ["a"], "upstreams": ["a.svc"]}, "upstreams"),
        ({"perimeter": "operator", "upstreams": ["http://a"]}, "upstreams"),
        ({"perimeter": "root", "routes": ["a"]}, "routes"),
        ({"perimeter": "viewer", "routes": []}, "routes"),
        ({"perimeter": "viewer", "routes": ["*-api"]}, "routes"),
    ],
)
def test_bounds_that_cannot_be_met_are_refused_with_their_field(start_node, fields, field):
    assert ok(start_node().root.post("/api/tokens", json={"name": "a"} | fields), 422)["field"] == field


def test_an_admin_cannot_change_the_route_that_carries_roots_alert(node, admin, service):
    ok(admin.put("/api/routes/pay-pager", json={"upstream": service.url}))
    ok(node.root.put("/api/alerts/roots", json={"routeId": "pay-pager"}))
    ok(admin.put("/api/routes/pay-pager", json={"upstream": "http://own.pay.test"}), 403)
    ok(admin.delete("/api/routes/pay-pager", params={"force": "true"}), 403)


def test_an_admin_comes_by_no_secret_of_roots_in_a_roundabout_way(node, admin, service):
    ok(admin.put("/api/secrets/key", json={"value": "v", "routes": ["pay-api"]}))
    ok(admin.put("/api/routes/pay-api", json={"upstream": service.url, "setHeaders": {"X-Key": "$key"}}))
    ok(admin.delete("/api/secrets/key", params={"force": "true"}), 409)
    node.client.put_secret("shared", "v", routes=["pay-api", "svc"])
    bounds = {"name": "ci", "perimeter": "schedules", "routes": ["pay-*"], "roles": []}
    ci = node.http(ok(admin.post("/api/tokens", json=bounds), 201)["token"])
    drafts = [
        node.payload(routeId="pay-api", cron="@yearly", headers={"X-A": f"${name}"}) for name in ("key", "shared")
    ]
    assert [ci.post("/api/schedules", json=draft).status_code for draft in drafts] == [201, 403]
    guess = {"routes": {"svc": {"upstream": service.url}}}
    assert len(ok(ci.post("/api/configuration/compare", json=guess))) == 1


def test_bounds_by_role_hold_for_alerts_too(node, admin, service):
    ok(admin.put("/api/routes/pay-api", json={"upstream": service.url}))
    own = {"routeId": "pay-api", "match": {"route": "pay-*"}}
    assert ok(admin.put("/api/alerts/own", json=own))["onlyRoles"] == ["biller"]
    assert ok(admin.post("/api/configuration/compare", json={"alerts": {"own": own}})) == []
    ok(node.root.put("/api/alerts/roots", json={"routeId": "svc"}))
    service.answers(500)
    for role in ("biller", "hr"):
        node.rows(node.create(name=role, routeId="pay-api", role=role), 1)
    node.leap(SECOND)
    assert [[it["name"] for it in each["schedules"]] for each in ok(admin.get("/api/incidents"))] == [["biller"]]
    intern = node.http(node.mint("operator", roles=["intern"]).token, console=True)
    ok(intern.put("/api/mutes", json={"alert": "roots", "until": node.moment(HOUR)}), 404)
