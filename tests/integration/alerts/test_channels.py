"""Messages are delivered at least once and in order, and nothing in them is more than text."""

import email
import email.policy
import json
import logging

import pytest
from aiosmtpd.controller import Controller

from meerkat_daemon.alerts.queries import outbox
from meerkatctl.client import Alert, Conflict, Invalid
from meerkatctl.core.alerting.resending import CLAIMED_FOR, MAX_ATTEMPTS
from meerkatctl.core.values.durations import MINUTE, SECOND
from tests.integration.alerts.test_incidents import GATHER, fail, mend
from tests.support.node import ok
from tests.support.waiting import free_port, until

HOSTILE = "<!channel> @everyone [a](http://b) *c* `d` _e_ <b>f</b> snake_case"
ANSWER = b"x\r\nBcc: thief@example.test\r\n\r\n<@U1>"


@pytest.fixture
def node(start_node):
    return start_node()


def tell(node, url):
    node.client.put_secret("chat", url)
    node.client.put_alert(Alert(name="chat", url_secret="chat"))
    node.settle()


def raise_an_incident(node, service):
    service.answers((500, {}, ANSWER), 200)
    node.rows(job := node.create(name=HOSTILE), 1)
    for step in (SECOND, GATHER):
        node.leap(step)
    return job


def test_a_channel_that_fails_gets_each_message_later_and_in_order(start_node, db, service, pager):
    node = start_node(db=db)
    pager.watch(node)
    pager.answers(500)
    [job] = fail(node, service, 1)
    pager.after(node, GATHER, 1)
    mend(node, job)
    node.leap(SECOND)
    [waiting] = node.client.status().undelivered
    assert (waiting.error, waiting.given_up, len(pager.calls)) == ("500 Internal Server Error", False, 1)
    pager.answers(200)
    node.restart()
    assert [each["state"] for each in pager.after(node, MINUTE, 3)] == ["firing", "firing", "resolved"]
    assert pager.calls[0].turn == pager.calls[1].turn != pager.calls[2].turn
    assert node.client.status().undelivered == [] and len(node.client.incidents(with_resolved=True)) == 1


def test_a_message_is_given_up_after_a_days_attempts_and_status_says_so(node, service, pager):
    pager.watch(node)
    pager.answers(503)
    fail(node, service, 1)
    pager.after(node, GATHER, 1)
    assert 288 < MAX_ATTEMPTS < 300  # most are five minutes apart
    node.sql(f"UPDATE alert_message SET attempts = {MAX_ATTEMPTS - 1}")
    node.leap(5 * MINUTE)
    until(lambda: node.client.status().undelivered[0].given_up)
    pager.after(node, MINUTE, 2)


@pytest.mark.parametrize("dies", ["before sending", "while sending"])
def test_another_node_sends_what_a_dead_one_had_stored(join, service, pager, monkeypatch, dies):
    first = join("a")
    pager.watch(first)
    pager.answers(*[pager.hold()] * (dies == "while sending"), 200)
    fail(first, service, 1)
    with monkeypatch.context() as patch:
        if dies == "before sending":
            patch.setattr(outbox, "queues", lambda tx: [])
        for step in (SECOND, GATHER):
            first.leap(step)
        until(lambda: first.sql("SELECT * FROM alert_message") and (dies == "before sending" or pager.calls))
        first.stop()
    second = join("b", clock=first.clock)
    messages = pager.after(second, CLAIMED_FOR, 1 + (dies == "while sending"))
    assert {message["id"] for message in messages} == {second.client.incidents()[0].id}


def test_a_channel_that_hangs_delays_no_call_and_no_other_alert(node, service, pager):
    pager.watch(node)
    pager.answers(pager.hold(), pager.hold(), 200)
    tell(node, pager.url.replace("http", "json") + "/chat")
    raise_an_incident(node, service)
    pager.call(2)
    pager.watch(node, "third")
    node.leap(GATHER)
    assert pager.call(3).path == "/third" and node.rows(node.create(), 1)[0].state == "done"


