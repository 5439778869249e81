"""What goes over the wire, and what is recorded of the answer."""

import asyncio
import re
import sys

import jwt
import pytest
from msgspec import Raw

from meerkatctl.client import Hours, Invalid, Report, Role, Route, Tenant
from meerkatctl.system.caller import Caller, CallFailed, Request
from tests.support.certificates import Authority
from tests.support.node import ok
from tests.support.service import Service
from tests.support.waiting import free_port

SECRET = "s3cr3t-7f1c9a"


def test_a_call_carries_its_payload_and_its_identity(node, service):
    body = Raw(b'{"b": 1.10, "a": "\\u0000"}')
    job = node.create(method="put", path="/a b/é?q=%26", body=body, role="closer", headers={"X-Note": "café"})
    [row], [call] = node.rows(job, 1), service.calls
    assert (call.method, call.path, call.body) == ("PUT", "/a%20b/%C3%A9?q=%26", b'{"b":1.10,"a":"\\u0000"}')
    expected = {
        "Content-Type": "application/json",
        "X-Note": "café".encode().decode("latin-1"),
        "X-Remote-User": "meerkat",
        "X-Roles": "closer",
        "Meerkat-Job": job,
        "Meerkat-Job-Attempt": "1",
        "Meerkat-Job-Due": "2030-01-07T12:00:00Z",
    }
    assert {name: call.headers[name] for name in expected} == expected
    assert re.fullmatch(r"[\w-]{16}", call.run) and call.headers["User-Agent"].startswith("meerkatctl/")
    assert (row.state, row.status, row.detail, row.run_id, row.node) == ("done", 200, "200 OK", call.run, "a")


def test_the_content_type(node, service):
    cases = [({}, None), ({"body": "x", "headers": {"content-type": "a/b"}}, ["a/b"])]
    cases += [({"body": 1, "headers": {"content-type": "a/b"}, "contentType": "c/d"}, ["c/d"])]
    for number, (fields, sent) in enumerate(cases, 1):
        node.create(**fields)
        assert service.call(number).headers.get_all("Content-Type") == sent


def endless(status):
    def answer(handler):
        handler.wfile.write(b"HTTP/1.1 %d X\r\n\r\n" % status)
        while True:
            handler.wfile.write(b"more " * 1000)

    return answer


