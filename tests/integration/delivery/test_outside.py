"""What other people's servers want of a call, and what their answers mean."""

import gzip
from base64 import b64encode

import pytest

from meerkatctl.client import Auth, BasicAuth, Conflict, Invalid, Report, Retry
from meerkatctl.core.values.durations import MINUTE, SECOND
from meerkatctl.system.caller import Caller
from tests.support.service import raw
from tests.support.waiting import until


def echo(handler):
    return 400, {}, handler.headers["Authorization"].encode()


def test_a_key_or_a_login_is_sent_and_never_kept(start_node, service):
    node = start_node()
    node.client.put_secret("key", "pä$$:word-7f1c")
    node.client.put_secret("token", "t0ken-7f1c")
    for auth, scheme, sent in [
        (Auth(bearer="${token}"), "Bearer", "t0ken-7f1c"),
        (Auth(basic=BasicAuth(user="${token}")), "Basic", b64encode(b"t0ken-7f1c:").decode()),
        (
            Auth(basic=BasicAuth(user="me", password="${key}")),
            "Basic",
            b64encode("me:pä$$:word-7f1c".encode()).decode(),
        ),
    ]:
        node.change_route(auth=auth)
        service.answers(echo)
        assert node.rows(node.create(), 1)[0].detail == f"400 Bad Request: {scheme} [secret]"
        assert service.calls[-1].headers["Authorization"] == f"{scheme} {sent}"
    service.answers(202)
    job = node.create()
    node.client.report(job, Report(run=service.call(4).run, state="failed", detail=f"who is {sent}?"))
    assert node.rows(job, 1)[0].detail == "who is [secret]?"
    with pytest.raises(Conflict, match="used by route svc"):
        node.client.delete_secret("key")
    node.client.delete_secret("key", force=True)
    assert "the secret key is missing" in node.rows(node.create(), 1)[0].detail and len(service.calls) == 4


def test_the_idempotency_header_is_the_turns_whatever_the_schedule_writes(start_node, service):
    node = start_node()
    node.change_route(idempotency_header="Idempotency-Key", on202="done")
    service.answers(503, 202)
    node.rows(job := node.create(headers={"idempotency-key": "always"}), 1)
    node.leap(30 * SECOND)
    assert node.rows(job, 2)[1].state == "done"
    assert [call.headers.get_all("Idempotency-Key") for call in service.calls] == [[service.call().turn]] * 2


def test_why_suggests_on202_only_for_a_service_that_never_reported(start_node, service):
    node = start_node()
    service.answers(202)
    silent, reporting = node.load(2)
    until(lambda: all("accepted a run" in node.why(job) for job in (silent, reporting)))
    node.client.report(reporting, Report(run=next(call.run for call in service.calls if call.job == reporting)))
    node.live(5 * MINUTE)
    assert [node.rows(job, 1)[0].state for job in (silent, reporting)] == ["lost", "lost"]
    assert "route update svc --on202 done" in node.why(silent) and "on202" not in node.why(reporting)
    node.change_route(on202="done")
    assert "on202" not in node.why(silent)


def test_a_success_must_have_what_is_expected_in_its_first_64_kib(start_node, service):
    node = start_node()
    node.change_route(expect_body='"ok": *true', on202="done")
    good, chunked = b'"ok": true', b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    for answer, fields, state in [
        ((200, {}, b"\xff" * (65_536 - len(good)) + good + b"more"), {}, "done"),
        ((200, {}, b"x" * (65_537 - len(good)) + good), {}, "failed"),
        (raw(chunked, b'5\r\n"ok":\r\n', b"4\r\ntrue\r\n0\r\n\r\n"), {}, "done"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(good)), {}, "done"),
        (204, {}, "failed"),
        (202, {}, "failed"),
        ((200, {}, "\ufeffreçu".encode()), {"expectBody": "^reçu$"}, "done"),
        ((200, {}, good), {"expectBody": "^reçu$"}, "failed"),
    ]:
        service.answers(answer)
        assert node.rows(node.create(**fields), 1)[0].state == state, answer


def test_an_unexpected_body_is_kept_without_secrets_and_retried_only_if_the_policy_says(start_node, service):
    node = start_node()
    service.answers((200, {}, b"no: literal-7f1c"))
    fields = {"expectBody": "yes", "headers": {"X-Api-Key": "literal-7f1c"}}
    once, again = node.create(**fields), node.create(**fields, retry=Retry(on=["unexpected"]))
    for job in (once, again):
        assert node.rows(job, 1)[0].detail == "200 OK: no: [secret] (expectBody was not found)"
    assert node.client.status().undone == 1
    service.answers((200, {}, b"yes"))
    node.leap(MINUTE)
    assert node.rows(again, 2)[1].state == "done" and len(node.client.runs(once)) == 1


def test_a_202_that_will_be_reported_is_not_searched(start_node, service):
    node = start_node()
    service.answers(202)
    job = node.create(expectBody="yes")
    until(lambda: "accepted a run" in node.why(job))


def test_a_schedule_may_ask_for_as_long_as_its_route_allows(start_node, monkeypatch):
    node, given, call = start_node(), [], Caller.call
    monkeypatch.setattr(Caller, "call", lambda self, request: given.append(request.timeout) or call(self, request))
    with pytest.raises(Invalid, match=r"timeout: route svc allows a call 2m.*route update svc --timeout 10m"):
        node.create(timeout="PT10M")
    node.change_route(timeout="PT10M")
    with pytest.raises(Invalid, match="allows a call 10m"):
        node.create(timeout="PT11M")
    node.rows(job := node.create(timeout="PT10M"), 1)
    node.change_route(timeout=None)
    assert "cut short" in node.client.why(job).warnings[0]
    node.client.run(job)
    node.rows(job, 2)
    assert given == [10 * MINUTE, 2 * MINUTE]
