"""On SQLite a large apply writes in stages, and is still all or nothing."""

import asyncio
from collections import Counter

import pytest

from meerkat_daemon.services import apply
from meerkatctl.client import ApplyRequest, Filters, Refusal, json_body
from meerkatctl.core.values.durations import DAY
from tests.support.waiting import until


@pytest.fixture
def node(start_node, monkeypatch):
    monkeypatch.setattr(apply, "_BATCH", 2)
    return start_node()


def five(node, **options):
    entries = [json_body(node.payload(name=str(number), cron="@yearly")) for number in range(5)]
    return ApplyRequest(scope={"a": "b"}, schedules=entries, **options)


def rows(node):
    return node.sql("SELECT (SELECT count(*) FROM schedule), (SELECT count(*) FROM metadata)")[0]


@pytest.fixture
def before_the_last_stage(monkeypatch):
    def do(action):
        async def write_afterwards(*arguments, write=apply._write):
            await asyncio.to_thread(action)
            return await write(*arguments)

        monkeypatch.setattr(apply, "_write", write_afterwards)

    return do


def test_calls_go_on_between_the_stages_and_nothing_shows(node, before_the_last_stage):
    seen = []

    def look():
        seen.append((rows(node), node.client.schedules(), len(node.client.apply(five(node, dry_run=True)).create)))
        node.rows(node.create(), 1)

    before_the_last_stage(look)
    assert len(node.client.apply(five(node)).create) == 5
    assert (seen, len(node.client.schedules())) == ([((5, 5), [], 5)], 6)


def test_a_plan_that_goes_stale_between_the_stages_is_made_again(node, before_the_last_stage):
    before_the_last_stage(lambda: node.create(name="0", cron="@yearly", metadata={"a": "b"}))
    plan = node.client.apply(five(node))
    assert (len(plan.create), len(plan.unchanged), rows(node)) == (4, 1, (5, 5))


def test_an_apply_that_fails_at_the_end_leaves_nothing(node, before_the_last_stage):
    before_the_last_stage(lambda: node.client.delete_route("svc", force=True))
    with pytest.raises(Refusal, match="svc"):
        node.client.apply(five(node))
    assert rows(node) == (0, 0)
    assert node.wait_for(node.daemon.store.write(lambda tx: tx.sql("SELECT * FROM sqlite_temp_schema"))) == []


def test_a_start_discards_what_a_crash_left_staged(node):
    node.client.apply(five(node))
    node.sql("DELETE FROM status WHERE schedule_key > 1")
    node.restart()
    until(lambda: rows(node) == (1, 1))


def test_an_edit_made_ahead_gives_way_to_what_has_happened_since(node, service, before_the_last_stage):
    ran, calling, paused, _, _ = [item.id for item in node.client.apply(five(node)).create]
    service.answers(200, service.hold())

    def meanwhile():
        node.client.run(ran)
        node.rows(ran, 1)
        node.client.run(calling)
        service.call(2)
        node.client.pause(paused)

    before_the_last_stage(meanwhile)
    entries = [node.payload(name=str(n), cron="@daily", roles=["r"] * (n % 2), metadata={"n": "m"}) for n in range(5)]
    node.client.apply(ApplyRequest(scope={"a": "b"}, schedules=[*map(json_body, entries)]))
    views = node.client.schedules(Filters(meta={"n": "m"}))
    assert [(view.cron, view.state, view.last_state) for view in views] == [
        ("@daily", "waiting", "done"),
        ("@daily", "running", None),
        ("@daily", "paused", None),
        *[("@daily", "waiting", None)] * 2,
    ]
    assert {state: count for state, count in node.client.status().counts.items() if count} == Counter(
        view.state for view in views
    )
    service.released.set()
    node.rows(calling, 1)
    node.leap(DAY)
    assert [len(node.rows(view.id, 1)) for view in views[3:]] == [1, 1]
