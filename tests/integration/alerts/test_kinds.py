"""What else an alert watches, and when it keeps quiet."""

import pytest

from meerkat_daemon.turns.queries import backlog as backlog_queries
from meerkatctl.client import Alert, Match, Report, Route
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.integration.alerts.test_incidents import GATHER, fail
from tests.support.metrics import scrape
from tests.support.node import ok
from tests.support.turns import replay
from tests.support.waiting import until


def test_a_turn_that_has_failed_three_attempts_is_told_while_it_is_still_retried(node, service, pager):
    pager.watch(node, on=["undone"])
    service.answers(503, 503, 503, 200)
    job = node.create()
    for rows in (1, 2):
        node.rows(job, rows)
        pager.after(node, 2 * MINUTE, 0)
    node.rows(job, 3)
    assert "503" in pager.after(node, GATHER, 1)[0]["text"] and node.client.status().undone == 0
    node.leap(10 * MINUTE)
    node.rows(job, 4)
    assert pager.after(node, 0, 2)[1]["reason"] == "recovered"


@pytest.fixture
def struggling(node, service, pager):
    """A schedule whose turn has failed three attempts, has been told of, and will be tried again in a day."""
    pager.watch(node, on=["undone"], remind="PT0S")
    service.answers(200, 503, 503, (503, {"Retry-After": 86400}, b""), 200)
    node.client.run(job := node.create(cron="1 12 7 1 *", retry={"attempts": 9, "backoff": "PT1S"}))
    for rows in (1, 2, 3):
        node.rows(job, rows)
        node.leap(MINUTE)
    node.rows(job, 4)
    pager.after(node, GATHER, 1)
    assert node.client.status().undone == 0
    return job


def test_another_turns_success_is_no_recovery_for_one_that_is_still_retried(node, pager, struggling):
    node.client.run(struggling, replay_of=node.rows(struggling, 4)[0].id)
    assert node.rows(struggling, 5)[4].state == "done"
    pager.after(node, 10 * MINUTE, 1)
    node.client.run(struggling)
    node.rows(struggling, 6)
    assert pager.after(node, 0, 2)[1]["reason"] == "recovered"


@pytest.mark.parametrize("how", ["run", "replay", "deferral"])
def test_new_attempts_do_not_end_the_page_of_a_turn_that_is_still_not_done(node, service, pager, struggling, how):
    service.answers((424, {"Retry-After": 7200}, b"") if how == "deferral" else 202)
    if how == "deferral":
        node.leap(DAY)
    else:
        node.client.run(struggling, replay_of=node.rows(struggling, 4)[3].id if how == "replay" else None)
    until(lambda: node.client.get(struggling).run_state == "accepted" or len(node.client.runs(struggling)) == 5)
    pager.after(node, 2 * SECOND, 1)
    assert [each.count for each in node.client.incidents()] == [1]


@pytest.mark.parametrize("reason", ["recovered", "dismissed"])
def test_a_run_that_only_says_the_same_is_stuck(start_node, db, service, pager, reason):
    pager.watch(node := start_node(db=db, lease=DAY), on=["stuck"])
    service.answers(202)
    job = node.create()
    until(lambda: node.client.get(job).run_state == "accepted")
    pager.after(node, HOUR - 2 * SECOND, 0)
    assert node.client.incidents() == []
    assert "job on svc has had a run stuck" in pager.after(node, GATHER, 1)[0]["text"]
    if reason == "recovered":
        node.client.report(job, Report(run=service.call().run, progress=5))
    else:
        node.client.cancel(job)
    assert pager.after(node, 0, 2)[1]["reason"] == reason


def test_a_backlog_behind_a_retry_after_says_so(start_node, service, pager):
    pager.watch(node := start_node(), on=["backlog"])
    node.change_route(rate="1/s")
    service.answers((429, {"Retry-After": "3600"}, b""))
    node.load(3)
    for calls in (1, 2):
        service.call(calls)
        until(lambda: node.client.route("svc").hold)
        node.leap(HOUR if calls == 1 else 0)
    assert "behind the wait that its service asked for" in pager.after(node, GATHER, 1)[0]["text"]


