import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.access.organisations import read_tenant
from meerkatctl.core.access.roles import Role, check_no_cycle
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing import admission, door, paths
from meerkatctl.core.routing.headers import expand
from meerkatctl.core.routing.routes import read_route
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.values import decoding
from meerkatctl.core.values.moments import parse
from tests.support.clock import START
from tests.support.life import spec_of

ROLES = {"owner": Role(name="owner", implies=["admin"]), "admin": Role(name="admin", implies=["fetch", "purge"])}
GUARDED = {"roles": ["fetch"], "endpoints": [{"method": "*", "path": "/admin/**", "roles": ["purge"]}]}


def route_of(**fields):
    return read_route("svc", decoding.fields_of(json_body({"upstream": "http://127.0.0.1:1/base/"} | fields)))


def tenant_of(**fields):
    return read_tenant("acme", decoding.fields_of(json_body(fields)))


def refusal(route, **fields):
    configuration = Configuration(routes={"svc": route_of(**route)}, roles=ROLES, tenants={"acme": tenant_of()})
    return door.refusal(spec_of(every="PT1H", **fields), configuration, START)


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
def test_the_order_of_the_rules(route, schedule, status):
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


@given(st.text(alphabet="/%.2eEfFa é?;", max_size=12))
def test_the_path_that_goes_out_is_the_one_that_was_judged(text):
    assert paths.segments(paths.encode(f"/{text}")) == paths.segments(f"/{text}")


@pytest.mark.parametrize(
    ("route", "path", "sent"),
    [
        ({}, "/a b/é/a%2Fb/100%?q=a b&r=%26", "/base/a%20b/%C3%A9/a%2Fb/100%25?q=a%20b&r=%26"),
        ({"stripPrefix": "/api/"}, "/api/x/?q", "/base/x/?q"),
        ({"stripPrefix": "/api"}, "/api", "/base/"),
    ],
)
def test_the_url(route, path, sent):
    assert door.url(spec_of(every="PT1H", path=path), route_of(**route)) == f"http://127.0.0.1:1{sent}"


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"upstream": url}
            for url in ("orders", "ftp://x", "http://", "http://u:p@x", "http://x?q", "http://x:99999")
        ),
        *({"paths": [pattern]} for pattern in ("a", "/a*", "/**/a", "/a?b")),
        {"endpoints": [{"path": "/a", "role": "x"}]},
        {"methods": ["GET"]},
        {"identity": "basic"},
        {"maxConcurrent": 0},
        {"timeout": "soon"},
        {"host": "a\r\nb"},
        {"setHeaders": {"X-Roles": "admin"}},
        {"setHeaders": {"Authorization": "x"}, "identity": "jwt"},
    ],
    ids=str,
)
def test_a_bad_route_names_its_field(fields):
    with pytest.raises(Invalid) as caught:
        route_of(**fields)
    assert caught.value.field == next(iter(fields))


def test_a_cycle_of_roles_is_named():
    with pytest.raises(Invalid, match="admin implies fetch implies owner"):
        check_no_cycle(ROLES | {"fetch": Role(name="fetch", implies=["owner"])})


@pytest.mark.parametrize(
    ("local", "is_open"),
    [
        ("07T07:59", False),
        ("07T08:00", True),
        ("07T18:00", False),
        ("08T09:00", False),
        ("12T23:00", True),
        ("13T05:59", True),
        ("13T06:00", False),
        ("12T05:00", False),
    ],
)
def test_opening_hours(local, is_open):
    hours = [{"days": ["mon"], "from": "8:00", "to": "18:00"}, {"days": ["SAT"], "from": "22:00", "to": "06:00"}]
    assert tenant_of(timezone="Asia/Tokyo", hours=hours).is_open(parse(f"2030-01-{local}:00+09:00")) == is_open


def test_references():
    assert expand("$a ${a}b $a-b $$a $nope ${ $", {"a": "$x"}.get) == "$x $xb $a-b $a $nope ${ $"


def test_free_slots_go_to_the_least_busy():
    room = {"busy": 64, "idle": 64, "small": 1, "full": 0}
    assert admission.share(13, room, {"busy": 8}) == {"idle": 10, "small": 1, "busy": 2}
