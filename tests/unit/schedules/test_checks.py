import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.errors import Invalid, problems_of
from meerkatctl.core.schedules.fields import Draft
from tests.support.life import spec_of

HOURLY, DAILY, ONCE = {"every": "PT1H"}, {"cron": "@daily"}, {"at": "2031-01-01T00:00:00Z"}
RESERVED = "authorization HOST Meerkat-Job meerkat_x X_Roles x-tenant X-Remote-User REMOTE_USER Content_Length Transfer-Encoding connection Upgrade"  # noqa: E501
BAD_PATHS = [
    "jobs",
    "//x",
    "/a//b",
    "/a/../b",
    "/./a",
    "/a/%2e%2E",
    "/a%2f%2Fb",
    "/a\\b",
    "/a%5cb",
    "/a/..;/b",
    "/a?b#c",
]
REFUSED = {
    "name": ["", "  ", "x" * 201, "a\nb", "\x1b[2J", 7, None],
    "description": ["x" * 1001],
    "routeId": ["http://127.0.0.1/x", "", None],
    "target": [{"identity": "a"}, {}, {"mob": "m"}, {"identity": "a", "flow": "f"}, {"session": "x"}, {"shell": "rm"}],
    "path": [*BAD_PATHS, "/a?\x00", "/" + "x" * 2000],
    "method": ["HEAD", "head", "TRACE"],
    "roles": [["a b"], [f"r{n}" for n in range(21)], "admin"],
    "role": ["a,b"],
    "headers": [
        *({name: "x"} for name in RESERVED.split()),
        {"a b": "x"},
        {"A": "x\r\nB: y"},
        {"A": "x" * 1001},
        {"A": "1", "a": "2"},
        {"A": 1},
        {f"H{n}": "" for n in range(11)},
    ],
    "body": ["x" * (256 * 1024 + 1), ["x" * 256 * 1024]],
    "contentType": ["a\nb"],
    "metadata": [
        {"a b": ""},
        {"k" * 41: ""},
        {"k": "v" * 201},
        {"k": "\0"},
        {"k": 1},
        {f"k{n}": "" for n in range(21)},
    ],
    "every": ["PT59S", "P1M", "P1Y", "1h", "P", "PT", "-PT1H", "P4000D", ""],
    "timezone": ["Mars/Olympus"],
    "startAt": ["tomorrow", -1, 1893456000000, True],
    "endAt": ["2030-02-30T00:00:00Z"],
    "jitter": ["PT1M"],
    "catchUp": [-1, 1.5, "5m", 10**12],
    "timeout": ["PT0S", "PT31M"],
    "overlap": ["allow", "queue"],
    "onMissingTarget": ["retry"],
    "paused": ["yes"],
    "evry": ["PT1H"],
}


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        *((field, HOURLY | {field: value}) for field, values in REFUSED.items() for value in values),
        *(
            ("at", {"at": at})
            for at in ("2031-01-01T00:00:00", "2031-01-01", "1969-12-31T23:59:59Z", "2201-01-01T00:00:00Z")
        ),
        *((name, ONCE | {name: value}) for name, value in (("timezone", "UTC"), ("startAt", 5), ("endAt", 5))),
        ("cron", HOURLY | DAILY),
        ("endAt", DAILY | {"startAt": 10, "endAt": 5}),
        ("roles", DAILY | {"roles": [f"r{n}" for n in range(20)], "role": "one-more"}),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_refusal_names_its_field(field, fields):
    with pytest.raises(Invalid) as caught:
        spec_of(**fields)
    assert caught.value.field == field
    assert field in caught.value.message


@pytest.mark.parametrize(
    ("fields", "attribute", "kept"),
    [
        (HOURLY, "path", "/"),
        (HOURLY | {"path": "/a b/é/?next=//x/../y"}, "path", "/a b/é/?next=//x/../y"),
        (HOURLY | {"method": "patch"}, "method", "PATCH"),
        (HOURLY | {"roles": ["a", "b"], "role": "a"}, "roles", ["a", "b"]),
        (HOURLY | {"timezone": "Europe/Paris", "cron": "", "at": ""}, "timezone", None),
        (HOURLY | {"startAt": "2031-01-01T01:00:00.25+01:00"}, "start_at", 1924992000250),
        (HOURLY | {"id": "sch_x", "state": "waiting", "nextAt": 5, "name": "締め"}, "name", "締め"),
        ({"every": "P1W"}, "every", "P1W"),
        (DAILY, "timezone", "UTC"),
    ],
)
def test_an_accepted_field_is_kept_in_its_normal_form(fields, attribute, kept):
    assert getattr(spec_of(**fields), attribute) == kept


def test_every_problem_is_told_at_once_with_the_nearest_name():
    with pytest.raises(Invalid) as caught:
        spec_of(evry="PT1H", method="HEAD")
    assert [problem.field for problem in problems_of(caught.value)] == ["evry", "method"]
    assert "did you mean 'every'?" in caught.value.message


json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(Draft.__struct_encode_fields__), json_values, max_size=3))
def test_any_json_is_a_spec_or_a_refusal_that_names_a_field(fields):
    try:
        assert spec_of(**HOURLY | fields).name
    except Invalid as refusal:
        assert refusal.field in Draft.__struct_encode_fields__
