import pytest

from meerkatctl.client import Report, RunClosed
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.support.waiting import until


def test_reports_keep_a_lease_and_silence_loses_it(start_node, db, service):
    node = start_node(db=db, lease=MINUTE)
    service.answers(202)
    job = node.create()
    run = service.call().run
    for progress in (10, 20):
        node.client.report(job, Report(run=run, progress=progress))
        node.live(50 * SECOND)
    assert (node.client.get(job).run_state, node.client.get(job).progress) == ("accepted", 20)
    node.live(10 * SECOND)
    assert [row.state for row in node.rows(job, 1)] == ["lost"]
    with pytest.raises(RunClosed) as caught:
        node.client.report(job, Report(run=run, state="done"))
    assert (caught.value.stop, len(service.calls)) == ("lost", 1)


def test_downtime_does_not_by_itself_lose_accepted_work(node, service):
    service.answers(202)
    job = node.create()
    until(lambda: node.client.get(job).run_state == "accepted")
    node.restart(after=HOUR)
    node.live(25 * SECOND)
    for _ in range(2):
        node.client.report(job, Report(run=service.call().run, state="done"))
    assert [row.state for row in node.rows(job, 1)] == ["done"]


def test_a_call_in_flight_outlives_any_lease(start_node, db, service):
    node = start_node(db=db, lease=SECOND)
    service.answers(service.hold())
    job = node.create()
    service.call()
    node.live(70 * SECOND)
    service.released.set()
    assert [(row.state, row.attempt) for row in node.rows(job, 1)] == [("done", 1)]