def test_odd_answers_still_close_their_run(node, service):
    def stalls(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
        service.released.wait(60)

    cases = [
        ((500, {}, b"\xff\x00bad\x1b"), "PT30S", 500, "500 Internal Server Error: �bad"),
        ((307, {"Location": service.url}, b""), "PT30S", 307, "307 Temporary Redirect"),
        ((503, {"Content-Type": "caf\xe9", "Retry-After": "\xe9"}, b"x"), "PT30S", 503, "503 Service Unavailable: x"),
        (endless(200), "PT0.2S", None, "no answer within the 0.2s"),
        (endless(400), "PT30S", 400, "400 Bad Request: more more"),
        (None, "PT30S", 502, "502 Bad Gateway"),
        (
            lambda handler: handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n") and None,
            "PT30S",
            502,
            "502",
        ),
        (service.hold(), "PT0.2S", None, "no answer within the 0.2s that the schedule"),
        (stalls, "PT0.2S", None, "no answer within the 0.2s"),
    ]
    for number, (answer, timeout, status, detail) in enumerate(cases, 1):
        service.answers(answer)
        [row] = node.rows(node.create(timeout=timeout), 1)
        assert (row.status, row.detail[: len(detail)]) == (status, detail)
        assert service.call(number) is service.calls[-1]


def test_the_door_answers_for_a_service_that_is_down_slow_or_gone(node, service):
    service.answers(service.hold())
    node.client.put_route(Route(id="down", upstream=f"http://127.0.0.1:{free_port()}"))
    node.client.put_route(Route(id="slow", upstream=service.url, timeout="PT0.1S"))
    jobs = [node.create(routeId=route, at=node.moment(1000)) for route in ("down", "slow", "svc")]
    node.client.delete_route("svc", force=True)
    node.leap(1000)
    rows = [node.rows(job, 1)[0] for job in jobs]
    assert [row.status for row in rows] == [502, 504, 404]
    assert "refused" in rows[0].detail and "'svc'" in rows[2].detail
    assert {node.client.get(job).next_cause for job in jobs} == {"retry"}


def test_a_route_and_its_roles_are_read_when_the_call_is_made(node, service):
    job = node.create(role="admin", at=node.moment(1000), path="/api/x", headers={"x_mode": "own"})
    route = Route(id="svc", upstream=f"{service.url}/v2", roles=["fetch"], strip_prefix="/api", host="orders.test")
    route.set_headers = {"X-Mode": "route"}
    node.client.put_route(route)
    assert "wants the role fetch" in node.client.why(job).warnings[0]
    node.leap(1000)
    assert (node.rows(job, 1)[0].status, service.calls) == (403, [])
    node.client.put_role(Role(name="admin", implies=["fetch"]))
    node.leap(30_000)
    call = service.call()
    seen = [call.path, *map(call.headers.get, ("Host", "X-Roles", "X-Mode", "x_mode"))]
    assert seen == ["/v2/x", "orders.test", "admin,fetch", "route", None]


def test_a_closed_organisation_is_turned_away(node, service):
    node.client.put_tenant(Tenant(id="acme", hours=[Hours(days=["MON"], opens="12:01", closes="18:00")]))
    job = node.create(tenantId="acme")
    assert "acme is closed" in node.rows(job, 1)[0].detail
    node.leap(60_000)
    assert service.call().headers["X-Tenant"] == "acme"


def test_identity_modes(node, service):
    node.client.put_tenant(Tenant(id="acme"))
    for number, mode in enumerate(("remote-user", "none", "jwt"), 1):
        node.client.put_route(Route(id="svc", upstream=service.url, identity=mode))
        node.create(role="fetch", tenantId="acme")
        service.call(number)
    names = ("REMOTE_USER", "Remote-User", "X-Roles", "X-Tenant", "X-Remote-User")
    assert [[*filter(None, map(call.headers.get, names))] for call in service.calls] == [
        ["meerkat"] * 2 + ["fetch", "acme"],
        [],
        [],
    ]
    token, now = service.calls[2].headers["Authorization"].removeprefix("Bearer "), node.clock.now() // 1000
    node.restart()
    keys = jwt.PyJWKSet.from_dict(ok(node.http(None).get("/.well-known/jwks.json")))
    key = keys[jwt.get_unverified_header(token)["kid"]]
    claims = jwt.decode(token, key, ["ES256"], {"verify_iat": False, "verify_exp": False}, audience="svc")
    who = {"iss": "meerkat", "sub": "meerkat", "aud": "svc", "roles": ["fetch"], "tenant": "acme"}
    assert claims == who | {"jti": service.calls[2].run, "iat": now - 60, "exp": now + 300}


def test_a_secret_is_resolved_by_organisation_and_route(node, service):
    client = node.client
    for tenant in ("acme", "other"):
        client.put_tenant(Tenant(id=tenant))
        client.put_secret("key", f"of-{tenant}", tenant=tenant)
    client.put_secret("key", "of-app")
    client.put_secret("shared", "of-all", routes=["svc"])
    client.put_secret("theirs", "of-other", tenant="other")
    client.put_secret("elsewhere", "of-billing", routes=["billing"])
    job = node.create(tenantId="acme", headers={"X-Key": "$key ${shared} $theirs $elsewhere $$key"})
    assert service.call().headers["X-Key"] == "of-acme of-all $theirs $elsewhere $key"
    assert [warning.split()[2] for warning in client.why(job).warnings] == ["theirs", "elsewhere"]


def test_a_secret_is_kept_nowhere(node, service, caplog):
    service.answers((400, {}, f"bad key {SECRET}".encode()), 202)
    node.client.put_secret("key", SECRET)
    job = node.create(headers={"X-Key": "$key"})
    node.rows(job, 1)
    node.client.run(job)
    run = service.call(2).run
    node.client.put_secret("key", "rotated meanwhile")
    node.client.report(job, Report(run=run, state="failed", detail=f"refused {SECRET}"))
    assert [row.detail for row in node.rows(job, 2)] == ["400 Bad Request: bad key [secret]", "refused [secret]"]
    tables = [node.sql(f"SELECT * FROM {table}") for table in ("config", "history", "standing", "audit", "schedule")]
    files = [file.read_bytes() for file in node.settings.data_dir.glob("*")]
    assert SECRET not in repr([tables, files, caplog.text, node.root.get("/api/secrets").text])


def test_https_is_verified_against_the_routes_authority(node, tmp_path):
    authority, stranger = Authority(tmp_path), Authority(tmp_path, "stranger")
    with Service(authority.server_context()) as service:
        statuses = []
        for ca in (None, stranger.ca.read_text(), authority.ca.read_text()):
            node.client.put_route(Route(id="svc", upstream=service.url, ca=ca))
            statuses.append(node.rows(node.create(), 1)[0].status)
        assert (statuses, len(service.calls)) == ([502, 502, 200], 1)
    for bad in ("not a certificate", authority.key.read_text()):
        with pytest.raises(Invalid, match="ca:"):
            node.client.put_route(Route(id="svc", upstream=service.url, ca=bad))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps its authorities in files")
def test_only_https_needs_the_systems_certificates(service, tmp_path, monkeypatch):
    async def call(url):
        caller = Caller()
        try:
            return await caller.call(Request("POST", url, {}, b"", 30_000))
        finally:
            await caller.close()

    (tmp_path / "none.pem").touch()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert asyncio.run(call(service.url)).status == 200
    with pytest.raises(CallFailed, match="No CA certificates"):
        asyncio.run(call(service.url.replace("http:", "https:")))