@pytest.mark.parametrize("status", [503, 424])
def test_a_turn_that_is_put_off_for_hours_is_a_backlog(node, service, pager, status):
    pager.watch(node, on=["backlog"], remind="PT0S")
    service.answers(*[(status, {"Retry-After": 2 * 3600}, b"")] * 2, 200)
    node.rows(job := node.create(at=node.moment(-5 * HOUR)), 1)
    pager.after(node, 59 * MINUTE, 0)
    assert node.daemon.parts.watcher.next_at - node.clock.now() < MINUTE  # which a test's `advance` goes by
    pager.after(node, MINUTE, 0)
    [message] = pager.after(node, GATHER, 1)
    assert "still retried or deferred" in message["text"] and message["schedules"][0]["id"] == job
    for rows in (2, 3):
        pager.after(node, 0, 1)
        node.leap(2 * HOUR)
        node.rows(job, rows)
    assert pager.after(node, 0, 2)[1]["reason"] == "recovered"


@pytest.mark.parametrize("meanwhile", ["its try is accepted", "it is run by hand", "another turn succeeds"])
def test_a_deferred_turn_stays_a_backlog_until_it_ends(start_node, service, pager, meanwhile):
    pager.watch(node := start_node(lease=DAY), on=["backlog"], remind="PT0S")
    service.answers(200, (424, {"Retry-After": 7200}, b""), 200 if meanwhile == "another turn succeeds" else 202)
    job = node.create(cron="@yearly")
    for rows in (1, 2):
        node.client.run(job)
        done = node.rows(job, rows)[0]
    node.leap(HOUR)
    pager.after(node, GATHER, 1)
    if meanwhile == "its try is accepted":
        node.leap(HOUR)
    else:
        node.client.run(job, replay_of=done.id if meanwhile == "another turn succeeds" else None)
    until(lambda: node.client.get(job).run_state == "accepted" or len(node.client.runs(job)) == 3)
    service.answers(200)
    node.rows(node.create(), 1)
    pager.after(node, 2 * SECOND, 1)


def test_long_work_is_no_backlog_for_an_earlier_failure(start_node, service, pager):
    pager.watch(node := start_node(lease=DAY), on=["backlog"])
    service.answers(503, 202)
    node.rows(job := node.create(), 1)
    node.leap(MINUTE)
    until(lambda: node.client.get(job).run_state == "accepted")
    node.leap(2 * HOUR)
    pager.after(node, GATHER, 0)


def test_a_retry_that_was_in_flight_as_its_backlog_opened_recovers_it(start_node, service, pager):
    pager.watch(node := start_node(), on=["backlog"])
    service.answers((424, {"Retry-After": 3590}, b""), service.hold())
    node.rows(job := node.create(timeout="PT2M"), 1)
    node.leap(3590 * SECOND)
    service.call(2)
    node.leap(10 * SECOND)
    pager.after(node, GATHER, 1)
    service.released.set()
    node.rows(job, 2)
    assert pager.after(node, 0, 2)[1]["reason"] == "recovered"


def test_one_deferred_turn_hides_no_later_backlog(node, service, pager):
    pager.watch(node, on=["backlog"], remind="PT0S")
    service.answers((424, {"Retry-After": 86400}, b""))
    node.rows(node.create(), 1)
    node.leap(HOUR)
    pager.after(node, GATHER, 1)
    node.client.hold_route("svc")
    node.load(5)
    node.leap(HOUR)
    assert "6 schedules, behind the hold of root" in pager.after(node, GATHER, 2)[1]["text"]


def test_another_teams_turn_hides_no_held_batch_and_no_schedule_counts_twice(node, service, pager):
    fail(node, service, 1, metadata={"team": "a"})
    fail(node, service, 1, every="PT1M")
    pager.watch(node, "team", on=["backlog"], match=Match(meta={"team": "a"}))
    pager.watch(node, on=["backlog"])
    node.client.hold_route("svc")
    replay(node)
    node.leap(2 * HOUR)
    assert {it["alert"]: it["count"] for it in pager.after(node, GATHER, 2)} == {"team": 1, "oncall": 2}


def test_turns_behind_a_hold_with_no_end_are_a_backlog(node, service, pager):
    pager.watch(node, on=["backlog"])
    node.client.hold_route("svc", note="migrating")
    job = node.create()
    pager.after(node, HOUR - 2 * SECOND, 0)
    assert "1 schedule, behind the hold of root (migrating)" in pager.after(node, GATHER, 1)[0]["text"]
    node.client.release_route("svc")
    node.rows(job, 1)
    assert pager.after(node, 0, 2)[1]["reason"] == "recovered"


