from concurrent.futures import ThreadPoolExecutor

import psycopg

from meerkatctl.client import ApplyRequest
from tests.support.node import ok
from tests.support.waiting import until


def test_a_prune_spares_a_schedule_that_left_its_scope_meanwhile(join, url):
    node = join("a")
    job = node.create(cron="@yearly", metadata={"svc": "x"})
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as writer:
        writer.execute("SELECT * FROM status FOR UPDATE")
        request = ApplyRequest(scope={"svc": "x"}, schedules=[], prune=True, allow_empty=True)
        applying = thread.submit(node.client.apply, request)
        until(lambda: node.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        writer.execute("UPDATE metadata SET value = 'y'")
    assert (applying.result().delete, node.client.get(job).id) == ([], job)


def apply(node, status, *entries, **fields):
    request = {"scope": {"svc": "x"}, "schedules": [node.payload(**each) for each in entries]} | fields
    return ok(node.api.post("/api/schedules/apply", json=request), status)


def test_an_entry_matched_by_its_key_can_be_renamed(node):
    first = apply(node, 200, {"name": "old", "metadata": {"n": "1"}}, key="n")["create"][0]["id"]
    assert apply(node, 200, {"name": "new", "metadata": {"n": "1"}}, key="n")["update"] == [
        {"name": "new", "id": first, "changes": {"name": ["old", "new"]}}
    ]
    assert len(node.client.schedules()) == 1


def test_a_date_long_past_is_expired_and_not_created(node):
    assert apply(node, 200, {"at": "2001-01-01T00:00:00Z"})["expired"] == [{"name": "job"}]
    assert node.client.schedules() == []


def test_every_bad_entry_is_named_and_no_entry_is_applied(node):
    refusal = apply(node, 422, {}, {}, {"name": "b", "metadata": {"svc": "y"}}, {"name": "c", "routeId": "none"})
    assert [problem["entry"] for problem in refusal["problems"]] == [1, 2, 3]
    assert node.client.schedules() == []


def test_an_empty_scope_is_refused(node):
    assert apply(node, 422, {}, scope={})["field"] == "scope"
    assert node.client.schedules() == []


def test_two_schedules_that_match_one_entry_are_a_conflict(node):
    first = apply(node, 200, {"name": "new"})["create"][0]["id"]
    second = node.create(name="new", metadata={"svc": "x"})
    assert f"{first} and {second}" in apply(node, 409, {"name": "new"})["error"]
    assert len(node.client.schedules()) == 2
