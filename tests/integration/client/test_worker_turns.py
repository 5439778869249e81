"""A session that is handed a second run of one turn."""

import json
import threading
from contextlib import suppress

import msgspec
import pytest

from meerkatctl import Session
from meerkatctl.client import Context, RunClosed
from meerkatctl.core.targets.sessions import Handover, Stop, Welcome
from tests.support.service import raw
from tests.support.waiting import until

STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
WELCOME = Welcome(session="s", link="l", identity="i", lease_ms=300_000)
CLOSED = (410, {}, b'{"error": "it has ended", "stop": "lost"}')


def event(message):
    return b"data: %s\n\n" % msgspec.json.encode(message)


def handover(run):
    given = {"attempt": 1, "due": "", "roles": [], "method": "POST", "path": "/", "headers": {}, "timeout_ms": 1}
    return event(Handover(schedule_id="job", name="job", run_id=run, turn_id="t", **given))


def leaves_off_at_a_report(run):
    with suppress(RunClosed):
        run.report(progress=50)


def reports_a_failure(run):
    run.report("failed")


@pytest.mark.parametrize(
    ("ending", "is_done_again"),
    [
        (lambda run: None, False),
        (lambda run: 1 / 0, True),
        (lambda run: run.defer("1m"), True),
        (lambda run: run.accept(), True),
        (lambda run: run.stopped.wait(20), True),
        (leaves_off_at_a_report, True),
        (reports_a_failure, True),
    ],
)
def test_a_second_run_waits_for_the_first_and_works_unless_that_was_done(service, ending, is_done_again):
    begun, steps = threading.Event(), []

    def reports(run):
        said = [json.loads(call.body) for call in service.calls if call.method == "PATCH"]
        return [each.get("state", "running") for each in said if each["run"] == run]

    def handler(run, body):
        steps.append(f"{run.id} begins")
        if run.id == "replay":
            return None
        begun.set()
        until(lambda: reports("replay"))
        try:
            return ending(run)
        finally:
            steps.append("lost ends")

    messages = [event(WELCOME), handover("lost"), lambda: begun.wait(20), event(Stop(run_id="lost"))]
    stream = raw(STREAM, *messages, handover("replay"), lambda: service.released.wait(60))
    service.answers(stream, lambda handler: CLOSED if b"50" in service.calls[-1].body else 204)
    with Session(context=Context(url=service.url, token="any")) as session:
        threading.Thread(target=session.serve, args=[handler], daemon=True).start()
        until(lambda: "done" in reports("replay"))
    assert steps == ["lost begins", "lost ends"] + ["replay begins"] * is_done_again
