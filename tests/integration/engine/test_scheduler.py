"""The daemon keeps time, and keeps going."""

from meerkat_daemon.db.transaction import as_json
from meerkatctl.core.schedules.state import OpenRun, Try
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.counts import counts


def test_a_turn_leaves_at_its_millisecond(node):
    job = node.create(at=node.moment(1500))
    node.leap(1499)
    assert counts(node) == {"waiting": 1}
    node.leap(1)
    assert (node.rows(job, 1)[0].late_ms, counts(node)) == (0, {"finished": 1})


def test_a_retry_and_a_deferral_form_one_chain_across_a_restart(node, service):
    service.answers(503, (424, {"Retry-After": 600}, b"not yet"), 200)
    job = node.create()
    node.rows(job, 1)
    assert "waiting for a retry" in node.client.why(job).reasons[0]
    node.leap(30 * SECOND)
    node.rows(job, 2)
    node.restart(after=10 * MINUTE)
    first, second, third = node.rows(job, 3)
    assert [(second.cause, second.of_run), (third.cause, third.of_run)] == [("retry", first.id), ("asked", second.id)]
    assert node.client.get(job).recent == ["failed", "failed", "done"]


def test_a_stop_hands_a_call_back(node, service):
    service.answers(service.hold(), 200)
    job = node.create()
    first = service.call()
    node.restart()
    assert [(row.run_id, row.attempt) for row in node.rows(job, 1)] == [(first.run, 2)]


def test_a_pause_ends_by_itself(node):
    job = node.create(at=node.moment(SECOND))
    node.client.pause(job, note="upgrade", until=node.moment(HOUR))
    node.leap(HOUR - 1)
    assert "paused by root (upgrade)" in node.client.why(job).reasons[0]
    node.leap(1)
    assert node.rows(job, 1)[0].late_ms == HOUR - SECOND


def test_a_delete_in_flight_stays_deleted(node, service):
    service.answers(service.hold())
    job = node.create(every="PT1M")
    service.call()
    node.client.delete(job)
    service.released.set()
    node.rows(other := node.create(), 1)
    assert ([row.schedule_id for row in node.client.runs()], counts(node)) == ([other], {"finished": 1})


def test_a_claim_whose_commit_went_unheard_is_resent(node, service):
    job = node.create(at=node.moment(DAY))
    owner = node.daemon.parts.membership.id
    run = as_json(OpenRun("r", Try(1, 1, 1), "a", started_at=1, owner=owner))
    node.sql("INSERT INTO open_run SELECT key, 'r', 1, ?, NULL, NULL, ?, NULL FROM schedule", owner, run)
    node.sql("UPDATE status SET open_runs = 1, due_at = NULL")
    node.leap(5 * SECOND)
    assert [(row.run_id, row.attempt) for row in node.rows(job, 1)] == [("r", 2)]
