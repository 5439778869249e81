"""A client and a daemon of a later version."""

import json
import threading

import msgspec

from meerkatctl import Session
from meerkatctl.client import Client, Context
from tests.support.service import Service, raw
from tests.support.shell import Shell


def test_the_client_reads_values_and_fields_that_only_a_later_daemon_knows(node, monkeypatch):
    [row] = node.rows(job := node.create(every="PT1H"), 1)
    view = node.api.get(f"/api/schedules/{job}").json() | {"state": "held", "nextCause": "probe", "recent": ["new"]}
    answers = {
        "schedules": [view | {"target": {"queue": "q"}, "newField": 1}],
        "runs": [msgspec.to_builtins(row) | {"state": "expired", "cause": "probe"}],
        "occurrences": [{"dueAt": 1, "phase": "queued"}],
        "routes": [{"id": "a", "upstream": "b", "identity": "mtls", "endpoints": [{"path": "/", "newField": 1}]}],
    }
    with Service() as later:
        later.answers(lambda it: (200, {}, json.dumps(answers[it.path.partition("?")[0].split("/")[-1]]).encode()))
        monkeypatch.setenv("MEERKAT_CONSOLE_URL", later.url)
        monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", "any")
        sh = Shell(None, monkeypatch)
        for line, word in [
            ("schedule list", "held"),
            ("runs", "probe"),
            ("next job", "queued"),
            ("route list", "mtls"),
        ]:
            assert word in sh(line).out


LATER_EVENT = b'HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {"kind": "later"}\n\n'


def test_an_event_of_a_later_kind_is_passed_on(service):
    service.answers(raw(LATER_EVENT))
    with Client(Context(url=service.url, token="any")) as client, client.events() as events:
        assert [event.kind for event in events] == ["later"]


def test_a_session_passes_over_a_message_of_a_later_kind(service):
    welcome = b'data: {"kind": "welcome", "session": "s", "link": "l", "identity": "i", "leaseMs": 1}\n\n'
    service.answers(raw(LATER_EVENT, welcome, lambda: service.released.wait(60)), 204)
    with Session(context=Context(url=service.url, token="any")) as session:
        threading.Thread(target=session.serve, args=[print], daemon=True).start()
        assert session.attached.wait(20)