def test_status_counts_what_is_owed_whatever_it_waits_for(node, service):
    started = node.clock.now() // SECOND
    service.answers(500, (424, {"Retry-After": 36000}, b""), 202)
    for _ in range(2):
        node.rows(node.create(), 1)
    running = node.create(cron="@hourly")
    node.client.run(running)
    until(lambda: node.client.get(running).run_state == "accepted")
    node.client.hold_route("svc")
    replay(node)
    for fields in ({}, {"cron": "@hourly"}, {"cron": "@hourly", "paused": True}, {"at": node.moment(DAY)}):
        node.create(**fields)
    node.leap(3 * HOUR)
    [backlog] = node.client.status().backlog
    assert (backlog.route, backlog.turns, backlog.oldest_due_at) == ("svc", 1 + 1 + 3 + 1 + 3 + 3, started)
    metrics = scrape(node.root)
    assert (metrics["meerkat_owed_turns", "svc"], metrics["meerkat_oldest_owed_seconds", "svc"]) == (12, 3 * 3600)


@pytest.mark.parametrize("purge", [False, True])
def test_deleting_a_schedule_that_expects_successes_is_told_once(node, pager, purge):
    pager.watch(node, match=Match(meta={"team": "~^a"}))
    expected = {"cron": "@yearly", "expectWithin": "P400D"}
    for fields in (expected | {"metadata": {"team": "a"}}, expected, {"cron": "@yearly", "metadata": {"team": "a"}}):
        node.client.delete(node.create(name="close", **fields), purge=purge)
    [message] = pager.after(node, GATHER, 1)
    assert (message["kind"], message["state"], message["count"]) == ("deleted", "notice", 1)
    assert "close on svc has been deleted" in message["text"] and "by root" in message["text"]
    pager.after(node, DAY, 1)
    assert node.client.incidents() == []


def test_its_own_downtime_is_told_afterwards_if_a_turn_was_late_or_dropped(node, pager):
    pager.watch(node, on=["cluster"])
    node.restart(after=5 * MINUTE)
    pager.after(node, 3 * SECOND, 0)
    job = node.create(cron="* * * * *")
    node.leap(5 * SECOND)
    node.restart(after=5 * MINUTE + 10 * SECOND)
    node.rows(job, 2)
    node.leap(3 * SECOND)
    [message] = pager.after(node, GATHER, 1)
    assert message["state"] == "notice"
    assert message["text"].startswith("No node could fire from 12:05 UTC to 12:10 UTC: 1 turn late, and 4 dropped.")
    node.live(2 * MINUTE)
    assert (len(pager.calls), node.client.incidents()) == (1, [])


@pytest.mark.parametrize("state", ["calling", "accepted"])
def test_downtime_is_told_while_the_late_work_goes_on(node, service, pager, state):
    pager.watch(node, on=["cluster"])
    pager.watch(node, "others", on=["cluster"], match=Match(meta={"team": "~^b"}))
    service.answers(202)
    node.leap(5 * SECOND)
    on_time = node.create(maxRunTime="PT1H")
    until(lambda: node.client.get(on_time).run_state == "accepted")
    service.answers(service.hold() if state == "calling" else 202)
    late = node.create(at=node.moment(MINUTE))
    node.restart(after=2 * MINUTE)
    until(lambda: node.client.get(late).run_state == state)
    node.leap(3 * SECOND)
    [message] = pager.after(node, GATHER, 1)
    assert message["text"].startswith("No node could fire from 12:00 UTC to 12:02 UTC: 1 turn late, and 0 dropped.")


def test_downtime_counts_the_turns_that_still_wait_behind_a_rate_and_not_behind_a_hold(node, service, pager):
    pager.watch(node, on=["cluster"])
    node.change_route(rate="1/m")
    node.load(20, at=node.moment(MINUTE))
    node.client.put_route(Route(id="held", upstream=service.url))
    node.client.hold_route("held")
    node.create(routeId="held", at=node.moment(MINUTE))
    node.leap(5 * SECOND)
    node.restart(after=2 * MINUTE)
    service.call(1)
    node.leap(3 * SECOND)
    assert "20 turns late" in pager.after(node, GATHER, 1)[0]["text"]


def test_a_database_that_was_away_is_told_as_downtime(start_node, postgres, pager):
    pager.watch(node := start_node(db=postgres.new_database()), on=["cluster"])
    job = node.create(at=node.moment(MINUTE))
    node.leap(5 * SECOND)
    postgres.stop()
    try:
        node.on_loop(lambda: node.clock.advance(5 * MINUTE))
        until(lambda: node.daemon.parts.membership.trouble)
    finally:
        postgres.start()
    until(lambda: node.leap(SECOND) or not node.daemon.parts.membership.trouble)
    until(lambda: node.leap(10 * SECOND) or pager.calls, 60)  # in few leaps, since the watcher brakes after each
    assert pager.messages[0]["text"].startswith("No node could fire from 12:00 UTC to 12:05 UTC: 1 turn late")
    assert node.rows(job, 1)[0].state == "done"


