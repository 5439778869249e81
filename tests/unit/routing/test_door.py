from itertools import product

import pytest
from msgspec.structs import asdict, replace

from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing import door
from meerkatctl.core.routing.secrets import SealedSecret
from tests.support.clock import START
from tests.support.configuration import ROLES, route_of, tenant_of
from tests.support.life import spec_of

GUARDED = {"roles": ["fetch"], "endpoints": [{"method": "*", "path": "/admin/**", "roles": ["purge"]}]}


def refusal(route, **fields):
    configuration = Configuration(routes={"svc": route_of(**route)}, roles=ROLES, tenants={"acme": tenant_of()})
    spec = spec_of(every="PT1H", **fields)
    return door.refusal(spec, door.carried_by(spec, configuration), configuration, START)


@pytest.mark.parametrize(
    ("route", "schedule", "status"),
    [
        ({}, {}, None),
        ({"paths": ["/a/*"], "methods": ["post"]}, {"path": "/a/b"}, None),
        ({"paths": ["/a/*"]}, {"path": "/a/b/c"}, 404),
        ({"paths": ["/a/*"]}, {"path": "/a/"}, 404),
        ({"methods": ["PUT"], "roles": ["fetch"]}, {}, 404),
        ({"tenants": ["acme"]}, {"tenantId": "acme"}, None),
        ({"tenants": ["acme"]}, {}, 403),
        ({}, {"tenantId": "deleted"}, 403),
        (GUARDED, {"role": "owner", "path": "/admin"}, None),
        (GUARDED, {"role": "fetch", "path": "/administrator"}, None),
        (GUARDED, {"role": "purge", "path": "/admin"}, 403),
        ({"endpoints": [{"path": "/a/open"}, {"path": "/a/*", "roles": ["x"]}]}, {"path": "/a/open"}, None),
        ({"endpoints": [{"method": "delete", "path": "/**", "roles": ["x"]}]}, {"method": "DELETE"}, 403),
        ({"endpoints": [{"method": "delete", "path": "/**", "roles": ["x"]}]}, {}, None),
        ({"stripPrefix": "/api"}, {"path": "/apiary"}, 404),
        ({"stripPrefix": "/api", "roles": ["x"]}, {"path": "/apiary"}, 403),
    ],
)
def test_the_first_rule_that_a_call_breaks_gives_its_status(route, schedule, status):
    outcome = refusal(route, **schedule)
    assert (outcome and outcome.status) == status


def test_a_refusal_names_the_roles_held_and_wanted():
    detail = refusal(GUARDED, role="fetch", path="/admin/x").detail
    assert detail == "403 Forbidden: /admin/** on route svc wants the role purge, and the schedule holds fetch"


@pytest.mark.parametrize(
    "path",
    [
        *("/admin/purge", "/admin/purge/", "/admin/purge?x=/y", "/admin/purge/?", "/%61dmin/purge", "/admin%2Fpurge"),
        *("/admin%2fpurge%2F", "/%61%64%6D%69%6E/%70urge", "//admin/purge", "/admin//purge", "/admin/purge//"),
        *("/./admin/purge", "/admin/purge/.", "/x/../admin/purge", "/x/%2e%2e/admin/purge", "/x/.%2E/admin/purge"),
        *("/x/..;/admin/purge", "/admin\\purge", "/admin%5Cpurge", "/admin/purge#x", "/ad\tmin/purge", "admin/purge"),
        *("/admin;x/purge", "/admin/purge;x", "/;x/admin/purge"),
    ],
)
@pytest.mark.parametrize("pattern", ["/admin/**", "/admin/*", "/admin/purge", "/*/purge/"])
def test_no_spelling_of_a_path_passes_its_rule(path, pattern):
    try:
        assert refusal({"endpoints": [{"path": pattern, "roles": ["purge"]}]}, path=path).status == 403
    except Invalid as refused_as_written:
        assert refused_as_written.field == "path"


@pytest.mark.parametrize(
    ("route", "path", "sent"),
    [
        ({}, "/a b/é/a%2Fb/100%?q=a b&r=%26", "/base/a%20b/%C3%A9/a%2Fb/100%25?q=a%20b&r=%26"),
        ({"stripPrefix": "/api/"}, "/api/x/?q", "/base/x/?q"),
        ({"stripPrefix": "/api"}, "/api", "/base/"),
    ],
)
def test_the_url_is_the_upstream_and_the_encoded_path_without_its_prefix(route, path, sent):
    assert door.url(spec_of(every="PT1H", path=path), route_of(**route), {}) == f"http://127.0.0.1:1{sent}"


def test_a_call_carries_the_same_whatever_other_calls_were_worked_out_before():
    def table():
        key = SealedSecret(name="key", routes=["svc"], updated_at=0, sealed="for all")
        secrets = {"key": key, "acme/key": replace(key, tenant_id="acme", sealed="for acme")}
        return Configuration(routes={"svc": route_of(), "other": replace(route_of(), id="other")}, secrets=secrets)

    shared, headers = table(), ({"Content-Type": "${key}"}, {"Content-Type": "a/b"}, {"X-Key": "${key}"})
    for route, tenant, content_type, written in product(("svc", "other"), (None, "acme"), (None, "c/d"), headers):
        call = replace(spec_of(every="PT1H"), route_id=route, tenant_id=tenant, content_type=content_type)
        call.headers = written
        assert asdict(door.carried_by(call, shared)) == asdict(door.carried_by(call, table()))
