"""Holds, rates and the breaker: while a route admits no call, its turns wait."""

import jwt
import pytest

from meerkat_daemon.routes import queries as route_states
from meerkatctl.client import Filters, Retry, Route
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.integration.engine.test_claiming_ahead import Backlog
from tests.support.metrics import scrape
from tests.support.node import ok
from tests.support.service import Service
from tests.support.waiting import until

PROBE_WAIT = 30 * SECOND


def ended(node, count):
    until(lambda: len(node.client.runs(limit=None)) >= count)
    node.settle()
    return node.client.runs(limit=None)[::-1]


def test_a_hold_keeps_every_turn_until_it_is_released(node, service):
    earlier, paused = node.create(at=node.moment(SECOND)), node.create(paused=True)
    node.client.hold_route("svc", note="deploying")
    node.change_route(max_concurrent=8)
    later, too_late = node.create(), node.create(catchUp=60)
    node.restart(after=HOUR)
    node.settle()
    status = node.client.status()
    assert (service.calls, status.overdue, status.holds["svc"].by) == ([], 0, "root")
    assert node.client.get(later).state == "waiting" and "held by root (deploying)" in node.why(later)
    node.client.release_route("svc")
    assert {(row.schedule_id, row.state, row.attempt) for row in ended(node, 3)} == {
        (earlier, "done", 1),
        (later, "done", 1),
        (too_late, "dropped", 1),
    }
    assert node.client.get(paused).paused and node.client.route("svc").hold is None


def test_a_booked_hold_begins_and_ends_by_itself(node, service):
    booked = ok(node.root.put("/api/routes/svc/hold", json={"from": node.moment(MINUTE), "until": node.moment(HOUR)}))
    start = node.clock.now() // SECOND
    assert booked["hold"] == {"from": start + 60, "until": start + 3600, "by": "root"}
    job = node.create(every="PT1M")
    node.rows(job, 1)
    assert "will be held by root" in node.why(job)
    node.leap(HOUR - 1)
    assert len(service.calls) == 1
    node.leap(1)
    assert len(node.rows(job, 2)) == 2 and "hold" not in ok(node.root.get("/api/routes/svc"))


def test_a_hold_stops_calls_that_were_claimed_ahead(node, service):
    backlog = Backlog(node, service)
    assert backlog.stall()
    made = len(service.calls)
    node.client.hold_route("svc")
    until(lambda: not backlog.queued())
    service.released.set()
    assert len(ended(node, made)) == len(service.calls) == made
    node.client.release_route("svc")
    backlog.finish()
    assert {call.attempt for call in service.calls} == {1}


def test_a_held_route_delays_no_other_and_its_hold_goes_with_it(node, service):
    node.client.put_route(Route(id="other", upstream=service.url))
    node.client.hold_route("other")
    node.create(routeId="other")
    node.rows(node.create(), 1)
    assert scrape(node.root)["meerkat_route_held", "other"] == 1
    node.client.delete_route("other", force=True)
    assert node.client.put_route(Route(id="other", upstream=service.url)).hold is None


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"until": 5}, "until"),
        ({"from": 4e9, "until": 3e9}, "until"),
        ({"from": "x"}, "from"),
        ({"note": "\n"}, "note"),
    ],
)
def test_a_bad_hold_is_refused(start_node, body, field):
    assert ok(start_node().root.put("/api/routes/svc/hold", json=body), 422)["field"] == field


def test_a_rate_spaces_calls_and_retries_evenly(node, service):
    node.change_route(rate="6/m", retry=Retry(backoff="PT1S"))
    service.answers(503, 200)
    jobs = node.load(3)
    for calls in range(1, 5):
        ended(node, calls)
        node.leap(10 * SECOND - 1)
        assert (len(service.calls), node.client.status().overdue) == (calls, 0)
        if calls == 1:
            assert "allows 6/m" in node.why(jobs[0])
            node.restart()
        node.leap(1)
    node.leap(HOUR)  # quiet time is not saved up
    node.load(2)
    assert len(ended(node, 5)) == 5


