"""No secret shows, and no token sends another's."""

import pytest

from meerkatctl.client import Alert, Conflict, EndpointRule, Invalid, Report, Tenant
from tests.support.manifests import HEAD
from tests.support.node import ok
from tests.support.waiting import until

YEARLY = {"cron": "@yearly"}
WRITTEN = {"headers": {"X-Api-Key": "header-leak", "X-Action": "close"}, "path": "/a?token=query-leak&page=2"}
OF_THE_ROUTE = {"set_headers": {"Authorization": "Bearer route-leak"}, "set_query": {"key": "parameter-leak"}}


@pytest.mark.parametrize("reference", ["$stripe", "${stripe}", "$of-other", "$unknown"])
def test_a_bounded_token_refers_only_to_its_own_secrets_on_every_write(node, reference):
    node.client.put_secret("stripe", "another-teams")
    node.client.put_secret("of-other", "another-routes", routes=["other"])
    node.client.put_secret("own", "this-teams", routes=["svc"])
    bounded, good = node.http(node.mint(routes=["svc"]).token), node.payload(headers={"A": "${own} $$5"}, **YEARLY)
    bad = node.payload(headers={"X-Note": f"costs {reference}"}, **YEARLY)
    job, deleted = (node.client.create(bad).id for _ in range(2))
    node.client.delete(deleted)
    ok(bounded.put(f"/api/schedules/{job}", json=good))
    for refused in (
        bounded.post("/api/schedules", json=bad),
        bounded.put("/api/schedules?meta.a=b", json=bad),
        bounded.put(f"/api/schedules/{job}", json=bad),
        bounded.post(f"/api/schedules/{job}/revert", json={"version": 1}),
        bounded.post("/api/schedules/apply", json={"scope": {"a": "b"}, "schedules": [bad]}),
        bounded.post(f"/api/trash/{deleted}/restore"),
        bounded.post("/api/trash/restore?all=true"),
    ):
        assert "--route svc, or write $$" in ok(refused, 403)["error"]


def test_a_token_of_an_organisation_refers_to_that_ones_secrets_alone(node):
    node.client.put_tenant(Tenant(id="acme"))
    node.client.put_secret("platform", "everyones")
    node.client.put_secret("key", "acmes", tenant="acme")
    bounded = node.http(node.mint(tenant_id="acme").token)
    for name, status in (("key", 201), ("platform", 403)):
        ok(bounded.post("/api/schedules", json=node.payload(tenantId="acme", headers={"A": f"${name}"})), status)


@pytest.mark.parametrize("perimeter", ["viewer", "operator"])
def test_those_who_only_read_or_act_see_no_written_credential(node, service, perimeter):
    node.change_route(identity="none", keep_answers=True, **OF_THE_ROUTE)
    node.client.put_alert(Alert(name="a", route_id="svc", path="/hook?token=alert-leak", on=["cluster"]))
    service.answers(lambda call: (500, {}, f"{call.path} {call.headers}".encode()), 202)
    node.rows(job := node.create(**WRITTEN), 1)
    accepted = node.create(**WRITTEN)
    run = until(lambda: (view := node.client.get(accepted)).run_state == "accepted" and view.run_id)
    node.client.report(accepted, Report(run=run, state="failed", detail="bad key header-leak or route-leak"))
    node.client.replace(job, node.payload(headers={"X-Api-Key": "second-leak"}, path=WRITTEN["path"], cron="* * * * *"))
    node.client.delete(node.create(**WRITTEN, **YEARLY))
    node.change_route(paths=["/elsewhere"])

    reader, one = node.http(node.mint(perimeter).token, console=True), f"schedules/{job}"
    paths = [
        "schedules",
        one,
        f"{one}/versions",
        f"{one}/why",
        "runs",
        "trash",
        "routes",
        "routes/svc",
        "alerts",
        "alerts/a",
    ]
    seen = [ok(reader.get(f"/api/{path}")) for path in (*paths, f"forecast/schedules?at={node.moment(60_000)}")]
    if perimeter == "operator":
        acts = f"{one}/pause", "schedules/resume?all=true", f"{one}/run", "trash/restore?all=true"
        seen += [reader.post(f"/api/{path}").raise_for_status().text for path in acts]
        seen += [ok(reader.put("/api/routes/svc/hold")), ok(reader.delete("/api/schedules?route=svc"))]
    assert "-leak" not in str([seen, ok(node.root.get("/api/audit")), node.sql("SELECT * FROM audit")])
    assert (seen[1]["headers"], seen[1]["path"]) == ({"X-Api-Key": "[hidden]"}, "/a?token=[hidden]&page=2")


def test_a_writer_reads_them_and_cannot_write_the_mark_back(node):
    node.change_route(identity="none", **OF_THE_ROUTE)
    job = node.create(**WRITTEN, **YEARLY)
    assert ok(node.api.get(f"/api/schedules/{job}")).items() >= WRITTEN.items()
    assert node.client.route("svc").set_query == OF_THE_ROUTE["set_query"]
    viewer = node.http(node.mint("viewer").token, console=True)
    refusal = ok(node.api.put(f"/api/schedules/{job}", json=ok(viewer.get(f"/api/schedules/{job}"))), 422)
    assert {each["field"] for each in refusal["problems"]} == {"headers", "path"}
    refusal = ok(node.root.put("/api/routes/svc", json=ok(viewer.get("/api/routes/svc"))), 422)
    assert {each["field"] for each in refusal["problems"]} == {"setHeaders", "setQuery"}


