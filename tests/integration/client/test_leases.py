import threading
from datetime import UTC, datetime

import msgspec
import pytest

from meerkatctl import Session
from meerkatctl.client import Context
from meerkatctl.core.targets.sessions import Handover, Welcome
from meerkatctl.receiver import Call, Receiver, work
from tests.support.service import raw

FAILURES = pytest.mark.parametrize(
    "failure", [(500, {}, b'{"error": "a fault"}'), (429, {}, b'{"error": "busy"}'), None]
)
CLOSED = (410, {}, b'{"error": "it has ended", "stop": "cancelled"}')
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
WELCOME = Welcome(session="s", link="l", identity="i", lease_ms=30)


@FAILURES
def test_a_session_renews_a_lease_after_a_failed_report(service, failure):
    handover = Handover(
        schedule_id="job",
        name="job",
        run_id="r",
        turn_id="t",
        attempt=1,
        due="",
        roles=[],
        method="POST",
        path="/",
        headers={},
        timeout_ms=1,
    )
    messages = (b"data: %s\n\n" % msgspec.json.encode(each) for each in (WELCOME, handover))
    service.answers(raw(STREAM, *messages, lambda: service.released.wait(60)), 204, failure, 204, CLOSED)
    was_told_to_stop = threading.Event()

    def handler(run, body):
        if run.stopped.wait(60):
            was_told_to_stop.set()

    with Session(context=Context(url=service.url, token="any")) as session:
        threading.Thread(target=session.serve, args=[handler], daemon=True).start()
        assert was_told_to_stop.wait(20)


@FAILURES
def test_accepted_work_renews_a_lease_after_a_failed_report(service, failure, monkeypatch):
    monkeypatch.setattr(work, "HEARTBEAT", 0.001)
    service.answers(failure, 204, CLOSED)
    call = Call(
        schedule="job", run="r", turn="t", attempt=1, due=datetime.now(UTC), roles=frozenset(), tenant=None, body=b""
    )
    with Receiver(route="svc", context=Context(url=service.url, token="any")).accept(call) as doing:
        assert doing.stopped.wait(20)
    assert len(service.calls) == 3
