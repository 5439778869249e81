"""Actions on every schedule that matches."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from meerkat_daemon.schedules.use_cases import reading
from meerkat_daemon.schedules.use_cases import reading as queries
from meerkatctl.client import ApplyRequest, Filters, Invalid, json_body
from tests.support.node import ok
from tests.support.waiting import until


def test_a_users_name_is_no_pattern_unless_that_is_asked_for(sh):
    for user in "abc":
        sh.node.create(cron="@yearly", metadata={"user": user})
    with pytest.raises(Invalid, match="patterns=true"):
        sh.node.client.delete_matching(Filters(meta={"user": "~"}))
    assert len(sh.node.client.delete_matching(Filters(meta={"user": "~a"}), patterns=True)) == 1
    assert "deleted" in sh("schedule delete --meta user=~b --yes").err
    assert [view.metadata for view in sh.node.client.schedules()] == [{"user": "c"}]


@pytest.mark.parametrize("request_line", ["DELETE ", "POST /pause", "POST /resume"])
def test_the_filter_is_held_against_each_schedule_again_under_its_lock(node, monkeypatch, request_line):
    method, path = request_line.split(" ")
    is_paused, to_act_on = path == "/resume", reading.to_act_on
    stays, leaves = (node.create(cron="@yearly", metadata={"a": "b"}, paused=is_paused) for _ in range(2))

    async def edit_after_finding(*arguments):
        keys = await to_act_on(*arguments)
        await asyncio.to_thread(node.client.replace, leaves, node.payload(cron="@yearly"))
        return keys

    monkeypatch.setattr(queries, "to_act_on", edit_after_finding)
    assert [each["id"] for each in ok(node.api.request(method, f"/api/schedules{path}?meta.a=b"))] == [stays]
    assert node.client.get(leaves).paused == is_paused


def test_a_delete_has_finished_when_its_answer_begins(node):
    node.load(1000, cron="@yearly")
    with node.api.stream("DELETE", "/api/schedules?route=svc") as answer:
        assert answer.status_code == 200
    assert not node.client.schedules() and len(node.client.deleted()) == 1000


def test_an_apply_whose_plan_goes_stale_takes_no_lock_out_of_order(join, url):
    """It holds the second schedule and finds that it now needs the first, as a bulk pause would hold that."""
    node = join("a")

    def request(*paths):
        entries = [json_body(node.payload(name=str(n), cron="@yearly", path=path)) for n, path in enumerate(paths)]
        return ApplyRequest(scope={"a": "b"}, schedules=entries)

    def awaits_a_lock(blocker):
        return node.sql("SELECT 1 FROM pg_stat_activity WHERE ? = ANY(pg_blocking_pids(pid))", blocker.info.backend_pid)

    first, _ = (item.id for item in node.client.apply(request("/", "/")).create)
    [lower], [higher] = node.sql("SELECT key FROM schedule ORDER BY key")  # a plan that goes stale skips some keys
    lock = "SELECT FROM status WHERE schedule_key = %s FOR UPDATE"
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as delay, psycopg.connect(url) as bulk:
        delay.execute(lock, [higher])
        applying = thread.submit(node.client.apply, request("/", "/v2"))
        until(lambda: awaits_a_lock(delay))
        node.client.replace(first, node.payload(name="0", cron="@yearly", path="/edited", metadata={"a": "b"}))
        bulk.execute(lock, [lower])
        delay.rollback()
        until(lambda: awaits_a_lock(bulk))
        bulk.execute(f"{lock} NOWAIT", [higher])
    assert len(applying.result().update) == 2


def test_a_command_that_writes_names_its_context_when_there_are_several(sh):
    def add(name):
        sh(f"context add {name} --url {sh.node.url} --token -", stdin=sh.node.client.context.token)

    create = "--context prod schedule create job --route svc --cron @yearly"
    add("prod")
    assert "context" not in sh(create).err
    add("staging")
    assert sh(create).err.startswith("context: prod\n")
    assert "context" not in sh("--context prod schedule list").err