def test_plans_and_tables_hide_them_from_everyone(sh, service):
    def manifest(value):
        route = f'[[route]]\nid = "svc"\nupstream = "{service.url}"\nsetQuery = {{key = "{value}"}}\n'
        entry = f'name = "job"\ncron = "@yearly"\npath = "/a?sig={value}"\nheaders = {{X-Token = "{value}"}}'
        return f"{HEAD}{route}[[schedule]]\n{entry}"

    printed = [sh("apply -f -", stdin=manifest("first-leak"))]
    printed += [
        sh(f"diff -f - -o {form}", code=3, stdin=manifest("second-leak")) for form in ("text", "json", "markdown")
    ]
    assert printed[1].out.count("(a hidden value changes)") == 3
    sh("apply -f -", stdin=manifest("second-leak"))
    printed += map(sh, ["schedule show job", "schedule history job", "route show svc", "audit", "audit -o json"])
    assert "-leak" not in str(printed)
    for line in ("schedule show job -o json", "export --meta svc=stations", "route show svc -o json"):
        assert "second-leak" in sh(line).out


def test_a_secret_that_is_used_is_deleted_only_by_force(node):
    node.client.put_tenant(Tenant(id="acme"))
    for tenant in (None, "acme"):
        node.client.put_secret("key", f"of {tenant}", tenant=tenant)
    job = node.create(name="sync", tenantId="acme", headers={"X-Key": "${key}", "X-Other": "$keys"}, **YEARLY)
    assert "${key} takes the secret that belongs to the organisation acme" in node.why(job)
    with pytest.raises(Conflict, match=f"used by 'sync' .{job}.; .*force"):
        node.client.delete_secret("key", tenant="acme")
    node.client.delete_secret("key", tenant="acme", force=True)
    assert "${key} takes the secret that belongs to no organisation" in node.why(job)

    node.client.delete(job)
    node.change_route(set_query={"k": "$key"})
    with pytest.raises(Conflict, match="used by route svc"):
        node.client.delete_secret("key")
    node.change_route(set_query={})
    node.client.delete_secret("key")


def test_a_new_value_keeps_the_secrets_routes(node):
    node.client.put_secret("key", "old", routes=["svc"])
    assert node.client.put_secret("key", "new").routes == ["svc"]
    assert node.client.put_secret("key", "new", routes=[]).routes == []


@pytest.mark.parametrize("path", ["/Admin/wipe", "/%41DMIN/wipe", "/adm\u0131n;x/wipe"])
def test_an_endpoint_rule_holds_in_any_letter_case(node, service, path):
    node.change_route(endpoints=[EndpointRule(path="/admin/**", roles=["admin"]), EndpointRule(path="/**")])
    assert node.rows(node.create(path=path), 1)[0].status == 403 and not service.calls
    assert node.rows(node.create(path=path, role="admin"), 1)[0].status == 200


def test_a_short_signing_secret_is_refused_whichever_comes_first(node):
    node.client.put_secret("short", "whsec_" + "a" * 31)
    with pytest.raises(Invalid, match="under 24 bytes"):
        node.change_route(signing_secrets=["short"])
    node.change_route(signing_secrets=["later"])
    with pytest.raises(Invalid, match="under 24 bytes"):
        node.client.put_secret("later", "ab")
    node.client.put_secret("later", "a" * 32)


def test_an_organisations_secret_stays_for_its_schedules_in_the_trash(node):
    node.client.put_tenant(Tenant(id="acme"))
    for tenant in (None, "acme"):
        node.client.put_secret("key", f"of {tenant}", tenant=tenant)
    node.client.delete(node.create(tenantId="acme", headers={"X-Key": "$key"}, **YEARLY))
    with pytest.raises(Conflict, match="in the trash"):
        node.client.delete_secret("key", tenant="acme")


def test_a_secret_is_taken_from_a_route_that_uses_it_only_by_force_and_then_nothing_goes_out(node, service):
    node.client.put_secret("key", "value", routes=["svc"])
    job = node.create(name="charge", headers={"X-Key": "${key}"}, **YEARLY)
    with pytest.raises(Conflict, match="used by 'charge'"):
        node.client.put_secret("key", "value", routes=["other"])
    node.client.put_secret("key", "value", routes=["other", "svc"])
    node.client.put_secret("key", "value", routes=["other"], force=True)
    node.client.run(job)
    assert "403 Forbidden: the secret key is not released" in node.rows(job, 1)[0].detail and not service.calls


def test_no_warning_or_refusal_quotes_part_of_a_password(node):
    draft = node.payload(headers={"X-Password": "7$leak", "X-Note": "$typo"}, **YEARLY)
    request = {"scope": {"a": "b"}, "schedules": [draft], "dryRun": True}
    said = [
        node.http(node.mint(**bounds).token).post("/api/schedules/apply", json=request).text
        for bounds in ({}, {"routes": ["svc"]})
    ]
    said.append(node.why(node.client.create(draft).id))
    assert "leak" not in str(said) and "$typo goes out as written" in said[0] and "X-Password" in said[1]
