"""A route that has just been quick claims calls ahead of its free slots. That must cost no promise."""

import asyncio

import jwt
import pytest

from meerkatctl.client import ApplyRequest, Filters, Route, json_body
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.support.waiting import until

QUICK, TURNS = 8, 24


class Backlog:
    """A route with one slot. Its service answers `QUICK` calls, and then keeps one waiting."""

    def __init__(self, node, service, first_answers=(), **fields):
        self.node, self.service, self.client = node, service, node.client
        node.client.put_route(Route(id="svc", upstream=service.url, max_concurrent=1))
        service.answers(*first_answers, *[200] * QUICK, service.hold(), 200)
        self._held = len(first_answers) + QUICK + 1
        entries = [json_body(node.payload(name=str(n), at=node.moment(MINUTE), **fields)) for n in range(TURNS)]
        node.client.apply(ApplyRequest(scope={"a": "b"}, schedules=entries))

    def stall(self, after=MINUTE):
        """Returns the schedules whose calls are queued."""
        self.node.leap(after)
        self.service.call(self._held)
        self.node.settle()
        return self.queued()

    def queued(self):
        called = {call.run for call in self.service.calls}
        return [view.id for view in self.client.schedules(Filters(state="running")) if view.run_id not in called]

    def finish(self):
        self.service.released.set()
        until(lambda: not self._unfinished())

    def calls_of(self, job):
        return [call for call in self.service.calls if call.headers["Meerkat-Job"] == job]

    def _unfinished(self):
        now = self.node.clock.now() // SECOND
        return [
            view for view in self.client.schedules() if view.run_id or (not view.paused and 0 < view.next_at <= now)
        ]


@pytest.fixture
def backlog(node, service):
    return Backlog(node, service)


