import jwt
import pytest

from meerkatctl.client import Hours, Role, Route, Tenant
from tests.support.node import ok


def test_a_service_that_is_down_is_a_502_and_is_retried(node, closed_url):
    node.client.put_route(Route(id="down", upstream=closed_url))
    [row] = node.rows(job := node.create(routeId="down"), 1)
    assert (row.status, node.client.get(job).next_cause) == (502, "retry") and "refused" in row.detail


def test_a_service_slower_than_its_route_allows_is_a_504_and_is_retried(node, service):
    service.answers(service.hold())
    node.client.put_route(Route(id="slow", upstream=service.url, timeout="PT0.1S"))
    [row] = node.rows(job := node.create(routeId="slow"), 1)
    assert (row.status, node.client.get(job).next_cause) == (504, "retry")


def test_a_route_that_is_gone_is_a_404_and_is_retried(node):
    job = node.create(at=node.moment(1000))
    node.client.delete_route("svc", force=True)
    node.leap(1000)
    [row] = node.rows(job, 1)
    assert (row.status, node.client.get(job).next_cause) == (404, "retry") and "'svc'" in row.detail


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


def call_as(node, service, mode):
    node.client.put_tenant(Tenant(id="acme"))
    node.client.put_route(Route(id="svc", upstream=service.url, identity=mode))
    node.create(role="fetch", tenantId="acme")
    return service.call()


@pytest.mark.parametrize(
    ("mode", "sent"), [("remote-user", ["meerkat", "meerkat", "fetch", "acme"]), ("none", []), ("jwt", [])]
)
def test_the_routes_identity_mode_decides_which_headers_name_the_caller(node, service, mode, sent):
    call = call_as(node, service, mode)
    names = ("REMOTE_USER", "Remote-User", "X-Roles", "X-Tenant", "X-Remote-User")
    assert [*filter(None, map(call.headers.get, names))] == sent


def test_a_jwt_names_the_caller_and_still_verifies_after_a_restart(node, service):
    call = call_as(node, service, "jwt")
    token, now = call.headers["Authorization"].removeprefix("Bearer "), node.clock.now() // 1000
    node.restart()
    keys = jwt.PyJWKSet.from_dict(ok(node.http(None).get("/.well-known/jwks.json")))
    key = keys[jwt.get_unverified_header(token)["kid"]]
    claims = jwt.decode(token, key, ["ES256"], {"verify_iat": False, "verify_exp": False}, audience="svc")
    who = {"iss": "meerkat", "sub": "meerkat", "aud": "svc", "roles": ["fetch"], "tenant": "acme"}
    assert claims == who | {"jti": call.run, "turn": call.turn, "iat": now - 60, "exp": now + 300}


def test_a_jwt_that_the_service_echoes_is_not_stored(node, service):
    service.answers(lambda handler: (500, {}, f"refused {handler.headers['Authorization']}".encode()))
    call = call_as(node, service, "jwt")
    [row] = node.rows(call.headers["Meerkat-Job"], 1)
    assert row.detail.endswith("refused Bearer [secret]")
