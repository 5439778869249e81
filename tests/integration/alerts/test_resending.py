"""What was delivered is not sent again, and what was not holds nothing up."""

import json
import threading
from collections import Counter
from datetime import timedelta

import pytest
from aiosmtpd.controller import Controller
from requests.adapters import HTTPAdapter

from meerkat_daemon.alerts.channels import apprise_urls, dispatcher
from meerkatctl.client import Alert, Route
from meerkatctl.core.values.durations import DAY, MINUTE, SECOND
from meerkatctl.testing import Meerkat
from tests.integration.alerts.test_channels import raise_an_incident, tell
from tests.integration.alerts.test_incidents import GATHER, fail, mend
from tests.support.service import raw
from tests.support.waiting import free_port, until


@pytest.fixture
def node(start_node):
    return start_node()


def live(node, *steps):
    for step in steps:
        until(lambda: node.on_loop(lambda: node.daemon.parts.watcher.is_idle))
        node.leap(step)
    until(lambda: node.on_loop(lambda: node.daemon.parts.watcher.is_idle))


def test_a_refused_recipient_costs_the_others_no_repeat_and_no_resolve(start_node, db, service):
    class Inbox(Counter):
        async def handle_RCPT(self, server, session, envelope, address, options):
            if address.startswith("gone"):
                return "550 no such user"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):
            self.update((to[:3], b", resolved" in envelope.content) for to in envelope.rcpt_tos)
            return "250 OK"

    node, smtp = start_node(db=db), Controller(inbox := Inbox(), hostname="127.0.0.1", port=free_port())
    smtp.start()
    try:
        people = "to=ann@example.test,gone@example.test&cc=bob@example.test,gone2@example.test"
        tell(node, f"mailto://127.0.0.1:{smtp.port}?from=meerkat@example.test&{people}")
        job = raise_an_incident(node, service)
        live(node, 2 * SECOND)
        node.restart()
        mend(node, job)
        live(node, SECOND, 4 * SECOND, MINUTE, MINUTE)
    finally:
        smtp.stop()
    assert inbox == {(name, is_resolve): 1 for name in ("ann", "bob") for is_resolve in (False, True)}
    assert [(each.error, each.given_up) for each in node.client.status().undelivered] == [
        ("E-Mail: the mail server refused a recipient with 550", is_given_up) for is_given_up in (False, True)
    ]


def test_a_message_that_cannot_go_lets_its_resolve_pass_and_never_follows_it(node, service, pager):
    pager.watch(node)
    pager.answers(lambda _: 400 if pager.messages[-1]["state"] == "firing" else 200)
    [job] = fail(node, service, 1)
    live(node, SECOND, GATHER, *[5 * MINUTE] * 6)
    mend(node, job)
    live(node, SECOND)
    assert pager.messages[-1]["state"] == "resolved"
    pager.answers(200)
    live(node, 10 * MINUTE)
    assert pager.messages[-1]["state"] == "resolved" and node.client.status().undelivered[0].given_up


def test_a_channel_that_was_down_for_long_gets_everything_in_order(node, service, pager):
    pager.watch(node)
    pager.answers(503)
    [job] = fail(node, service, 1)
    live(node, SECOND, GATHER, MINUTE, MINUTE)
    mend(node, job)
    live(node, SECOND, MINUTE, MINUTE)
    pager.calls.clear()
    pager.answers(200)
    live(node, 5 * MINUTE)
    assert [each["state"] for each in pager.messages] == ["firing", "resolved"]


def test_another_incident_does_not_wait_for_one_that_cannot_go(node, service, pager):
    pager.watch(node)
    pager.answers(lambda _: 400 if pager.messages[-1]["route"] == "svc" else 200)
    node.client.put_route(Route(id="other", upstream=service.url))
    for route in ("svc", "other"):
        fail(node, service, 1, routeId=route)
        live(node, SECOND, GATHER)
    assert [each["route"] for each in pager.messages].count("other") == len(node.client.status().undelivered) == 1


