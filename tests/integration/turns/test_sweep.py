"""The sweep takes nothing that is owed, and what it has taken does not fire again."""

import pytest

from meerkat_daemon.engine import housekeeping
from meerkat_daemon.engine.queries import sweep
from meerkatctl.client import ApplyRequest, json_body
from meerkatctl.core.values.durations import DAY, HOUR
from tests.support.turns import dismiss, outcomes, replay, replayed, sums
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sweep, "BATCH", 2)


def test_it_rests_between_its_batches(node, monkeypatch):
    async def note_what_is_left(began):
        left.append(await node.daemon.store.read(lambda tx: tx.sql("SELECT count(*) FROM schedule")[0][0]))

    left = []
    for _ in range(5):
        node.rows(node.create(), 1)
    monkeypatch.setattr(housekeeping, "brake", note_what_is_left)
    node.leap(31 * DAY)
    assert left[:2] == [3, 1]


def test_an_undone_date_stays_with_its_last_row_until_it_is_settled(node, service):
    service.answers(*[500] * 5, 200)
    undone = [node.rows(node.create(), 1)[0].schedule_id for _ in range(5)]
    for _ in range(3):
        node.rows(node.create(), 1)
    node.leap(31 * DAY)
    assert {view.id for view in node.client.schedules()} == {row.schedule_id for row in node.client.runs()} == {*undone}
    assert replayed(node, "rows", rows=[node.client.runs(undone[0])[0].id]) == 1 and dismiss(node) == 4
    node.leap(HOUR)
    assert sums(node) == {undone[0]: {"done": 1}} and len(node.client.schedules()) == 1


@pytest.mark.parametrize("timing", [{}, {"every": "P300D"}])
@pytest.mark.parametrize("status", [200, 500])
def test_what_a_batch_owes_stays(node, service, timing, status):
    service.answers(status, 200)
    [row] = node.rows(job := node.create(**timing), 1)
    node.client.hold_route("svc")
    replay(node, "rows", rows=[row.id])
    node.leap(31 * DAY)
    assert outcomes(node, job) == ({"done": 1} if status == 200 else {"owed": 1})
    node.client.release_route("svc")
    assert (service.call(2).turn == service.calls[0].turn) == (status == 500)


def test_a_swept_date_is_expired_on_every_write_also_under_a_longer_retention(node, service):
    draft = node.payload()
    node.rows(node.client.upsert({"trial": "7"}, draft).id, 1)
    node.leap(31 * DAY)
    node.client.set_retention(retention_days=90)
    assert node.client.schedules() == []
    edited = node.client.replace(node.create(cron="@yearly"), draft)
    written = [node.client.upsert({"trial": "7"}, draft), node.client.create(draft), edited]
    assert [(view.state, outcomes(node, view.id)) for view in written] == [("finished", {"skipped": 1})] * 3
    plan = node.client.apply(ApplyRequest(scope={"a": "b"}, schedules=[json_body(draft)]))
    assert len(plan.expired) == len(service.calls) == 1
    node.client.run(written[0].id)
    assert service.call(2).due == service.calls[0].due
    until(lambda: outcomes(node, written[0].id) == {"done": 1})


def test_an_old_date_goes_if_its_catch_up_reaches_back_that_far(node, service):
    job = node.create(at=node.moment(-40 * DAY), catchUp=41 * 86400)
    assert node.rows(job, 1)[0].state == "done"


def test_a_finished_date_of_a_scope_keeps_its_row_and_loses_its_history(node, service):
    request = ApplyRequest(scope={"a": "b"}, schedules=[json_body({"name": "once", "routeId": "svc", "in": "PT1H"})])
    job = node.client.apply(request).create[0].id
    node.leap(HOUR)
    node.rows(job, 1)
    node.leap(31 * DAY)
    assert node.client.runs() == [] and [item.id for item in node.client.apply(request).unchanged] == [job]
    node.leap(2 * HOUR)
    assert len(service.calls) == 1


def test_an_undone_turn_whose_row_was_swept_is_listed_and_can_be_replayed(node, service):
    service.answers(503, 200)
    [row] = node.rows(job := node.create(), 1)
    node.client.pause(job)
    node.leap(31 * DAY)
    node.sql("DELETE FROM history")
    node.client.replace(job, node.payload(cron="@yearly", paused=False))
    assert [each.id for each in node.client.runs(undone=True)] == [row.id]
    assert replayed(node, "rows", rows=[row.id]) == 1 and service.calls[1].turn == service.calls[0].turn
