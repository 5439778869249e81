import pytest

from meerkatctl.core.access import patterns
from meerkatctl.core.errors import Invalid

TEAM = ["http://*.payments.svc:*", "https://api.example.com/v1", "http://127.0.0.1:8080", "http://*.*.*.*"]


@pytest.mark.parametrize(
    "address",
    [
        "http://ledger.payments.svc",
        "HTTP://Ledger.Payments.svc:8080/any/path",
        "http://*.payments.svc:9",
        "https://api.example.com:443/v1/jobs",
        "http://127.0.0.1:8080",
    ],
)
def test_an_address_fits(address):
    assert patterns.fits(address, TEAM)


@pytest.mark.parametrize(
    "address",
    [
        "https://ledger.payments.svc",
        "http://payments.svc",
        "http://a.b.payments.svc:81",
        "http://ledger.payments.svc.example.com",
        "http://ledger.payments.svc@example.com",
        "http://example.com#.payments.svc",
        "http://example.com\\.payments.svc",
        "http://ledger.*.svc",
        "https://api.example.com/v2",
        "https://api.example.com/v10",
        "https://api.example.com/v1/../admin",
        "https://api.example.com/v1/%2e%2e/admin",
        "https://api.example.com:*/v1",
        "http://127.0.0.1",
        "http://10.0.0.1",
        "http://ledger.payments.svc\n",
    ],
)
def test_an_address_does_not_fit(address):
    assert not patterns.fits(address, TEAM)


@pytest.mark.parametrize("text", ["payments.svc", "http://pr-*.svc", "http://a.svc:8*", "http://a/*", "*://a", ""])
def test_a_malformed_pattern_of_addresses_is_refused_with_one_that_works(text):
    with pytest.raises(Invalid, match=r"write it like http://\*.payments.svc:\*"):
        patterns.check_upstream_pattern(text)


@pytest.mark.parametrize(
    ("pattern", "name", "is_covered"),
    [
        ("pay-*", "pay-api", True),
        ("pay-*", "pay-eu-*", True),
        ("pay-*", "pay*", False),
        ("pay-api", "pay-*", False),
        ("*", "mob:ops", False),
        ("m*", "mob:ops", False),
        ("mob:o*", "mob:ops", True),
    ],
)
def test_a_pattern_of_routes_covers_what_begins_so_and_no_target(pattern, name, is_covered):
    assert patterns.covers(pattern, name) is is_covered
