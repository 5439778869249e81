import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from meerkat_daemon.schedules.use_cases import apply as applying
from meerkatctl.client import ApplyRequest, Filters, Refusal, json_body
from meerkatctl.core.values.durations import DAY
from tests.support.node import ok
from tests.support.waiting import until


def test_a_prune_spares_a_schedule_that_left_its_scope_meanwhile(join, url):
    node = join("a")
    job = node.create(cron="@yearly", metadata={"svc": "x"})
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as writer:
        writer.execute("SELECT * FROM status FOR UPDATE")
        request = ApplyRequest(scope={"svc": "x"}, schedules=[], prune=True, allow_empty=True, adopt=True)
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
    first, second = (node.create(name="new", metadata={"svc": "x"}) for _ in range(2))
    assert f"{first} and {second}" in apply(node, 409, {"name": "new"})["error"]
    assert len(node.client.schedules()) == 2


@pytest.fixture
def before_the_write(monkeypatch):
    """Does something once, between the drafting of an apply's statements and its transaction."""
    actions, writes = [], applying.writes

    def writes_afterwards(use_case):
        async def write(*arguments):
            if actions and use_case is applying._write:
                await asyncio.to_thread(actions.pop())
            return await writes(use_case)(*arguments)

        return write

    monkeypatch.setattr(applying, "writes", writes_afterwards)
    return actions.append


def five(node, **fields):
    entries = [json_body(node.payload(name=str(number), **{"cron": "@yearly"} | fields)) for number in range(5)]
    return ApplyRequest(scope={"a": "b"}, schedules=entries)


def test_a_plan_that_goes_stale_is_made_again(node, before_the_write):
    before_the_write(lambda: node.create(name="0", cron="@yearly", metadata={"a": "b"}))
    plan = node.client.apply(five(node))
    assert (len(plan.create), len(plan.unchanged), len(node.client.schedules())) == (4, 1, 5)


def test_an_apply_that_fails_at_the_end_leaves_nothing(node, before_the_write):
    before_the_write(lambda: node.client.delete_route("svc", force=True))
    with pytest.raises(Refusal, match="svc"):
        node.client.apply(five(node))
    assert node.sql("SELECT (SELECT count(*) FROM schedule), (SELECT count(*) FROM metadata)") == [(0, 0)]


def test_an_edit_made_ahead_gives_way_to_what_has_happened_since(node, service, before_the_write):
    ran, calling, paused, _, _ = [item.id for item in node.client.apply(five(node)).create]
    service.answers(200, service.hold())

    def meanwhile():
        node.client.run(ran)
        node.rows(ran, 1)
        node.client.run(calling)
        service.call(2)
        node.client.pause(paused)

    before_the_write(meanwhile)
    node.client.apply(five(node, cron="@daily", roles=["r"], metadata={"n": "m"}))
    views = node.client.schedules(Filters(meta={"n": "m"}))
    assert [(view.cron, view.state, view.last_state) for view in views] == [
        ("@daily", "waiting", "done"),
        ("@daily", "running", None),
        ("@daily", "paused", None),
        *[("@daily", "waiting", None)] * 2,
    ]
    assert +Counter(node.client.status().counts) == Counter(view.state for view in views)
    service.released.set()
    node.rows(calling, 1)
    node.leap(DAY)
    assert [len(node.rows(view.id, 1)) for view in views[3:]] == [1, 1]


def test_what_an_application_writes_beside_a_scope_does_not_hold_up_its_apply(node, before_the_write, monkeypatch):
    carts = [node.client.upsert({"a": "b", "cart": cart}, node.payload(cron="@yearly")).id for cart in (1, 2)]

    def meanwhile():
        node.client.delete(carts[0])
        for cart in (2, 3):
            node.client.upsert({"a": "b", "cart": cart}, node.payload(cron="@daily"))

    before_the_write(meanwhile)
    monkeypatch.setattr(applying, "_MAX_PLANS", 1)
    assert len(node.client.apply(five(node)).create) == 5
