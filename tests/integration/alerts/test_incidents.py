"""One outage is one message, and its end another."""

import pytest
from msgspec.structs import replace

from meerkat_daemon.alerts.use_cases import watching
from meerkatctl.client import Filters, Match, ReplayRequest, Report, Retry, Route
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.metrics import scrape
from tests.support.node import ok
from tests.support.turns import dismiss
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


def test_a_success_that_covers_undone_turns_resolves_their_incident(start_node, service, pager):
    pager.watch(node := start_node())
    [job] = fail(node, service, 1, every="PT1H", cumulative=True)
    pager.after(node, GATHER, 1)
    node.leap(HOUR)
    node.rows(job, 2)
    assert pager.after(node, 10 * MINUTE, 2)[-1]["state"] == "resolved" and node.client.runs(undone=True) == []


def test_an_outage_is_told_once_and_resolved_by_a_replay(node, service, pager):
    pager.watch(node, remind="PT0S")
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
    assert (last["id"], last["reason"], last["count"], node.client.incidents()) == (first["id"], "recovered", 12, [])
    assert [each.state for each in node.client.incidents(with_resolved=True)] == ["resolved"]
    node.leap(31 * DAY)
    until(lambda: not node.client.incidents(with_resolved=True))


def test_a_schedule_that_joins_is_told_after_gather_and_no_sooner_than_repeat(node, service, pager):
    pager.watch(node)
    jobs = fail(node, service, 2)
    pager.after(node, GATHER, 1)
    mend(node, jobs[0])
    service.answers(500)
    node.rows(payroll := node.create(name="payroll"), 1)
    pager.after(node, 5 * MINUTE - 2 * SECOND, 1)
    message = pager.after(node, 0, 2)[1]
    assert (message["count"], message["new"], message["schedules"][0]["id"]) == (2, 1, payroll)
    assert message["text"].startswith("New: payroll. 2 schedules on svc have undone turns")
    pager.after(node, HOUR, 2)
    fail(node, service, 1)
    pager.after(node, GATHER - SECOND, 2)
    pager.after(node, 0, 3)
    members = ok(node.root.get(f"/api/incidents/{message['id']}/schedules"))
    assert len(members) == 4 and {each["id"]: each["detail"] for each in members}[payroll].startswith("500")


def test_a_failure_that_was_written_before_the_last_look_but_is_seen_after_it_joins(node, service, pager):
    pager.watch(node)
    fail(node, service, 1)
    node.leap(SECOND)
    fail(node, service, 1)  # no look comes between this and the next line
    node.sql("UPDATE status SET written_at = written_at - 5000 WHERE written_at = ?", node.clock.now())
    node.leap(SECOND)
    until(lambda: node.client.incidents()[0].count == 2)


def test_a_new_cause_is_told_once(node, service, pager):
    pager.watch(node, repeat="PT1S")
    job = node.create(cron="@yearly", retry=Retry(attempts=1))
    for rows, (answer, messages) in enumerate([(500, 1), (500, 1), (502, 2), (None, 3), (500, 3)], 1):
        service.answers(answer)
        node.client.run(job)
        node.rows(job, rows)
        pager.after(node, GATHER, messages)


def test_it_reminds_until_it_is_acknowledged_and_again_after_something_new(node, service, pager):
    pager.watch(node)
    fail(node, service, 1)
    [first] = pager.after(node, GATHER, 1)
    pager.after(node, 4 * HOUR - 2 * SECOND, 1)
    assert pager.after(node, 0, 2)[1]["text"].startswith("Still open: job-0 on svc")
    assert ok(node.root.post(f"/api/incidents/{first['id']}/ack"))["acknowledgedBy"] == "root"
    pager.after(node, DAY, 2)
    fail(node, service, 1)
    assert "acknowledgedBy" not in pager.after(node, GATHER, 3)[2]
    pager.after(node, 4 * HOUR, 4)


def test_a_turn_that_is_made_good_within_gather_is_never_told(node, service, pager):
    pager.watch(node)
    jobs = fail(node, service, 1)
    pager.after(node, GATHER - 3 * SECOND, 0)
    mend(node, *jobs)
    pager.after(node, GATHER, 0)
    assert node.client.incidents(with_resolved=True) == []


def test_missed_turns_are_told_although_the_latest_has_succeeded(node, service, pager):
    pager.watch(node, on=["undone"])
    job = node.create(cron="@hourly", paused=True)
    node.leap(3 * HOUR)
    node.client.resume(job)
    node.rows(job, 2)
    assert "turns were missed, and a later one succeeded" in pager.after(node, GATHER, 1)[0]["text"]
    assert pager.after(node, 0, 2)[1]["reason"] == "recovered"
    for _ in range(4):
        pager.after(node, GATHER, 2)


