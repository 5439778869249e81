"""Runs that go to attached sessions."""

import threading

import pytest

from meerkatctl import Session
from meerkatctl.client import Context, Identity
from meerkatctl.core.values.durations import HOUR, SECOND
from tests.support.node import ok
from tests.support.targets import REPORTS, aim, attached
from tests.support.waiting import until


def test_turns_wait_in_the_daemon_for_a_full_session(node, attach):
    release, started = threading.Semaphore(0), []
    session = attach("reports", lambda run, body: started.append(run) or release.acquire(timeout=60), max_concurrent=2)
    jobs = [aim(node, target, at=node.moment(HOUR)) for target in (REPORTS, {"session": session.id}) * 3]
    node.leap(HOUR)
    for ended in range(5):
        until(lambda ended=ended: len(started) == ended + 2)
        assert node.client.sessions()[0].open_runs == 2
        release.release()
    release.release()
    assert {node.rows(job, 1)[0].state for job in jobs} == {"done"}


def test_every_close_waits_for_the_handlers(node, attach):
    ended = threading.Event()
    session = attach("reports", lambda run, body: run.stopped.wait(60) and ended.wait(0.3))
    job = aim(node, REPORTS)
    until(lambda: node.client.get(job).run_state == "accepted")
    threading.Thread(target=session.close).start()
    until(lambda: not attached(node))
    session.close()
    assert [row.state for row in node.client.runs(job)] == ["done"]


def test_resuming_on_another_node_stops_the_old_holder(node, listen, attach, tokens, start_node, monkeypatch):
    monkeypatch.setattr("meerkat_daemon.sessions.handlers.streams._KEEP_ALIVE", 0.1)
    other = start_node(db=node.settings.db, node="b") if node.settings.db else node
    old = listen()
    attach("reports", lambda run, body: "new", other, resume=old.session)
    assert old.wait(20) == 1
    ok(node.http(tokens["reports"]).delete(f"/api/sessions/{old.session}?link=link_old"), 404)
    assert node.rows(aim(node, REPORTS), 1)[0].detail == "new"


def test_the_newest_session_takes_the_identitys_runs_and_the_older_keeps_its_own(node, listen):
    old, new = listen(), listen()
    assert [node.rows(aim(node, target), 1)[0].session for target in (REPORTS, {"session": old.session})] == [
        new.session,
        old.session,
    ]


@pytest.fixture
def stopped(node, listen):
    """The id of a session whose listener has stopped."""
    old = listen()
    node.rows(aim(node, REPORTS), 1)  # one that has not yet read its session's id cannot leave, and is cut off
    old.terminate()
    assert old.wait(20) == 0
    return old.session


def test_a_stopped_session_is_missing_unless_the_target_is_resumable(node, stopped):
    assert node.rows(aim(node, {"session": stopped}), 1)[0].status == 404


def test_resumable_turns_wait_for_their_session_within_catch_up_and_until_it_is_ended(node, listen, stopped):
    resumable = {"session": stopped, "resumable": True}
    patient, hasty = aim(node, resumable), aim(node, resumable, catchUp=10)
    node.settle()
    assert "turns wait" in node.client.why(patient).reasons[-1]
    node.leap(11 * SECOND)
    assert ([row.state for row in node.rows(hasty, 1)], node.client.runs(patient)) == (["dropped"], [])
    resumed = listen("--resume", stopped)
    assert node.rows(patient, 1)[0].state == "done"
    node.client.end_session(stopped)
    assert (resumed.wait(20), node.rows(aim(node, resumable), 1)[0].status) == (1, 404)


def test_the_lease_is_kept_alive(start_node, tmp_path):
    node = start_node(lease=300, node_lease=120)
    token, release = node.client.put_identity(Identity(name="reports")).token, threading.Event()
    with Session(context=Context(url=node.url, token=token)) as session:
        threading.Thread(target=session.serve, args=[lambda run, body: release.wait(60)], daemon=True).start()
        session.attached.wait(20)
        job = aim(node, REPORTS)
        for _ in range(3):
            until(lambda: node.sql("SELECT lease_until FROM open_run") == [(node.clock.now() + 300,)])
            node.live(200)
        release.set()
        assert node.rows(job, 1)[0].state == "done"
