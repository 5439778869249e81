import json
import threading
from base64 import b64decode

import pytest

from meerkatctl.client import Alert, Auth, Conflict, OAuth2, Report, Retry, Tenant
from meerkatctl.core.routing import oauth
from meerkatctl.core.values.durations import MINUTE, SECOND
from tests.support.authorisation import CLIENT_ID, CLIENT_SECRET, LIFETIME
from tests.support.service import Service
from tests.support.waiting import until

GRANT = 200, {}, json.dumps({"access_token": "granted-7f1c", "token_type": "bearer"}).encode()


def use_oauth(node, token_url, route=None, **fields):
    node.client.put_secret("crm", CLIENT_SECRET, routes=["svc"])
    client = OAuth2(token_url=token_url, client_id=CLIENT_ID, client_secret="${crm}", **fields)
    node.change_route(identity="none", auth=Auth(oauth2=client), **route or {})
    return node


def first_row(node, **fields):
    return node.rows(node.create(**fields), 1)[0]


@pytest.fixture
def crm(start_node, service, authorisation):
    service.answers(authorisation.guard)
    return use_oauth(start_node(), authorisation.token_url, scope="contacts.read contacts.write", audience="crm")


@pytest.fixture
def endpoint():
    with Service() as endpoint:
        yield endpoint


def test_a_thousand_calls_wait_for_one_token(start_node, service, authorisation):
    node = use_oauth(start_node(max_concurrent=1000), authorisation.token_url, {"max_concurrent": 1000})
    service.answers(authorisation.guard)
    service._server.socket.listen(1000)
    authorisation.is_open.clear()
    node.load(1000)
    until(lambda: node.daemon.parts.scheduler.load().in_flight.get("svc") == 1000)
    assert not service.calls
    authorisation.is_open.set()
    until(lambda: node.sql("SELECT count(*) FROM history WHERE state = 'done'") == [(1000,)])
    assert (len(authorisation.granted), len(service.calls)) == (1, 1000)


def test_a_token_is_used_until_shortly_before_it_expires(crm, authorisation):
    for wait, tokens in ((0, 1), (LIFETIME * SECOND - MINUTE - 1, 1), (1, 2)):
        crm.leap(wait)
        assert (first_row(crm).state, len(authorisation.granted)) == ("done", tokens)
    form = {"grant_type": "client_credentials", "scope": "contacts.read contacts.write", "audience": "crm"}
    assert list(authorisation.granted.values()) == [form, form]


def test_after_a_401_the_retry_has_another_token_and_neither_is_kept(crm, authorisation, caplog):
    first_row(crm)
    revoked, _ = authorisation.granted.popitem()
    crm.rows(job := crm.create(), 1)
    crm.leap(30 * SECOND)
    assert [row.detail for row in crm.rows(job, 2)] == ["401 Unauthorized: who is Bearer [secret]?", "200 OK"]
    ours = [record.getMessage() for record in caplog.records if record.name == "meerkat"]
    kept = repr([ours, crm.why(job), [file.read_bytes() for file in crm.settings.data_dir.glob("*")]])
    assert not any(secret in kept for secret in (revoked, CLIENT_SECRET, *authorisation.granted))


def test_a_client_that_must_log_in_through_the_body_does(crm, authorisation):
    authorisation.client.method = "client_secret_post"
    assert first_row(crm).state == "done"


def test_a_new_or_an_organisations_secret_never_gets_the_old_token(crm, service):
    first_row(crm)
    crm.client.put_tenant(Tenant(id="acme"))
    crm.client.put_secret("crm", "not-the-secret", tenant="acme")
    assert "invalid_client" in first_row(crm, tenantId="acme").detail
    assert first_row(crm).state == "done"
    crm.client.put_secret("crm", "not-the-secret")
    assert "invalid_client" in first_row(crm).detail and len(service.calls) == 2


def test_the_client_secret_is_the_routes_alone(crm, service):
    assert "not released to a call" in first_row(crm, headers={"X-Leak": "${crm}"}).detail
    with pytest.raises(Conflict, match="used by route svc"):
        crm.client.delete_secret("crm")
    crm.client.put_secret("crm", CLIENT_SECRET, routes=["other"], force=True)
    job = crm.create(cron="@yearly")
    assert "gets its tokens with the secret crm, which is missing or not released" in crm.client.why(job).warnings[0]
    assert first_row(crm).status == 403 and not service.calls


