"""Writes that come together are committed together, and each has its own answer."""

import asyncio

import psycopg
import pytest

from meerkat_daemon.operations.operation import Actor
from meerkat_daemon.schedules.use_cases import creation
from meerkat_daemon.schedules.use_cases.creation import Creation, Once
from meerkat_daemon.turns.use_cases import answers
from meerkatctl.client import Conflict, NotFound, Report
from meerkatctl.core.schedules.checks import CheckedDraft
from tests.support.life import spec_of
from tests.support.waiting import until


def together(node, *requests):
    async def all_at_once():
        return await asyncio.gather(*(service(*arguments) for service, *arguments in requests), return_exceptions=True)

    return node.wait_for(all_at_once())


def actor(node, **bounds):
    return Actor(node.daemon.parts.resources, node.mint(**bounds))


def create(by, name, key="", **fields):
    draft = CheckedDraft(spec_of(name=name, cron="@yearly", **fields), None)
    return creation.create, by, Creation(draft, Once.of(by.token.id, key, draft) if key else None)


@pytest.fixture
def commits(node, monkeypatch):
    store, seen = node.daemon.store, []
    write = store.write
    node.settle()
    monkeypatch.setattr(store, "write", lambda work: seen.append(work) or write(work))
    return seen


def test_creates_share_a_commit_and_keep_their_own_answers_and_authors(node, commits):
    one, bounded = actor(node, name="one"), actor(node, name="bounded", roles=["r"])
    commits.clear()
    requests = create(one, "a"), create(one, "b", routeId="no"), create(bounded, "c", role="x"), create(bounded, "d")
    first, unknown, forbidden, last = together(node, *requests)
    assert (len(commits), unknown.status, forbidden.status) == (1, 422, 403)
    assert [view.id for view in node.client.schedules()] == [first.id, last.id]
    assert {(entry.actor, entry.detail) for entry in node.client.audit(limit=2)} == {("one", "a"), ("bounded", "d")}


def test_one_idempotency_key_in_one_group_makes_one_schedule(node):
    by = actor(node)
    first, repeat, other_body = together(node, create(by, "a", "k"), create(by, "a", "k"), create(by, "b", "k"))
    assert ([first.id], type(other_body)) == ([view.id for view in node.client.schedules()], Conflict)
    assert repeat.id == first.id


def test_a_refused_create_does_not_take_its_idempotency_key(node):
    by = actor(node)
    _, made = together(node, create(by, "a", "k", routeId="no"), create(by, "b", "k"))
    assert made.spec.name == "b"


def test_a_row_that_the_database_refuses_fails_no_other_of_its_group(node):
    node.sql("CREATE UNIQUE INDEX only_one ON schedule (name)")
    by = actor(node)
    node.create(name="taken", cron="@yearly")
    made, refused = together(node, create(by, "free"), create(by, "taken"))
    assert (node.client.get(made.id).name, refused.status) == ("free", 500)


def accepted(node, service, count):
    service.answers(202)
    jobs = [node.create() for _ in range(count)]
    until(lambda: all(node.client.get(job).run_state == "accepted" for job in jobs))
    return [(job, node.client.get(job).run_id) for job in jobs]


def test_reports_share_a_commit(node, service, commits):
    by, runs = actor(node), accepted(node, service, 3)
    commits.clear()
    together(node, *((answers.report, by, job, Report(run=run, state="done")) for job, run in runs))
    assert (len(commits), [row.state for row in node.client.runs()]) == (1, ["done"] * 3)


def test_each_report_of_a_group_has_its_own_answer(node, service):
    by, stranger, [(job, run)] = actor(node), actor(node, routes=["other"]), accepted(node, service, 1)
    said = together(
        node,
        (answers.report, stranger, job, Report(run=run, state="done")),
        (answers.report, by, job, Report(run="never")),
        (answers.report, by, job, Report(run=run, progress=40)),
    )
    assert ([type(each) for each in said], node.client.get(job).progress) == ([NotFound, Conflict, type(None)], 40)


def test_a_report_whose_schedule_is_held_keeps_no_other_waiting(join, service):
    node = join("a")
    by, [(held, held_run), (free, free_run)] = actor(node), accepted(node, service, 2)

    async def both():
        waiting = asyncio.create_task(answers.report(by, held, Report(run=held_run, state="done")))
        await asyncio.create_task(answers.report(by, free, Report(run=free_run, state="done")))
        return waiting

    with psycopg.connect(node.settings.db) as holder:
        holder.execute("SELECT FROM status JOIN schedule ON key = schedule_key WHERE id = %s FOR UPDATE", [held])
        assert not node.wait_for(both()).done()
    assert node.rows(held, 1)[0].state == "done"
