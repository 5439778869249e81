"""On SQLite a large apply writes in stages, and is still all or nothing."""

import asyncio

import pytest

from meerkat_daemon.services import apply
from meerkatctl.client import ApplyRequest, Refusal, json_body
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


def test_a_start_discards_what_a_crash_left_staged(node):
    node.client.apply(five(node))
    node.sql("DELETE FROM standing WHERE schedule_key > 1")
    node.restart()
    until(lambda: rows(node) == (1, 1))