def test_a_row_says_what_the_endpoint_answered(start_node, service, endpoint):
    def echo(handler):
        login = handler.headers["Authorization"]
        return 500, {}, f"{login} is {b64decode(login[6:]).decode()}".encode()

    node = use_oauth(start_node(), endpoint.url)
    for answer, said in [
        (echo, "answered 500 Internal Server Error: Basic [secret] is shop:[secret]"),
        ((302, {"Location": "/login"}, b""), "answered 302 Found (redirects are not followed; it points to /login)"),
        ((200, {}, b"access_token=granted-7f1c"), "answered 200 OK, but with no usable access_token"),
        ((200, {}, b'{"access_token": "granted-7f1c\\r\\nX: y"}'), "answered 200 OK, but with no usable access_token"),
        ((200, {}, b"[" * 60_000), "answered 200 OK, but with no usable access_token"),
        ((200, {}, b'{"error": "bad_client"}'), "answered 200 OK, but with the error bad_client"),
        ((200, {}, b'{"access_token": "granted-7f1c", "token_type": "mac"}'), "answered 200 OK, but its token_type"),
        (None, "failed: connection closed"),
    ]:
        endpoint.answers(answer)
        detail = first_row(node).detail
        assert detail.startswith(f"502 Bad Gateway: not sent, because the token endpoint {said}"), detail
        assert "granted-7f1c" not in detail
    assert not service.calls


def test_calls_give_up_on_an_endpoint_that_hangs_and_leave_its_token_to_later_ones(start_node, service, endpoint):
    node = use_oauth(start_node(), endpoint.url)
    endpoint.answers(endpoint.hold(GRANT))
    row = first_row(node, timeout="PT0.05S")
    assert (row.status, row.detail.endswith("did not answer within 0.05s")) == (502, True)
    node.create()
    endpoint.released.set()
    assert service.call().headers["Authorization"] == "Bearer granted-7f1c" and len(endpoint.calls) == 1


def test_a_fetch_that_hangs_ends_so_that_another_can_start(start_node, endpoint, monkeypatch):
    node = use_oauth(start_node(), endpoint.url)
    endpoint.answers(endpoint.hold())
    with monkeypatch.context() as patch:
        patch.setattr(oauth, "TIMEOUT", 50)
        assert first_row(node).detail.endswith("the token endpoint did not answer within 0.05s")
    endpoint.answers(GRANT)
    assert first_row(node).state == "done"


def test_rare_work_outlasts_an_endpoint_that_fails(start_node, endpoint):
    node = use_oauth(start_node(), endpoint.url)
    endpoint.answers(500, 500, 500, GRANT)
    job = node.create()
    for count, wait in enumerate((30 * SECOND, 2 * MINUTE, 10 * MINUTE), 1):
        node.rows(job, count)
        node.leap(wait)
    assert node.rows(job, 4)[-1].state == "done"


def test_an_endpoint_that_is_away_trips_the_breaker_and_its_retry_after_holds_the_route(start_node, endpoint):
    node = use_oauth(start_node(), endpoint.url, {"hold_after": 2, "retry": Retry(attempts=1)})
    endpoint.answers((429, {"Retry-After": "5"}, b""), 500)
    first_row(node)
    assert node.client.route("svc").hold.by == "Retry-After"
    node.leap(5 * SECOND)
    first_row(node)
    assert node.client.route("svc").hold.by == "breaker"


def test_an_alert_gets_a_token_too(crm, service, authorisation):
    crm.client.put_alert(Alert(name="ops", route_id="svc"))
    assert crm.client.test_alert("ops").delivered and len(authorisation.granted) == 1


def test_a_report_cannot_echo_the_token_to_any_node(join, service, authorisation):
    node, other = join("a"), join("b", firing="off")
    use_oauth(node, authorisation.token_url)
    for reported_to, is_early, kept in [
        (other, False, "refused Bearer [secret]"),
        (node, True, "refused Bearer [secret]"),
        (other, True, "the detail is withheld, because it could not be checked for secrets"),
    ]:
        reported = threading.Event()
        service.answers(lambda _, early=is_early, reported=reported: (not early or reported.wait(60)) and 202)
        service.calls.clear()
        job, call = node.create(), service.call()
        until(lambda early=is_early, job=job: early or "accepted a run" in node.why(job))
        said = Report(run=call.run, state="failed", detail=f"refused {call.headers['Authorization']}")
        reported_to.client.report(job, said)
        reported.set()
        assert node.rows(job, 1)[0].detail == kept


def test_a_late_401_for_an_old_token_does_not_cost_the_new_one(crm, service, authorisation):
    service.answers(service.hold(401), 401, 200)
    slow = crm.create()
    service.call()
    assert [first_row(crm).status for _ in range(2)] == [401, 200]
    service.released.set()
    crm.rows(slow, 1)
    assert (first_row(crm).status, len(authorisation.granted)) == (200, 2)
