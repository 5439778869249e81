"""Each incident is its own page, and its resolve closes that page."""

import json

import pytest
from apprise import NotifyBase
from requests.adapters import HTTPAdapter

from meerkat_daemon.alerts.channels import apprise_urls
from meerkatctl.core.alerting.incidents import Incident
from tests.support.service import Service

UUID = "01234567-89ab-cdef-0123-456789abcdef"

# By URL: the field of a page's key, the field of the action, and the actions that open and close.
PAGERS = {
    "pagerduty://key@api?action=trigger&dedup=mine": ("dedup_key", "event_action", "trigger", "resolve"),
    "ilert://key": ("alertKey", "eventType", "ALERT", "RESOLVE"),
    "incidentio://source/token": ("deduplication_key", "status", "firing", "resolved"),
    "firehydrant://token": ("idempotency_key", "status", "OPEN", "CLOSED"),
    "squadcast://key": ("event_id", "status", "trigger", "resolve"),
    "splunk://routing@key": ("entity_id", "message_type", "CRITICAL", "RECOVERY"),
    f"goalert://127.0.0.1/{UUID}": ("dedup", "action", None, "close"),
    "pagertree://int_abcdefgh": ("id", "event_type", "create", "resolve"),
    "signl4://secret?status=new": ("X-S4-ExternalID", "X-S4-Status", None, "resolved"),
    "opsimate://key@127.0.0.1": ("id", "status", "firing", "resolved"),
    "opsgenie://key/@ann/@bob": None,
    "jira://key/@ann/@bob": None,
}


@pytest.fixture(autouse=True)
def vendor(monkeypatch):
    """A server that gets every request of a plugin, whatever host it is for."""
    send = HTTPAdapter.send

    def send_here(adapter, request, **options):
        request.url = server.url + request.path_url
        return send(adapter, request, **options | {"proxies": {}})

    with Service() as server:
        monkeypatch.setattr(HTTPAdapter, "send", send_here)
        monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)
        yield server


class Pages:
    """Keeps pages as a pager does: one for each key, and a resolve closes only its own."""

    def __init__(self, server, fields):
        self.open, self.opened, self._server, self._fields = {}, [], server, fields
        server.answers(self._take)

    def _take(self, handler):
        event = json.loads(self._server.calls[-1].body)
        if len(event.get("payload", {}).get("summary", "")) > 1024:
            return 400
        if self._fields:
            key, action, opens, closes = self._fields
            key, is_opening, is_closing = event[key], event.get(action) == opens, event.get(action) == closes
        else:
            key = event.get("alias") or handler.path.split("/")[-2]
            is_opening, is_closing = handler.path.endswith("/alerts"), handler.path.endswith("?identifierType=alias")
        if is_opening and key not in self.open:
            self.open[key] = event
            self.opened.append(key)
        if is_closing:
            del self.open[key]
        return 200, {}, b'{"requestId": "not-the-pages-id"}'


def send(url, key="inc_a", state="firing", text="It is down.", reached=None):
    incident = Incident(id=key, alert="oncall", kind="undone", state=state, since=0, count=1, schedules=[], text=text)
    return apprise_urls.send(url, incident, set() if reached is None else reached)


@pytest.mark.parametrize("url", PAGERS)
def test_a_resolve_closes_its_own_page_and_a_notice_leaves_none_open(vendor, url):
    pages = Pages(vendor, PAGERS[url])
    for message in [("inc_a",), ("inc_b",), ("inc_a", "firing", "More. " * 300), ("inc_a", "resolved")]:
        assert send(url, *message).delivered
    assert (pages.opened, list(pages.open)) == (["inc_a", "inc_b"], ["inc_b"])
    assert PAGERS[url] or len(pages.open["inc_b"]["responders"]) == 2
    assert send(url, "inc_c", "notice", "It was deleted.").delivered
    assert list(pages.open) == ["inc_b"] and any(b"It was deleted" in call.body for call in vendor.calls)
    assert apprise_urls.warnings(url) == []


def test_a_notice_whose_closing_failed_does_not_page_again(vendor):
    vendor.answers(202, 500, 202)
    reached = set()
    assert [send("pagerduty://key@api", state="notice", reached=reached).delivered for _ in range(2)] == [False, True]
    assert [json.loads(call.body)["event_action"] for call in vendor.calls] == ["trigger", "resolve", "resolve"]


@pytest.mark.parametrize(
    ("url", "answer", "cause"),
    [
        ("slack://xoxb-1-2/#ops", (200, {}, b'{"ok":false,"error":"channel_not_found"}'), "Slack: channel_not_found"),
        ("slack://T1/B2/c3", (404, {}, b"channel_not_found"), "Slack: 404 Not Found: channel_not_found"),
        ("slack://T1/B2/c3", (200, {}, b"<html>"), "Slack: it answered, but did not take the message"),
        ("json://127.0.0.1/hook", (302, {"Location": "/login"}, b""), "JSON: 302 Found: a redirect is not followed"),
        ("json://127.0.0.1/hook", None, "JSON: no connection"),
    ],
)
def test_a_failure_has_its_true_cause(vendor, url, answer, cause):
    vendor.answers(answer, 200)
    receipt = send(url, text="error=503 timed out")
    assert not receipt.delivered and receipt.detail.startswith(cause) and len(vendor.calls) == 1


def test_a_cause_never_quotes_the_url(vendor):
    vendor.answers((404, {}, b'{"error": "open_sesame"}'))
    assert send("json://127.0.0.1/open_sesame").detail == "JSON: 404 Not Found"


def test_alert_add_says_where_pages_will_not_close(sh):
    for url in (f"spike://{'a' * 32}", "xmatters://key@127.0.0.1/flow", "betterstack://token"):
        sh("secret set pager", stdin=url)
        assert "will not close" in sh("alert add oncall --url-secret pager").err
    sh("secret set pager", stdin="json://127.0.0.1")
    assert "will not close" not in sh("alert add oncall --url-secret pager").err