def test_a_quick_route_claims_ahead_as_many_as_it_finishes_in_400_ms(node, service):
    def steadily(handler):
        node.on_loop(lambda: node.clock.advance(250 // (QUICK - 1)))
        return 200

    backlog = Backlog(node, service)
    service.answers(*[steadily] * QUICK, service.hold(), 200)
    assert QUICK // 2 <= len(backlog.stall()) <= QUICK * 400 // 245  # from the first of them to the last
    backlog.finish()
    assert len({call.run for call in backlog.service.calls}) == len(backlog.service.calls) == TURNS


def test_a_slow_route_claims_nothing_ahead(node, service):
    def slowly(handler):
        node.on_loop(lambda: node.clock.advance(101))
        return 200

    backlog = Backlog(node, service)
    service.answers(*[slowly] * QUICK, service.hold())
    assert backlog.stall() == []


def test_a_turn_that_is_not_due_is_not_claimed_ahead(node, service):
    later = node.create(at=node.moment(MINUTE + 1))
    backlog = Backlog(node, service)
    service.answers(200)
    node.leap(MINUTE)
    until(lambda: len(node.client.runs()) == TURNS)
    assert (node.client.get(later).state, backlog.calls_of(later)) == ("waiting", [])


def test_a_pause_stops_a_queued_call_and_spends_no_attempt(backlog):
    job = backlog.stall()[0]
    backlog.client.pause(job)
    backlog.finish()
    assert (backlog.calls_of(job), backlog.client.get(job).run_id) == ([], None)
    backlog.client.resume(job)
    assert [(row.state, row.attempt) for row in backlog.node.rows(job, 1)] == [("done", 1)]


def test_a_pause_on_another_node_stops_a_queued_call(join, service):
    other = join("b", firing="off")  # first, because joining writes the route anew, with all its slots
    backlog = Backlog(join("a"), service)
    job = backlog.stall()[0]
    other.client.pause(job)
    until(lambda: other.client.get(job).run_id is None)
    assert backlog.calls_of(job) == []


@pytest.mark.parametrize("action", ["delete", "cancel"])
def test_a_delete_or_a_cancel_stops_a_queued_call(backlog, action):
    job = backlog.stall()[0]
    getattr(backlog.client, action)(job)
    backlog.finish()
    assert (backlog.calls_of(job), len(backlog.service.calls)) == ([], TURNS - 1)


def test_an_edit_corrects_a_queued_call(backlog):
    job = backlog.stall()[0]
    backlog.client.replace(job, backlog.node.payload(path="/corrected"))
    backlog.finish()
    assert [(call.path, call.attempt) for call in backlog.calls_of(job)] == [("/corrected", 1)]


def test_new_timing_takes_the_place_of_a_queued_call(backlog):
    job = backlog.stall()[0]
    backlog.client.replace(job, backlog.node.payload(at=backlog.node.moment(HOUR)))
    backlog.finish()
    assert (backlog.calls_of(job), backlog.client.get(job).next_at) == ([], (backlog.node.clock.now() + HOUR) // SECOND)


def test_a_change_of_the_route_reaches_a_queued_call(backlog):
    job = backlog.stall()[0]
    backlog.client.put_route(Route(id="svc", upstream=f"{backlog.service.url}/moved", max_concurrent=1))
    backlog.finish()
    assert [call.path for call in backlog.calls_of(job)] == ["/moved/jobs/close"]


def test_catch_up_is_checked_as_a_queued_call_leaves(start_node, service):
    backlog = Backlog(node := start_node(), service, catchUp=1)
    job = backlog.stall(after=MINUTE + 990)[0]
    node.on_loop(lambda: setattr(node.clock, "wall", node.clock.wall + 11))  # no timer fires, so nothing looks sooner
    backlog.finish()
    assert (backlog.calls_of(job), [row.state for row in node.rows(job, 1)]) == ([], ["dropped"])


def test_queued_calls_are_handed_back_when_the_route_begins_to_hang(backlog):
    assert backlog.stall()
    backlog.node.leap(SECOND + 1)
    assert backlog.queued() == []


def test_answers_are_recorded_while_calls_stay_queued(backlog):
    assert backlog.stall()
    backlog.node.leap(250)
    assert len(backlog.client.runs()) == QUICK and backlog.queued()


def test_a_stop_spends_no_attempt_of_a_queued_call(backlog):
    job = backlog.stall()[0]
    backlog.node.restart()
    assert [row.attempt for row in backlog.node.rows(job, 1)] == [call.attempt for call in backlog.calls_of(job)] == [1]


def test_a_queued_run_starts_when_its_call_leaves(backlog):
    job = backlog.stall()[0]
    backlog.node.leap(700)
    backlog.finish()
    [row] = backlog.node.rows(job, 1)
    assert (row.late_ms, row.duration_ms) == (700, 0)


def test_a_queued_calls_jwt_is_made_as_it_leaves(backlog):
    backlog.client.put_route(Route(id="svc", upstream=backlog.service.url, max_concurrent=1, identity="jwt"))
    job = backlog.stall()[0]
    backlog.node.leap(SECOND)
    backlog.finish()
    tokens = (call.headers["Authorization"].split()[1] for call in (backlog.service.calls[0], *backlog.calls_of(job)))
    first, queued = (jwt.decode(token, options={"verify_signature": False}) for token in tokens)
    assert queued["exp"] == first["exp"] + 1


def test_a_change_during_the_step_that_claims_stops_the_queued_call(backlog, monkeypatch):
    store, paused = backlog.node.daemon.store, []
    run_step = store.step

    async def pause_before_the_result_is_seen(work):
        result = await run_step(work)
        for call in getattr(result, "calls", ())[1:][-1:]:
            if call.leave_by and not paused:
                paused.append(await asyncio.to_thread(backlog.client.pause, call.schedule_id))
        return result

    monkeypatch.setattr(store, "step", pause_before_the_result_is_seen)
    backlog.stall()
    backlog.finish()
    assert backlog.calls_of(paused[0].id) == []


def test_a_call_that_has_not_left_is_still_owed_after_a_delete_and_a_restore(backlog):
    queued = backlog.stall()
    for job in queued:
        backlog.client.delete(job)
    for job in queued:
        assert backlog.client.restore(job).state == "waiting"
    backlog.finish()
    assert queued and all(len(backlog.calls_of(job)) == 1 for job in queued)
    assert {row.state for row in backlog.client.runs()} == {"done"}


def test_in_a_cluster_a_turn_is_not_claimed_ahead_if_it_could_not_outlast_its_node(node, service):
    assert bool(Backlog(node, service, catchUp=20).stall()) is (node.settings.db is None)