def test_an_undone_turn_that_is_noticed_late_is_told_although_a_later_one_succeeds(node, service, pager):
    pager.watch(node, on=["undone"])
    [job] = fail(node, service, 1, every="P1D", retry={"attempts": 1})
    node.leap(2 * HOUR)  # the first look since the failure
    until(node.client.incidents)
    mend(node, job)
    assert [each["id"] for each in pager.after(node, GATHER, 1)[0]["schedules"]] == [job]


def test_a_job_that_fails_every_other_turn_is_told_once_as_flapping(node, service, pager):
    pager.watch(node, on=["undone"])
    service.answers(*[500, 200] * 5)
    job = node.create(every="PT10M")
    for rows, messages in enumerate([1, 2, 3, 3, 3, 3, 3, 3, 3, 3], 1):
        node.rows(job, rows)
        pager.after(node, GATHER, messages)
        node.leap(10 * MINUTE)
    node.client.pause(job)
    assert pager.messages[2]["flapping"] == 1 and "1 is flapping" in pager.messages[2]["text"]
    pager.after(node, 45 * MINUTE, 3)
    assert pager.after(node, 5 * MINUTE, 4)[3]["reason"] == "recovered"


def test_an_earlier_success_is_no_recovery_for_a_job_that_flaps_into_silence(node, pager):
    pager.watch(node, on=["silent"], repeat="PT1S")
    job = node.create(cron="@yearly", expectWithin="PT10M")
    for rows, (when_silent, when_mended) in enumerate([(1, 2), (3, 3)], 1):
        node.leap(10 * MINUTE)
        pager.after(node, GATHER, when_silent)
        node.client.run(job)
        node.rows(job, rows)
        pager.after(node, GATHER, when_mended)
    node.leap(10 * MINUTE)
    pager.after(node, GATHER, 3)
    node.client.replace(job, node.payload(cron="@yearly", expectWithin="P400D"))
    assert pager.after(node, GATHER, 4)[3]["reason"] == "unwatched"


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        (lambda node, job: node.client.delete(job), "deleted"),
        (lambda node, job: dismiss(node), "dismissed"),
        (lambda node, job: node.client.replace(job, node.payload(cron="@yearly", routeId="pager")), "unwatched"),
        (lambda node, job: node.client.put_alert(replace(node.client.alert("oncall"), after=2)), "unwatched"),
        (lambda node, job: node.client.put_alert(replace(node.client.alert("oncall"), on=["silent"])), "unwatched"),
    ],
)
def test_a_resolve_says_recovered_only_if_all_of_it_has(node, service, pager, end, reason):
    pager.watch(node, match=Match(route="svc"))
    mended, other = fail(node, service, 2)
    pager.after(node, GATHER, 1)
    mend(node, mended)
    pager.after(node, 0, 1)
    end(node, other)
    last = pager.after(node, 0, 2)[1]
    assert (last["state"], last["reason"], last["count"]) == ("resolved", reason, 2)
    assert f"({reason}): on svc, 1 schedule" in last["text"] and "and 1 schedule has since succeeded" in last["text"]


def test_removing_an_alert_resolves_its_incidents(node, service, pager):
    pager.watch(node)
    fail(node, service, 1)
    pager.after(node, GATHER, 1)
    node.client.delete_alert("oncall")
    assert pager.after(node, 0, 2)[1]["reason"] == "unwatched" and node.client.incidents() == []


def test_many_incidents_and_members_are_all_noticed_in_one_look(node, service, pager, monkeypatch):
    monkeypatch.setattr(watching, "_MEMBERS", 3)
    monkeypatch.setattr(watching, "_INCIDENTS", 2)
    pager.watch(node)
    for route in "abcde":
        node.client.put_route(Route(id=route, upstream=service.url))
        fail(node, service, 4, routeId=route)
    assert {each["route"]: each["count"] for each in pager.after(node, GATHER, 5)} == dict.fromkeys("abcde", 4)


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
    pager.watch(node, on=["route"])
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
    assert pager.after(node, 0, 2)[1]["reason"] == "recovered"


def test_a_team_hears_of_a_breaker_while_its_only_schedule_is_the_probe(node, service, pager):
    pager.watch(node, on=["route"], match=Match(meta={"team": "a"}), gather="PT1M")
    node.change_route(hold_after=1)
    service.answers(503, service.hold())
    node.rows(node.create(metadata={"team": "a"}), 1)
    pager.after(node, GATHER, 0)
    service.call(2)
    assert pager.after(node, MINUTE, 1)[0]["count"] == 1


