"""Faults that the stories of test_every_turn.py found, each in its shortest form."""

from meerkatctl.core.values.durations import DAY
from tests.support.node import ok


def counts(node):
    [row] = ok(node.api.get("/api/report", params={"since": node.moment(-7 * DAY)}))
    return {name: row[name] for name in ("due", "owed", "done", "undone", "skipped") if row[name]}


def test_a_backfilled_turn_that_failed_is_undone_although_its_retry_was_brought_forward_and_withdrawn(node, service):
    service.answers(503)
    job = node.create(cron="0 9 * * *")
    backfill = {"which": "calendar", "since": node.moment(-DAY)}
    batch = ok(node.api.post("/api/replays", params={"schedule": job}, json=backfill), 202)
    [row] = node.rows(job, 1)
    ok(node.root.put("/api/routes/svc/hold", json={}))
    node.client.run(job, replay_of=row.id)
    ok(node.api.delete(f"/api/replays/{batch['id']}"))
    assert counts(node) == {"due": 1, "undone": 1}
    assert node.client.runs(job, undone=True) == [row]


def test_run_now_sends_an_undone_date_although_a_replay_of_another_turn_has_succeeded_since(node, service):
    service.answers(200, 500, 200)
    job = node.create(at=node.moment(-DAY))
    [earlier] = node.rows(job, 1)
    node.client.replace(job, node.payload())
    node.rows(job, 2)
    node.client.run(job, replay_of=earlier.id)
    node.rows(job, 3)
    node.client.run(job)
    node.rows(job, 4)
    assert service.call(4).turn == service.call(2).turn
    assert counts(node) == {"due": 2, "done": 2}
