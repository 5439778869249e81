"""One outage is one message, and its end another."""

from meerkatctl.client import Filters, Match, ReplayRequest, Retry
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.metrics import scrape
from tests.support.waiting import until

GATHER = 30 * SECOND


def fail(node, service, count, **fields):
    service.answers((500, {}, b"ledger locked"))
    jobs = node.load(count, **fields)
    for job in jobs:
        node.rows(job, 1)
    service.answers(200)
    return jobs


def mend(node, *jobs):
    for job in jobs:
        node.client.run(job)
        until(lambda job=job: node.client.get(job).last_state == "done")


def test_an_outage_is_told_once_and_resolved_by_a_replay(node, service, pager):
    pager.watch(node)
    fail(node, service, 5)
    pager.after(node, GATHER - 2 * SECOND, 0)
    fail(node, service, 7)
    [first] = pager.after(node, SECOND, 1)
    assert first.items() > {"alert": "oncall", "kind": "undone", "state": "firing", "route": "svc", "count": 12}.items()
    assert len(first["schedules"]) == 10 and first["text"] == (
        "12 schedules on svc have undone turns since 12:00 UTC: 500 Internal Server Error: ledger locked. "
        "See: meerkatctl runs --undone --route svc"
    )
    node.restart()
    pager.after(node, DAY, 1)
    assert (
        [each.id for each in node.client.incidents()]
        == [each.id for each in node.client.status().incidents]
        == [first["id"]]
    )
    batch = node.client.create_batch(ReplayRequest(which="undone"), everything=True)
    until(lambda: not node.client.batch(batch.id).waiting)
    last = pager.after(node, 0, 2)[1]
    assert (last["id"], last["state"], last["count"], node.client.incidents()) == (first["id"], "resolved", 12, [])
    assert [each.state for each in node.client.incidents(with_resolved=True)] == ["resolved"]
    node.leap(31 * DAY)
    until(lambda: not node.client.incidents(with_resolved=True))


def test_only_an_incident_that_has_grown_is_told_again_and_no_sooner_than_repeat(node, service, pager):
    pager.watch(node)
    jobs = fail(node, service, 1)
    assert pager.after(node, GATHER, 1)[0]["text"].startswith("job-0 on svc has undone turns")
    jobs += fail(node, service, 2)
    pager.after(node, HOUR - 2 * SECOND, 1)
    assert pager.after(node, 0, 2)[1]["count"] == 3
    mend(node, jobs[0])
    node.client.delete(jobs[1])
    pager.after(node, 2 * HOUR, 2)
    node.client.delete(jobs[2])
    assert pager.after(node, 0, 3)[2]["state"] == "resolved"


def test_a_job_that_flaps_within_gather_is_never_told(node, service, pager):
    pager.watch(node)
    service.answers(*[500, 200] * 3)
    job = node.create(cron="@yearly")
    for rows in range(1, 7):
        node.client.run(job)
        node.rows(job, rows)
        pager.after(node, GATHER - 3 * SECOND, 0)
    assert node.client.incidents(with_resolved=True) == []


def test_a_retry_under_way_is_no_incident_and_after_counts_turns_in_a_row(node, service, pager):
    pager.watch(node, after=2, on=["undone"])
    service.answers(503, 500, 200, 500)
    job = node.create(every="PT1H", retry=Retry(backoff="PT1H"))
    for rows in range(1, 5):
        node.rows(job, rows)
        pager.after(node, HOUR - SECOND, 0)
    node.rows(job, 5)
    assert pager.after(node, GATHER, 1)[0]["count"] == 1


def test_each_alert_sees_what_it_matches(node, service, pager):
    for name, match in {"exact": {"team": "a"}, "search": {"team": "~^[ab]$"}, "none": {"team": "z"}}.items():
        pager.watch(node, name, match=Match(meta=match, route="svc"))
    for team in "abc":
        fail(node, service, 1, metadata={"team": team})
    assert {each["alert"]: each["count"] for each in pager.after(node, GATHER, 2)} == {"exact": 1, "search": 2}