@pytest.mark.parametrize("state", ["done", None], ids=["done", "open"])
def test_work_that_was_accepted_before_an_outage_has_no_say_in_its_end(node, service, pager, state):
    pager.watch(node, on=["route"])
    node.change_route(hold_after=1)
    service.answers(202, 503)
    accepted = node.create()
    until(lambda: node.client.get(accepted).run_state == "accepted")
    node.leap(SECOND)
    node.rows(node.create(retry={"attempts": 1}), 1)
    pager.after(node, GATHER, 1)
    node.client.report(accepted, Report(run=service.call().run, state=state))
    node.client.release_route("svc")
    assert pager.after(node, 0, 2)[1]["reason"] == "dismissed"


def test_overdue_turns_that_have_been_accepted_are_resolved_by_their_success(node, service, pager):
    pager.watch(node, on=["cluster"])
    node.change_route(max_concurrent=1)
    service.answers(service.hold(202), 202)
    jobs = node.load(2, timeout="PT2M")
    service.call(1)
    node.live(5 * MINUTE)
    pager.after(node, GATHER, 1)
    service.released.set()
    until(lambda: all(node.client.get(job).run_state == "accepted" for job in jobs))
    pager.after(node, 2 * SECOND, 1)
    node.client.report((late := service.call(2)).job, Report(run=late.run, state="done"))
    assert pager.after(node, 0, 2)[1]["reason"] == "recovered"


def test_turns_long_overdue_and_faulty_rows_are_the_clusters(node, service, pager):
    pager.watch(node, on=["cluster"])
    node.change_route(max_concurrent=1)
    service.answers(service.hold())
    node.load(3, timeout="PT2M")
    service.call(1)
    node.live(5 * MINUTE - SECOND)
    assert node.client.incidents() == []
    assert "2 turns over five minutes overdue" in pager.after(node, GATHER, 1)[0]["text"]
    node.client.hold_route("svc")  # now they wait on purpose
    assert pager.after(node, 0, 2)[1]["reason"] == "dismissed"
    node.sql("UPDATE status SET fault = 'damaged' WHERE schedule_key = (SELECT max(key) FROM schedule)")
    assert "1 schedule set aside" in pager.after(node, GATHER, 3)[2]["text"]


def test_a_resend_that_waits_is_a_backlog(node, service, pager):
    pager.watch(node, on=["backlog"])
    service.answers(service.hold())
    job = node.client.create(draft := node.payload(timeout="PT2M")).id
    service.call(1)
    node.client.hold_route("svc")
    node.restart()
    node.leap(HOUR - SECOND)
    node.client.replace(job, draft)  # which does not make it any younger
    assert node.client.incidents() == []
    assert "1 schedule, behind the hold" in pager.after(node, GATHER, 1)[0]["text"]


def test_a_resend_is_overdue_only_when_it_has_waited(join, service):
    def concerns():
        return [concern.kind for concern in idle.client.status().attention]

    node, idle = join("a"), join("b", firing="off")
    service.answers(service.hold())
    node.create(timeout="PT2M")
    service.call(1)
    node.stop()
    assert "overdue" not in concerns()
    idle.clock.advance(5 * MINUTE)
    assert "overdue" in concerns()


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
    nodes[1].restart()
    pager.after(nodes[0], 0, 2)
    join("e")
    assert pager.after(nodes[0], 0, 3)[2].items() > {"id": cluster["id"], "reason": "recovered"}.items()


@pytest.mark.parametrize("in_the_trash", [0, 2 * SECOND])
def test_a_schedule_that_comes_back_from_the_trash_in_trouble_is_in_the_incident_again(
    node, service, pager, in_the_trash
):
    pager.watch(node, on=["undone"], remind="PT0S")
    job, _ = fail(node, service, 2)
    pager.after(node, GATHER, 1)
    node.client.delete(job)
    node.leap(in_the_trash)
    node.client.restore(job)
    node.leap(2 * SECOND)
    assert [each.count for each in node.client.incidents()] == [2]
    dismiss(node)
    until(lambda: node.leap(2 * SECOND) or pager.messages[-1]["state"] == "resolved")
    assert "2 schedules have had the turns dismissed" in pager.messages[-1]["text"]


def test_a_schedule_that_joins_again_and_leaves_untold_still_decides_the_resolve(node, service, pager):
    pager.watch(node, on=["undone"])
    deleted, mended = fail(node, service, 2)
    pager.after(node, GATHER, 1)
    for act in (node.client.delete, node.client.restore, node.client.delete):
        act(deleted)
        node.leap(2 * SECOND)
    mend(node, mended)
    assert pager.after(node, GATHER, 2)[1]["reason"] == "deleted"
