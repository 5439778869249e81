import json

import pytest
from msgspec import structs

from meerkat_daemon.runtime.catalogue import ENDPOINTS
from meerkatctl.core.errors import Invalid, Malformed, Refusal
from meerkatctl.core.routing.routes import EndpointRule, Route
from meerkatctl.core.schedules.fields import Draft
from meerkatctl.core.targets.written import Target
from meerkatctl.core.timing.retries import Retry
from meerkatctl.core.values import decoding

UPSTREAM = {"upstream": "http://shop.test"}
REQUIRED = {
    "Draft": {"name": "job"},
    "Route": UPSTREAM,
    "TokenRequest": {"name": "ci", "perimeter": "schedules"},
    "SecretRequest": {"value": "s"},
    "ApplyRequest": {"scope": {"a": "b"}, "schedules": []},
    "ReplayRequest": {"which": "undone"},
    "MuteRequest": {"until": 1},
    "RevertRequest": {"version": 1},
    "Report": {"run": "r"},
    "ForwardedAnswer": {"run": "r", "attempt": 1},
}


def read(shape, fields):
    return decoding.read(json.dumps(fields).encode(), shape)


@pytest.mark.parametrize("data", [b"", b"{", b"name=x", b'{"a": "\xff"}', b"{} {}", b'{"a": NaN}'])
def test_what_is_not_json_is_malformed(data):
    with pytest.raises(Malformed):
        decoding.check_json(data)


def test_64_levels_pass_and_brackets_in_text_do_not_count():
    deepest = b"[" * 64 + b'"\\"[[[["' + b"]" * 64
    assert decoding.check_json(b"\xef\xbb\xbf" + deepest) == deepest


@pytest.mark.parametrize("depth", [65, 100_000])
def test_deeper_nesting_is_refused(depth):
    with pytest.raises(Invalid, match="64 levels"):
        decoding.check_json(b"[" * depth + b"]" * depth)


@pytest.mark.parametrize("shape", dict.fromkeys(each.takes for each in ENDPOINTS if each.takes))
def test_an_empty_string_in_an_optional_field_is_its_default(shape):
    required = REQUIRED.get(shape.__name__, {})
    empty = {field.encode_name: "" for field in structs.fields(shape) if field.name != "body"}
    assert read(shape, empty | required) == read(shape, required)


@pytest.mark.parametrize("nothing", ["", None])
def test_an_inner_field_has_its_default_too(nothing):
    draft = read(Draft, {"name": "job", "target": {"identity": "a", "mob": nothing, "resumable": nothing}})
    assert draft.target == Target(identity="a")
    rule = {"method": nothing, "path": "/a", "roles": nothing}
    route = read(Route, UPSTREAM | {"endpoints": [rule], "retry": {"attempts": 2, "within": nothing}})
    assert (route.endpoints, route.retry) == ([EndpointRule(path="/a")], Retry(attempts=2))


def test_an_empty_body_header_or_metadata_value_is_kept():
    draft = read(Draft, {"name": "job", "body": "", "headers": {"X-A": ""}, "metadata": {"a": ""}})
    assert (bytes(draft.body), draft.headers, draft.metadata) == (b'""', {"X-A": ""}, {"a": ""})


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"upstream": ""}, "upstream: .* is not an http or https URL"),
        (UPSTREAM | {"endpoints": [{"path": ""}]}, "endpoints: .*/"),
        (UPSTREAM | {"endpoints": [{"path": None}]}, "endpoints: .*required field `path`"),
        (UPSTREAM | {"endpoints": [{"path": "/a"}, ""]}, "endpoints: expected an object, got text"),
        (UPSTREAM | {"methods": [""]}, "methods: "),
        (UPSTREAM | {"hots": ""}, "hots.* is not a field"),
        (UPSTREAM | {"retry": {"witin": ""}}, "retry: .*witin.* is not a field"),
    ],
)
def test_what_is_empty_and_has_no_default_is_refused(fields, refusal):
    with pytest.raises(Refusal, match=refusal):
        read(Route, fields)