@pytest.mark.parametrize("jump", [30 * MINUTE, 3 * DAY])
def test_a_message_goes_after_the_clock_went_forward_and_back(node, service, pager, jump):
    pager.watch(node)
    pager.answers(503, 503, 200)
    fail(node, service, 1)
    live(node, SECOND, GATHER)
    for change in (jump, -jump):
        node.on_loop(lambda change=change: setattr(node.clock, "wall", node.clock.wall + change))
        live(node, SECOND)
    assert len(pager.calls) >= 3 and node.client.status().undelivered == []


def test_a_channel_has_ten_seconds_to_answer(node, pager, monkeypatch):
    send, limits = HTTPAdapter.send, []
    monkeypatch.setattr(HTTPAdapter, "send", lambda *it, **kw: limits.append(kw["timeout"]) or send(*it, **kw))
    tell(node, pager.url.replace("http", "json"))
    assert node.client.test_alert("chat").delivered and limits == [(10, 10)]


def test_an_answer_that_comes_too_late_still_counts(node, service, pager, monkeypatch):
    monkeypatch.setattr(dispatcher, "TIMEOUT", 50)
    finished, send = threading.Event(), dispatcher._Attempt.run
    monkeypatch.setattr(dispatcher._Attempt, "run", lambda *arguments: (send(*arguments), finished.set()))
    pager.answers(pager.hold())
    tell(node, pager.url.replace("http", "json"))
    raise_an_incident(node, service)
    live(node, 2 * SECOND, 4 * SECOND)
    assert node.client.status().undelivered[0].error == "no answer in time"
    pager.released.set()
    until(finished.is_set)
    live(node, 8 * SECOND)
    assert len(pager.calls) == 1 and node.client.status().undelivered == []


def test_an_answer_that_comes_too_late_is_not_remembered_for_ever(node, pager, monkeypatch):
    pager.answers(pager.hold(), 200)
    tell(node, pager.url.replace("http", "json"))
    with monkeypatch.context() as patch:
        patch.setattr(dispatcher, "TIMEOUT", 20)
        assert node.client.test_alert("chat").detail == "no answer in time"
    pager.released.set()
    channels = node.daemon.parts.resources.channels
    [attempt] = channels._overdue.values()
    until(lambda: attempt.receipt)
    node.on_loop(lambda: setattr(node.clock, "wall", node.clock.wall + 3 * DAY))
    assert node.client.test_alert("chat").delivered
    assert not channels._overdue


def test_a_channel_that_trickles_starves_no_other_and_holds_no_thread_that_the_exit_awaits(node, pager, monkeypatch):
    pager.answers(*[raw(b"HTTP/1.1 200 OK\r\nX-Slow: ", lambda: pager.released.wait(60))] * 8, 200)
    tell(node, pager.url.replace("http", "json"))
    threads, service = [], apprise_urls._service

    def noting_its_thread(url):
        (plugin := service(url)).throttle = lambda: threads.append(threading.current_thread())
        return plugin

    monkeypatch.setattr(apprise_urls, "_service", noting_its_thread)
    with monkeypatch.context() as patch:
        patch.setattr(dispatcher, "TIMEOUT", 20)
        assert {node.client.test_alert("chat").detail for _ in range(8)} == {"no answer in time"}
    pager.call(8)
    assert node.client.test_alert("chat").delivered
    assert len(threads) == 9 and all(thread.daemon for thread in threads)


def test_advance_stops_for_alerts_and_their_retries(tmp_path, service, pager):
    with Meerkat(tmp_path) as meerkat:
        start, heard = meerkat.now, []
        pager.answers(*[lambda _, status=status: heard.append(meerkat.now - start) or status for status in (503, 200)])
        for name, server in (("svc", service), ("pager", pager)):
            meerkat.client.put_route(Route(id=name, upstream=server.url))
        meerkat.client.put_alert(Alert(name="oncall", route_id="pager", on=["silent"]))
        job = meerkat.client.create(
            {"name": "a", "routeId": "svc", "path": "/", "every": "P1D", "expectWithin": "PT26H"}
        )
        meerkat.client.pause(job.id)
        meerkat.advance("49h")
    assert json.loads(pager.calls[0].body)["kind"] == "silent"
    assert heard[:2] == [timedelta(hours=26, seconds=30), timedelta(hours=26, seconds=32)]
