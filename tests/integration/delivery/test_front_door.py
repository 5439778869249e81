import jwt

from meerkatctl.client import Hours, Role, Route, Tenant
from tests.support.node import ok
from tests.support.waiting import free_port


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
