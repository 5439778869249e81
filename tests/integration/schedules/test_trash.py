"""A delete can be undone, and a purge cannot."""

import pytest

from meerkat_daemon.db import tables
from meerkatctl.client import ApplyRequest, Client, Conflict, Context, Filters, NotFound, Route, json_body
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE
from tests.support.node import ok
from tests.support.paging import pages
from tests.support.waiting import until


def everything_stored(node):
    return repr([node.sql(f"SELECT * FROM {tables.name_of(table)}") for table in tables.ALL])


def apply(node, *entries, client=None, scope="b", **options):
    schedules = [json_body(node.payload(**entry)) for entry in entries]
    request = ApplyRequest(scope={"a": scope}, schedules=schedules, prune=True, allow_empty=True, **options)
    return (client or node.client).apply(request)


def test_a_deleted_schedule_is_gone_everywhere_and_comes_back_whole(node, service):
    client, job = node.client, node.create(every="PT1H", metadata={"a": "b"}, body={"z": 1, "a": 2})
    [row] = node.rows(job, 1)
    client.pause(job, note="corrupts data")
    before = client.get(job), client.runs(), client.versions(job), client.status().counts
    client.delete(job)
    assert (client.schedules(), client.runs(), sum(client.status().counts.values())) == ([], [], 0)
    for path in (f"schedules/{job}", f"schedules/{job}/versions", f"runs/{row.id}", f"runs/{row.run_id}"):
        ok(node.api.get(f"/api/{path}"), 404)
    [deleted] = ok(node.root.get("/api/trash"))
    assert deleted.items() > {"id": job, "deletedBy": "root", "deletedAt": node.clock.now() // 1000}.items()
    node.restart(after=6 * DAY)
    client = node.client
    assert (client.restore(job), client.runs(), client.versions(job), client.status().counts) == before
    assert client.deleted() == [] and client.schedules(Filters(meta={"a": "b"})) == [before[0]]
    assert len(service.calls) == 1
    with pytest.raises(NotFound, match="in the trash"):
        client.restore(job)


def test_what_was_finished_open_or_fell_due_meanwhile(node, service):
    service.answers(200, 202, 200)
    node.rows(finished := node.create(), 1)
    running = node.create()
    service.call(2)
    hourly, too_late = node.create(cron="@hourly"), node.create(at=node.moment(HOUR), catchUp=60)
    for job in (finished, running, hourly, too_late):
        node.client.delete(job)
    node.leap(3 * HOUR + MINUTE)
    assert len(node.client.restore_matching(everything=True)) == 4
    expected = {finished: ["done"], running: ["cancelled"], hourly: ["dropped", "done"], too_late: ["dropped"]}
    assert {job: [row.state for row in node.rows(job, len(states))] for job, states in expected.items()} == expected
    assert len(service.calls) == 3


def test_the_trash_takes_the_lists_filters_and_its_own(node):
    jobs = [node.create(name=f"job {n}", cron="@yearly", metadata={"n": str(n)}, paused=n == 2) for n in range(3)]
    node.client.delete(jobs[0])
    node.leap(HOUR)
    bob = node.http(node.mint("operator", name="bob").token, console=True)
    for job in jobs[1:]:
        ok(bob.delete(f"/api/schedules/{job}"), 204)
    for query, places in {
        "": [2, 1, 0],
        "meta.n=1&route=svc": [1],
        "meta.n=~[01]": [1, 0],
        "q=JOB 0": [0],
        "state=paused&pausedBy=tests": [2],
        "deletedBy=bob&name=job 1": [1],
        f"since={node.moment(-MINUTE)}": [2, 1],
    }.items():
        found = [item["id"] for page in pages(node.root, f"/api/trash?limit=2&{query}") for item in page]
        assert found == [jobs[place] for place in places], query
    ok(bob.post("/api/trash/restore"), 422)
    assert [item["id"] for item in ok(bob.post("/api/trash/restore?deletedBy=bob"))] == [jobs[2], jobs[1]]


def test_nothing_comes_back_while_a_route_is_gone(node, service):
    node.client.put_route(Route(id="other", upstream=service.url))
    for route in ("other", "svc"):
        node.client.delete(node.create(routeId=route, cron="@yearly"))
    node.client.delete_route("other")
    with pytest.raises(Conflict, match="there is no route 'other'"):
        node.client.restore_matching(everything=True)
    assert len(node.client.deleted()) == 2


@pytest.mark.parametrize("how", ["purge", "purge from the trash", "trashDays 0", "age"])
def test_erasing_leaves_nothing_of_the_body_or_the_metadata(node, service, how):
    node.change_route(keep_answers=True)
    service.answers((500, {}, b"no such private-body"))
    written = {"every": "P30D", "body": "private-body", "metadata": {"user": "private-value"}}
    job = node.client.create(node.payload(**written), idempotency_key="k").id
    node.rows(job, 1)
    node.client.replace(job, node.payload(**written | {"body": "private-body 2", "metadata": {"private-key": ""}}))
    assert "private" in everything_stored(node)
    if how == "trashDays 0":
        node.client.set_retention(trash_days=0)
    node.client.delete(job, purge=how == "purge")
    if how == "purge from the trash":
        node.client.delete(job, purge=True)
    elif how == "age":
        node.leap(7 * DAY - HOUR)
        assert node.client.deleted()
        node.leap(HOUR)
    until(lambda: "private" not in everything_stored(node))
    assert node.client.deleted() == node.sql("SELECT * FROM turn") == []


def test_a_setting_that_is_left_out_stays(start_node):
    root = start_node().root
    ok(root.put("/api/settings/schedules", json={"retentionDays": 9, "trashDays": 2}))
    kept = {"retentionDays": 10, "trashDays": 2, "auditDays": 0}
    assert ok(root.put("/api/settings/schedules", json={"retentionDays": 10})) == kept
    assert ok(root.put("/api/settings/schedules", json={"trashDays": -1}), 422)["field"] == "trashDays"


def test_apply_restores_what_its_own_scope_pruned_and_then_updates_it(node, service):
    launch, digest = {"name": "launch", "at": node.moment()}, {"name": "digest", "every": "P7D"}
    by_hand = {"name": "by hand", "cron": "@yearly"}
    first = apply(node, launch, digest, by_hand).create
    assert [(item.rule, item.path, item.warnings) for item in first[1:]] == [
        ("every 7d", "/jobs/close", ["It will fire at once."]),
        ("@yearly (UTC)", "/jobs/close", []),
    ]
    ids = [item.id for item in first]
    histories = [node.rows(job, 1) for job in ids[:2]]
    node.client.pause(ids[1], note="corrupts data")
    node.client.delete(ids[2])
    with Client(Context(url=node.url, token=node.mint(name="ci").token)) as ci:
        warnings = apply(node, client=ci).delete[1].warnings
    assert warnings == ["It is paused by root (corrupts data)."]
    assert not apply(node, digest, scope="other", dry_run=True).create[0].restored
    for dry_run in (True, False):
        plan = apply(node, launch, digest | {"path": "/v2"}, by_hand, dry_run=dry_run).create
        assert [(item.restored, item.warnings) for item in plan] == [(True, []), (True, []), (False, [])]
        assert [item.id for item in plan[:2]] == ids[:2] and plan[1].changes == {"path": ("/jobs/close", "/v2")}
    node.settle()
    view = node.client.get(ids[1])
    assert (view.path, view.pause_note, len(service.calls)) == ("/v2", "corrupts data", 2)
    assert [node.rows(job, 1) for job in ids[:2]] == histories
    assert [each.action for each in node.client.versions(ids[1])] == ["update", "pause", "create"]


def test_a_bounded_token_reaches_only_its_own_in_the_trash(node, service):
    node.client.put_route(Route(id="other", upstream=service.url))
    entries = [{"name": route, "routeId": route, "cron": "@yearly"} for route in ("svc", "other")]
    mine, theirs = (item.id for item in apply(node, *entries).create)
    apply(node)
    with Client(Context(url=node.url, token=node.mint(routes=["svc"]).token)) as client:
        assert [each.id for each in client.deleted()] == [mine]
        for attempt in (client.restore, lambda job: client.delete(job, purge=True)):
            with pytest.raises(NotFound):
                attempt(theirs)
        assert not apply(node, {"name": "other", "cron": "@yearly"}, client=client).create[0].restored
        assert [each.id for each in client.restore_matching(everything=True)] == [mine]