def test_mail_goes_through_apprise_and_a_name_adds_no_header(node, service):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
            return "250 OK"

    smtp = Controller(inbox := Inbox(), hostname="127.0.0.1", port=free_port())
    smtp.start()
    try:
        tell(node, f"mailto://127.0.0.1:{smtp.port}?from=meerkat@example.test&to=oncall@example.test")
        raise_an_incident(node, service)
        [(recipients, mail)] = until(lambda: inbox)
    finally:
        smtp.stop()
    assert (recipients, mail["Bcc"]) == (["oncall@example.test"], None)
    assert mail["Subject"] == "meerkatctl chat: undone on svc, firing"
    assert node.client.incidents()[0].text in mail.get_body(["plain"]).get_content()
    assert "no connection" in node.client.test_alert("chat").detail


def test_hostile_text_cannot_mention_link_or_format(node, service, pager):
    pager.watch(node)
    raise_an_incident(node, service)
    message = json.loads(pager.call(1).body)
    assert not set(message["text"].replace("snake_case", "")) & set("@<>[]*`_\r\n") and "snake_case" in message["text"]
    assert message["schedules"][0]["name"] == HOSTILE


def test_the_url_is_never_shown_logged_or_sent_in_a_header(node, service, pager, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    caplog.set_level(logging.DEBUG, "urllib3")
    pager.answers((403, {}, b"/hook-b7c1d2 is not allowed"))
    tell(node, pager.url.replace("http", "json") + "/hook-b7c1d2")
    receipt = node.client.test_alert("chat")
    assert (receipt.delivered, receipt.detail) == (False, "JSON: 403 Forbidden")
    node.rows(node.create(headers={"X-Stolen": "$chat"}), 1)
    assert service.call(1).headers["X-Stolen"] == "$chat"
    raise_an_incident(node, service)
    until(lambda: node.client.status().undelivered)
    shown = [node.root.get(f"/api/{name}").text for name in ("alerts", "status", "audit", "incidents")]
    assert "b7c1d2" not in caplog.text + "".join(shown)


def test_a_secret_that_is_no_url_is_refused_unseen_and_a_channel_cannot_be_taken_away(node, pager):
    node.client.put_secret("chat", "hunter2-is-no-url")
    pager.watch(node)
    with pytest.raises(Invalid, match=r"^(?!.*hunter2)urlSecret: .* must hold an Apprise URL"):
        node.client.put_alert(Alert(name="chat", url_secret="chat"))
    tell(node, pager.url.replace("http", "json"))
    with pytest.raises(Invalid, match=r"^(?!.*hunter2)value: .* must hold an Apprise URL"):
        node.client.put_secret("chat", "hunter2-is-no-url")
    for take_away in (lambda: node.client.delete_secret("chat"), lambda: node.client.delete_route("pager")):
        with pytest.raises(Conflict, match="is the channel of the alert"):
            take_away()


def test_a_bad_alert_is_refused_with_its_field(node):
    for fields, field in [
        ({}, "urlSecret"),
        ({"routeId": "svc", "urlSecret": "a"}, "urlSecret"),
        ({"urlSecret": "slack://hunter2/b/c"}, "urlSecret"),
        ({"urlSecret": "hunter2"}, "urlSecret"),
        ({"routeId": "nowhere"}, "routeId"),
        *[
            ({"routeId": "svc", name: value}, name)
            for name, value in [
                ("on", []),
                ("on", ["failed"]),
                ("after", 0),
                ("gather", "PT0.5S"),
                ("repeat", "1h"),
                ("path", "page"),
                ("match", {"meta": {"a": "~("}}),
                ("match", {"name": "x"}),
            ]
        ],
    ]:
        refusal = ok(node.root.put("/api/alerts/oncall", json=fields), 422)
        assert refusal["field"] == field and "hunter2" not in refusal["error"]


def remove_an_alert_whose_message_waits(node, service, pager):
    pager.watch(node)
    pager.answers(500)
    fail(node, service, 1)
    pager.after(node, GATHER, 1)
    node.client.delete_alert("oncall")


def test_removing_an_alert_resolves_its_incidents_and_what_waited_still_goes(node, service, pager):
    remove_an_alert_whose_message_waits(node, service, pager)
    pager.answers(200)
    assert [each["state"] for each in pager.after(node, MINUTE, 3)] == ["firing", "firing", "resolved"]
    assert node.client.status().incidents == node.client.status().undelivered == []


def test_a_damaged_copy_of_a_removed_alert_does_not_stop_other_messages(node, service, pager):
    remove_an_alert_whose_message_waits(node, service, pager)
    node.sql("UPDATE alert_message SET removed_alert = '{'")
    pager.answers(200)
    pager.watch(node)
    node.live(MINUTE)
    until(lambda: len(pager.calls) > 1)