def test_a_dead_node_pages_no_team_and_counts_until_it_is_acknowledged(node, pager):
    pager.watch(node)
    pager.watch(node, "team", match=Match(route="svc"))
    node.sql("INSERT INTO dead_node VALUES ('x', 'b', 0, 2, 0)")
    [message] = pager.after(node, GATHER, 1)
    ok(node.root.post(f"/api/incidents/{message['id']}/ack"))
    assert (message["alert"], pager.after(node, 0, 2)[1]["reason"]) == ("oncall", "dismissed")
    assert "cluster" in Alert(on=["cluster"], match=Match(route="svc")).on


@pytest.mark.parametrize("how", ["hold", "mute"])
def test_a_booked_hold_and_a_mute_keep_quiet_and_what_is_still_wrong_is_told_afterwards(node, service, pager, how):
    pager.watch(node, on=["undone"])
    node.client.put_route(Route(id="other", upstream=service.url))
    for route in ("svc", "other"):
        fail(node, service, 1, routeId=route)
    if how == "hold":
        node.client.hold_route("svc", until=node.moment(2 * HOUR))
    else:
        ok(node.root.put("/api/mutes", json={"until": node.moment(2 * HOUR), "route": "svc"}))
    assert pager.after(node, GATHER, 1)[0]["route"] == "other"
    pager.after(node, 2 * HOUR, 1)
    assert pager.after(node, GATHER, 2)[1]["route"] == "svc"


def test_a_mute_names_what_exists_is_shown_and_can_be_ended(start_node, pager):
    pager.watch(node := start_node())
    soon = {"until": node.moment(HOUR)}
    refused = [soon | {"alert": "oncal"}, soon | {"route": "sv"}, {"until": node.moment(31 * DAY)}]
    assert [node.root.put("/api/mutes", json=body).status_code for body in refused] == [404, 422, 422]
    mute = ok(node.root.put("/api/mutes", json=soon | {"alert": "oncall"}))
    assert ok(node.root.get("/api/status"))["mutes"] == [mute] == ok(node.root.delete("/api/mutes"))
    assert node.client.status().mutes == []


def test_an_alert_says_how_many_schedules_it_watches(node, pager):
    node.load(2, cron="@yearly", metadata={"team": "a"})
    for name, meta in {"typo": {"taem": "a"}, "exact": {"team": "a"}, "search": {"team": "~a"}, "all": None}.items():
        pager.watch(node, name, match=meta and Match(meta=meta))
    counts = {each["name"]: each["matches"] for each in ok(node.root.get("/api/alerts"))}
    assert counts == {"typo": 0, "exact": 2, "search": 2, "all": 2} and node.client.test_alert("typo").matches == 0


def test_a_backlog_that_is_paused_has_not_recovered_and_a_held_batch_is_one(node, service, pager):
    pager.watch(node, on=["backlog"])
    fail(node, service, 1)
    node.client.hold_route("svc")
    batch = replay(node)
    node.leap(HOUR)
    pager.after(node, GATHER, 1)
    node.client.cancel_batch(batch["id"])
    node.create(at=node.moment(-2 * HOUR), paused=True)
    node.client.release_route("svc")
    node.rows(node.create(), 1)
    assert pager.after(node, 0, 2)[1]["reason"] == "dismissed"


def test_neither_the_sweep_nor_a_hold_of_years_silences_an_incident(node, service, pager):
    pager.watch(node, on=["undone"], remind="PT0S")
    fail(node, service, 1, every="P300D")
    node.client.hold_route("svc", until=node.moment(3650 * DAY))
    pager.after(node, 31 * DAY, 0)
    assert pager.after(node, GATHER, 1)[0]["state"] == "firing"
    pager.after(node, HOUR, 1)


def test_a_backlog_of_very_many_calendars_is_counted_as_at_least(node, monkeypatch):
    monkeypatch.setattr(backlog_queries, "_MOST_READ", 1)
    node.load(2, cron="@hourly", paused=True)
    node.leap(3 * HOUR)
    assert [(each.turns, each.at_least) for each in node.client.status().backlog] == [(4, True)]
