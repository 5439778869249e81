import asyncio

import pytest

from meerkatctl.client import ReplayRequest
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.support.waiting import until


def asks(seconds, status=429):
    return status, {"Retry-After": str(seconds)}, b"slow down"


def test_a_paced_route_waits_up_to_an_hour_also_across_a_restart(node, service):
    node.change_route(rate="10/s")
    service.answers(asks(86_400), 200)
    node.rows(node.create(), 1)
    job = node.create()
    node.restart(after=HOUR - SECOND)
    node.settle()
    assert len(service.calls) == 1 and not node.client.status().overdue
    assert "Retry-After (429 Too Many Requests: slow down), so its turns wait until 2030-01-07 13:00" in node.why(job)
    assert node.client.status().holds["svc"].by == "Retry-After"
    node.leap(SECOND)
    assert node.rows(job, 1)[0].state == "done" and node.client.route("svc").hold is None


def test_the_breaker_sends_no_probe_meanwhile(start_node, service):
    node = start_node()
    node.change_route(hold_after=1)
    service.answers(asks(600, 503), 200)
    node.rows(node.create(), 1)
    job = node.create()
    node.leap(10 * MINUTE - 1)
    assert len(service.calls) == 1 and "probe at 2030-01-07 12:10:00" in node.why(job)
    node.leap(1)
    assert node.rows(job, 1)[0].state == "done"


def test_calls_that_are_claimed_ahead_as_the_answer_comes_stay_too(start_node, service, monkeypatch):
    node, asked = start_node(), []
    store, load, run_step = node.daemon.store, node.daemon.parts.scheduler.load, node.daemon.store.step

    async def answer_before_the_result_is_seen(work):
        result = await run_step(work)
        calls = getattr(result, "calls", ())
        if calls and all(call.leave_by for call in calls) and not asked:
            asked.append(service.released.set())
            await asyncio.to_thread(until, lambda: not load().in_flight.get("svc"))
        return result

    node.change_route(hold_after=1000, max_concurrent=1)
    service.answers(200, 200, service.hold(asks(60)), 200)
    monkeypatch.setattr(store, "step", answer_before_the_result_is_seen)
    node.load(10)
    until(lambda: node.client.route("svc").hold)
    node.settle()
    assert len(service.calls) == 3
    node.leap(MINUTE)
    until(lambda: len(service.calls) == 11)


def test_a_batch_waits_and_says_why(start_node, service):
    node = start_node()
    node.change_route(rate="1000/s")
    service.answers(500, asks(60), 200)
    node.rows(undone := node.create(), 1)
    node.leap(SECOND)
    node.rows(node.create(), 1)
    batch = node.client.create_batch(ReplayRequest(which="undone"), everything=True)
    node.leap(MINUTE - 1)
    assert len(service.calls) == 2 and "held by Retry-After" in str(node.client.batch(batch.id).waiting_for)
    node.client.release_route("svc")
    assert node.rows(undone, 2)[1].state == "done"


@pytest.mark.parametrize(
    ("route", "answer"), [({}, asks(60)), ({"rate": "10/s"}, asks(60, 502)), ({"rate": "10/s"}, asks(60, 424))]
)
def test_otherwise_only_that_turn_waits(start_node, service, route, answer):
    node = start_node()
    node.change_route(**route)
    service.answers(answer, 200)
    node.rows(node.create(), 1)
    node.leap(SECOND)
    assert node.rows(node.create(), 1)[0].state == "done"


def test_the_wait_goes_with_the_rate(start_node, service):
    node = start_node()
    node.change_route(rate="10/s")
    service.answers(asks(60), 200)
    node.rows(node.create(), 1)
    job = node.create()
    node.change_route(rate=None)
    assert node.rows(job, 1)[0].state == "done" and node.client.route("svc").hold is None