def test_a_rate_is_shared_by_the_nodes(join, service):
    nodes = [join(name) for name in "abc"]
    nodes[0].change_route(rate="1/s")
    nodes[0].load(9)
    for calls in range(1, 5):
        ended(nodes[0], calls)
        for node in nodes:
            node.settle()
        assert len(service.calls) == calls
        for node in nodes[calls % 3 :] + nodes[: calls % 3]:
            node.leap(SECOND)


@pytest.mark.parametrize("away", [429, 502, 503, 504, None])
def test_the_breaker_carries_single_dates_over_an_outage(node, service, away):
    node.change_route(hold_after=2, max_concurrent=1)
    service.answers(away)
    jobs = node.load(4)
    assert len(ended(node, 2)) == 2 and node.client.route("svc").hold.by == "breaker"
    assert "has held itself" in node.why(jobs[0])
    for calls in range(2, 8):
        node.leap(PROBE_WAIT - 1)
        assert (len(service.calls), node.client.status().overdue) == (calls, 0)
        node.leap(1)
        ended(node, calls + 1)
    assert len({call.job for call in service.calls[2:6]}) == 4 and max(call.attempt for call in service.calls) == 2
    service.answers(200)
    node.leap(PROBE_WAIT)
    until(lambda: len(node.client.runs(filters=Filters(state="done"))) == 4)
    assert (node.client.route("svc").hold, node.client.status().undone) == (None, 0)


def test_a_service_that_is_gone_trips_the_breaker_for_all_nodes_and_across_restarts(join, service):
    first, second = join("a"), join("b")
    with Service() as stopped:
        first.change_route(upstream=stopped.url, hold_after=1)
    first.rows(first.create(), 1)
    second.restart()
    second.change_route(upstream=service.url)
    job = second.create()
    second.settle()
    assert not service.calls and "Connection refused" in second.why(job)
    first.client.release_route("svc")
    second.rows(job, 1)


def test_only_calls_in_a_row_count_and_any_answer_ends_the_row(node, service):
    node.change_route(hold_after=2, paths=["/jobs/**"])
    service.answers(503, 500, 503, 503)
    for path, is_held in [*[("/jobs/a", False)] * 3, ("/refused-by-the-door", False), ("/jobs/a", True)]:
        node.rows(node.create(path=path), 1)
        assert bool(node.client.route("svc").hold) is is_held
    node.change_route(hold_after=None)
    assert node.rows(node.create(), 1) and node.client.route("svc").hold is None


def test_a_route_without_a_rate_or_a_breaker_asks_for_no_state(node, monkeypatch):
    node.client.put_route(Route(id="paced", upstream="http://paced.test", rate="1/s", hold_after=1))
    monkeypatch.setattr(route_states, "lock_unless_held", None)
    assert node.rows(node.create(), 1)[0].state == "done"


def test_a_routes_policy_applies_under_the_schedules_and_why_tells(node, service):
    service.answers(504)
    unprotected = node.create()
    for count in (1, 2):
        node.rows(unprotected, count)
        node.leap(2 * MINUTE)
    node.rows(unprotected, 3)
    del service.calls[1:]
    assert "meerkatctl route update svc --retry-within 24h" in node.why(unprotected)
    node.change_route(retry=Retry(attempts=5, backoff="PT1M", max_backoff="PT1M"), identity="jwt")
    service.answers(500, 202)
    job = node.create(retry={"on": ["500", "reported"]})
    node.rows(job, 1)
    assert "attempt 2 of the 5" in node.why(job) and "no retry policy" not in node.why(job)
    node.leap(MINUTE)
    ok(node.api.patch(f"/api/schedules/{job}/run", json={"run": service.call(3).run, "state": "failed"}), 204)
    node.leap(MINUTE)
    claims = jwt.decode(service.call(4).headers["Authorization"].split()[1], options={"verify_signature": False})
    assert {call.turn for call in service.calls[1:]} == {claims["turn"]} == {row.turn_id for row in node.rows(job, 2)}
