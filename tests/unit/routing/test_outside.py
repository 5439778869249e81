import json

import pytest

from meerkatctl.core import outcomes
from meerkatctl.core.errors import Invalid
from meerkatctl.core.outcomes import Answer
from meerkatctl.core.routing import oauth
from meerkatctl.core.routing.retry_after import AskedWait
from meerkatctl.core.routing.routes import addresses_of, read_route, secrets_of
from meerkatctl.core.schedules.checks import read_schedule
from meerkatctl.core.values.decoding import fields_of
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.clock import START

CLIENT = {"tokenUrl": "https://login.example/token?p=b2c", "clientId": "${id}", "clientSecret": "${crm}"}


def route(**fields):
    return read_route("svc", fields_of(json.dumps({"upstream": "https://api.example/v1"} | fields).encode()))


def test_a_route_lists_all_its_addresses_and_secrets():
    full = route(
        host="inner.example:8443",
        auth={"oauth2": CLIENT},
        proxy="http://me:${proxy}@proxy.example:3128/",
        clientCert="mtls",
        setHeaders={"X-Key": "$header"},
        setQuery={"key": "${query}"},
        signingSecrets=["signing"],
    )
    assert addresses_of(full) == {
        "upstream": "https://api.example/v1",
        "host": "https://inner.example:8443",
        "auth.oauth2.tokenUrl": CLIENT["tokenUrl"],
        "proxy": "http://proxy.example:3128",
    }
    assert set(secrets_of(full)) == {"header", "query", "id", "crm", "proxy", "mtls", "signing"}
    assert secrets_of(route(auth={"basic": {"user": "${user}", "password": "${pass}"}})) == ["user", "pass"]
    assert secrets_of(route(auth={"bearer": "${key}"})) == ["key"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"auth": {"bearer": "hunter2"}}, "auth: bearer: it must be a vault reference"),
        ({"auth": {"bearer": "hunter2${key}"}}, "must be a vault reference"),
        ({"auth": {"bearer": ""}}, "auth: it is empty.*single quotes"),
        ({"auth": {"bearer": "${a}", "oauth2": CLIENT}}, "only one of"),
        ({"auth": {"basic": {"user": "me", "password": "hunter2"}}}, "password: it must be a vault reference"),
        ({"auth": {"basic": {"user": "hunter2"}}}, "password: it is required"),
        ({"auth": {"basic": {"user": "me:hunter2", "password": "${a}"}}}, "user: it holds a colon"),
        ({"auth": {"oauth2": CLIENT | {"clientSecret": "hunter2"}}}, "clientSecret: it must be a vault reference"),
        ({"auth": {"oauth2": CLIENT | {"clientId": None}}}, "clientId: it is empty"),
        ({"auth": {"oauth2": CLIENT | {"scopes": "a"}}}, "did you mean 'scope'"),
        ({"auth": {"oauth2": CLIENT | {"tokenUrl": "https://me:hunter2@a.example"}}}, "holds a credential"),
        ({"auth": {"oauth2": CLIENT | {"tokenUrl": "https://a.example?client_secret=hunter2"}}}, "holds a credential"),
        ({"auth": {"oauth2": CLIENT | {"tokenUrl": "login.example"}}}, "tokenUrl: .* not an http or https URL"),
        ({"auth": {"bearer": "${a}"}, "identity": "jwt"}, "auth: Authorization carries the JWT"),
        ({"auth": {"bearer": "${a}"}, "setHeaders": {"authorization": "${b}"}}, "keep one"),
        ({"proxy": "http://me:hunter2@proxy.example"}, "proxy: its login must be"),
        ({"proxy": "http://me:hunter2"}, "not an HTTP proxy's URL"),
        ({"proxy": "socks5://me:hunter2@proxy.example"}, "not an HTTP proxy's URL"),
        ({"proxy": "http://proxy.example", "host": "a.example", "upstream": "http://b.example"}, "replaces the Host"),
        ({"clientCert": "-----BEGIN hunter2"}, "clientCert: it is not a secret's name"),
        ({"clientCert": "mtls", "upstream": "http://api.example"}, "give an https upstream"),
        ({"idempotencyHeader": "Authorization"}, "cannot be set"),
        ({"idempotencyHeader": "X-Once", "setHeaders": {"x-once": "1"}}, "keep one"),
        ({"on202": "ignore"}, "use report or done"),
        ({"expectBody": "(?=ok)"}, "not an RE2 expression"),
        ({"timeout": "PT31M"}, "PT30M"),
    ],
)
def test_a_refusal_names_the_cause_and_no_credential(fields, reason):
    with pytest.raises(Invalid, match=reason) as refusal:
        route(**fields)
    assert "hunter2" not in refusal.value.message


@pytest.mark.parametrize("fields", [{"timeout": "PT3M"}, {"expectBody": "ok"}])
def test_a_target_has_no_long_timeout_and_no_body(fields):
    draft = {"name": "job", "target": {"identity": "reports"}, "every": "PT1H"} | fields
    with pytest.raises(Invalid, match=f"{next(iter(fields))}: only a route"):
        read_schedule(fields_of(json.dumps(draft).encode()))


@pytest.mark.parametrize(
    ("expires_in", "good_for"),
    [(10, 9 * SECOND), ("3599", 3539 * SECOND), (10**12, DAY - MINUTE), *((odd, 59 * MINUTE) for odd in (None, 0, []))],
)
def test_a_token_is_given_up_a_little_early(expires_in, good_for):
    answer = Answer(200, json.dumps({"access_token": "t", "expires_in": expires_in}).encode())
    assert oauth.read_grant(answer, START, ()) == ("t", good_for)


def test_an_asked_wait_grows_but_never_shrinks_or_outlives_a_clock_put_back():
    def after(wait, seconds, now):
        return wait.after(outcomes.of_answer(Answer(429, retry_after=str(seconds)), now), now)

    wait = after(AskedWait(), 60, START)
    assert after(wait, 1, START + SECOND) == wait
    assert after(wait, 60, START + SECOND)[:2] == (START, START + 61 * SECOND)
    assert wait.is_in_force(START) and not wait.is_in_force(START - HOUR)
