"""Accepted work before its block is entered, and further runs of its turn."""

import asyncio
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace

import pytest

from meerkatctl.client import Draft, Route
from meerkatctl.receiver import DONE, Deferred, Repeated, turns, work
from meerkatctl.testing import SignedCalls
from tests.support.waiting import until

FORKING = """
import os, sys, threading
from meerkatctl.receiver import Receiver, SqliteStore
from meerkatctl.testing import SignedCalls

receiver = Receiver(route="svc", store=SqliteStore(sys.argv[1]))
with SignedCalls(receiver) as calls:
    reported = threading.Semaphore(0)
    receiver.report = lambda *_: reported.release()
    accepted = receiver.accept(receiver.verify(calls.headers(turn="t")))
    if os.fork() == 0:
        with accepted:
            assert reported.acquire(timeout=20)
        os._exit(0)
    del accepted
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(work, "HEARTBEAT", 0.01)


@pytest.fixture
def call(meerkat, service, receiver):
    """A call that has been answered with a 202."""
    meerkat.client.put_route(Route(id="svc", upstream=service.url, identity="jwt"))
    service.answers(202)
    meerkat.client.create(Draft(name="job", route_id="svc", in_="0s"))
    meerkat.advance(wait_for_work=False)
    return receiver.verify(service.call().headers)


@pytest.fixture
def signed(receiver):
    with SignedCalls(receiver) as calls:
        yield calls


def holder(receiver, call):
    return receiver.store.claim(call.turn, "nobody", -1)


def is_renewed(call):
    return any(thread.name == f"lease of run {call.run}" for thread in threading.enumerate())


def test_queued_work_keeps_its_lease_and_its_turn(receiver, signed):
    call = receiver.verify(signed.headers())
    queued = receiver.accept(call)
    receiver.store.release(call.turn, held := holder(receiver, call))  # as if the claim had lapsed
    until(lambda: len(signed.reports) >= 2 and holder(receiver, call) == held)
    assert is_renewed(call)
    with queued:
        pass
    assert (signed.reports[-1].state, holder(receiver, call), is_renewed(call)) == ("done", DONE, False)


def test_queued_work_keeps_its_lease_while_the_store_is_away(receiver, signed, tmp_path):
    queued = receiver.accept(call := receiver.verify(signed.headers()))
    receiver.store._path = tmp_path / "gone/turns.db"
    signed.reports.clear()
    until(lambda: len(signed.reports) >= 3)
    del queued
    until(lambda: not is_renewed(call))


def test_accepting_leaves_the_handler_free_to_answer_otherwise(meerkat, service, receiver, monkeypatch):
    monkeypatch.setattr(work, "HEARTBEAT", 3600)
    meerkat.client.put_route(Route(id="svc", upstream=service.url, identity="jwt"))
    service.answers(lambda handler: receiver.accept(receiver.verify(handler.headers)) and 503)
    job = meerkat.client.create(Draft(name="job", route_id="svc", in_="0s")).id
    meerkat.advance()
    assert meerkat.client.get(job).next_cause == "retry"


def test_work_that_is_dropped_is_renewed_no_more(receiver, signed, caplog):
    receiver.accept(call := receiver.verify(signed.headers()))
    until(lambda: "was dropped" in caplog.text and not is_renewed(call))


def test_work_that_waits_too_long_is_renewed_no_more_and_may_still_begin(receiver, signed, caplog):
    queued = receiver.accept(call := receiver.verify(signed.headers()), begin_within="0s")
    until(lambda: "has not begun" in caplog.text and not is_renewed(call))
    assert signed.reports == []
    with queued:
        assert is_renewed(call)
    assert signed.reports[-1].state == "done"
    with pytest.raises(RuntimeError, match="only once"), queued:
        pass


@pytest.mark.parametrize("is_async", [False, True])
def test_work_that_was_cancelled_in_a_queue_gives_way_to_a_replay(meerkat, receiver, call, is_async):
    queued = receiver.accept(call)
    meerkat.client.cancel(call.schedule)
    until(lambda: holder(receiver, call) == "nobody")
    with receiver.once(replace(call, run="replay")):
        pass

    async def begin():
        async with queued:
            pytest.fail("it was done twice")

    with pytest.raises(Repeated):
        if is_async:
            asyncio.run(begin())
        with queued:
            pytest.fail("it was done twice")


def test_work_that_runs_to_its_end_unaware_of_a_stop_is_done(meerkat, receiver, call):
    with receiver.accept(call):
        meerkat.client.cancel(call.schedule)
        until(lambda: not is_renewed(call))
    with pytest.raises(Repeated) as replay:
        receiver.accept(replace(call, run="replay"))
    assert replay.value.status == 200


def test_a_new_run_waits_for_live_work_and_starts_afresh_after_a_failure_or_a_death(receiver, signed, monkeypatch):
    first, second, third = (receiver.verify(signed.headers(turn="t")) for _ in range(3))
    queued = receiver.accept(first)
    with pytest.raises(Deferred):
        receiver.accept(second)
    with suppress(OSError), queued:
        with pytest.raises(Deferred):
            receiver.accept(second)
        raise OSError
    monkeypatch.setattr(turns, "CLAIM", -1)
    receiver.accept(second)  # nothing renews it, as when its process has died
    until(lambda: not is_renewed(second))
    with receiver.accept(third):
        pass
    assert holder(receiver, third) == DONE


def test_another_process_reports_that_a_turn_is_done_already(meerkat, receiver, call):
    receiver.store.finish(call.turn)
    with pytest.raises(Repeated):
        receiver.accept(pickle.loads(pickle.dumps(call)), answered=True)
    assert [row.state for row in meerkat.client.runs(call.schedule)] == ["done"]


@pytest.mark.parametrize("is_own_run", [False, True])
def test_another_process_defers_a_run_only_for_the_work_of_another(meerkat, receiver, call, is_own_run):
    receiver.store.claim(call.turn, f"{call.run if is_own_run else 'earlier'} process", 60)
    with pytest.raises(Repeated if is_own_run else Deferred):
        receiver.accept(call, answered=True)
    view = meerkat.client.get(call.schedule)
    assert (view.run_state, view.next_cause) == (("accepted", None) if is_own_run else (None, "asked"))


def test_a_forked_child_takes_the_work_over(receiver, tmp_path):
    subprocess.run([sys.executable, "-c", FORKING, tmp_path / "turns.db"], check=True, timeout=60)
    assert receiver.store.claim("t", "next", 60) == DONE


def test_work_that_begins_after_a_cancel_holds_its_turn_again(meerkat, receiver, call, monkeypatch):
    monkeypatch.setattr(turns, "RENEWAL", 0.001)
    queued = receiver.accept(call)
    meerkat.client.cancel(call.schedule)
    until(lambda: holder(receiver, call) == "nobody")
    with queued:
        receiver.store.release(call.turn, held := holder(receiver, call))
        until(lambda: holder(receiver, call) == held)
        queued.progress(1)
        pytest.fail("the work went on")
    assert holder(receiver, call) == "nobody"