def test_a_forgotten_pause_is_silent_and_a_finished_date_is_not(node, service, pager):
    pager.watch(node, on=["silent"])
    healthy, once = node.create(name="a", cron="@yearly"), node.create(name="b", expectWithin="PT1H")
    job = node.create(name="close", every="PT1H", expectWithin="PT26H")
    node.rows(job, 1)
    node.rows(once, 1)
    node.client.pause(job)
    succeeded_at = node.clock.now() / SECOND
    node.leap(26 * HOUR - 1)
    assert not node.client.get(job).silent and "counts as silent unless" in node.why(job)
    node.leap(1)
    assert [view.id for view in node.client.schedules(Filters(state="silent"))] == [job] and "been silent" in node.why(
        job
    )
    assert [view.id for view in node.client.schedules(sort="attention")] == [job, healthy, once]
    assert (node.client.schedules(Filters(state="failing")), node.client.status().failing) == ([], 0)
    metrics = scrape(node.root)
    assert (metrics["meerkat_silent_schedules",], metrics["meerkat_last_success_timestamp_seconds", "close", job]) == (
        1,
        succeeded_at,
    )
    [message] = pager.after(node, GATHER, 1)
    assert message["schedules"] == [{"id": job, "name": "close", "detail": "no success in 1d2h (paused by root)"}]
    node.client.resume(job)
    node.rows(job, 2)
    assert pager.after(node, 0, 2)[1]["state"] == "resolved" and not node.client.get(job).silent


def test_silence_counts_from_when_the_field_was_set_and_ends_with_it(node):
    job = node.create(cron="@yearly")
    node.leap(DAY)
    node.client.replace(job, node.payload(cron="@yearly", expectWithin="PT1H"))
    node.leap(HOUR - 1)
    assert not node.client.replace(job, node.payload(cron="0 0 29 2 *", expectWithin="PT1H")).silent
    node.leap(1)
    assert node.client.get(job).silent
    assert not node.client.replace(job, node.payload(cron="@yearly")).silent


def test_a_breakers_hold_is_told_even_through_the_held_route(node, service, pager):
    pager.watch(node)
    node.client.hold_route("pager")
    node.change_route(hold_after=1)
    service.answers(503)
    job = node.create()
    node.rows(job, 1)
    [message] = pager.after(node, GATHER, 1)
    assert (message["kind"], message["route"]) == ("route", "svc") and "503 Service Unavailable" in message["text"]
    node.rows(job, 2)
    service.answers(200)
    node.leap(MINUTE)
    node.rows(job, 3)
    assert pager.after(node, 0, 2)[1]["state"] == "resolved"


def test_turns_long_overdue_and_faulty_rows_are_the_clusters(node, service, pager):
    pager.watch(node, on=["cluster"])
    node.change_route(max_concurrent=1)
    service.answers(service.hold())
    node.load(3, timeout="PT2M")
    service.call(1)
    pager.after(node, 5 * MINUTE - 2 * SECOND, 0)
    assert node.client.incidents() == []
    assert "2 turns over five minutes overdue" in pager.after(node, GATHER, 1)[0]["text"]
    node.client.hold_route("svc")  # now they wait on purpose
    assert pager.after(node, 0, 2)[1]["state"] == "resolved"
    node.sql("UPDATE status SET fault = 'damaged' WHERE schedule_key = 3")
    assert "1 schedule set aside" in pager.after(node, GATHER, 3)[2]["text"]


def test_three_nodes_tell_once_and_a_dead_one_until_it_is_replaced(join, service, pager):
    nodes = [join(name) for name in "abc"]
    pager.watch(nodes[0], gather="PT1S")
    fail(nodes[0], service, 3)
    columns = "id, name, fires, lease, beats, seen_at, offers"
    nodes[0].sql(f"INSERT INTO live_node ({columns}) VALUES ('x', 'd', 1, 9, 0, ?, '[]')", nodes[0].clock.now())
    for _ in range(10):
        for node in nodes:
            node.leap(5 * SECOND)
    undone, cluster = pager.after(nodes[0], 0, 2)
    assert undone["count"] == 3 and "node d was given up for dead" in cluster["text"]
    join("e")
    assert pager.after(nodes[0], 0, 3)[2].items() > {"id": cluster["id"], "state": "resolved"}.items()
