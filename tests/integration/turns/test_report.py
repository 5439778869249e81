"""The report, and dismissing."""

import pytest

from meerkat_daemon.turns.queries import report as queries
from meerkatctl.client import Route, Tenant
from meerkatctl.core.explaining import report as reporting
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.node import ok
from tests.support.turns import dismiss, outcomes, report, sums
from tests.support.waiting import until


def test_each_missed_turn_counts_at_its_own_moment_also_after_an_edit(node, missed):
    node.client.replace(missed, node.payload(cron="@yearly", metadata={"team": "pay"}))
    by_hour = {f"2030-01-07T{hour}:00:00Z": {"undone": 1} for hour in range(13, 18)}
    assert sums(node, by="hour") == by_hour | {"2030-01-07T18:00:00Z": {"done": 1}}
    assert sums(node, by="day") == {"2030-01-07T00:00:00Z": {"done": 1, "undone": 5}}
    window = {"since": "2030-01-07T14:00:00Z", "until": "2030-01-07T16:59:59Z"}
    assert sums(node, by="meta.team", **window) == {"pay": {"undone": 3}}
    assert node.client.status().undone == 5 and "It has 5 undone turns" in node.why(missed)


def test_a_turn_is_owed_then_open_then_has_its_outcome(node, service):
    service.answers(503, 202)
    job = node.create(at=node.moment(MINUTE))
    assert sums(node) == {}
    node.leap(MINUTE + 7)
    node.rows(job, 1)
    assert outcomes(node, job) == {"owed": 1}
    node.leap(30 * SECOND)
    until(lambda: node.client.get(job).run_state == "accepted")
    assert outcomes(node, job) == {"open": 1}
    node.leap(40)
    node.client.cancel(job)
    [row] = report(node)
    assert (row["name"], row["cancelled"], row["runs"]) == ("job", 1, 2)
    assert (row["lateMs"], row["durationMs"]) == ({"p50": 7, "p95": 7}, {"p50": 40, "p95": 40})


def test_turns_are_owed_during_a_pause_and_skipped_by_choice(node):
    paused, edited = (node.create(cron="@hourly", paused=True) for _ in range(2))
    node.leap(3 * HOUR)
    assert sums(node) == {paused: {"owed": 3}, edited: {"owed": 3}}
    node.client.resume(paused, skip_missed=True)
    node.client.replace(edited, node.payload(cron="@yearly"))
    assert sums(node) == {paused: {"skipped": 3}, edited: {"skipped": 3}}
    assert [(row.state, row.turns) for row in node.client.runs(edited)] == [("skipped", 3)]
    assert node.client.runs(undone=True) == []


def test_the_trash_counts_until_it_is_purged(node, missed):
    node.client.pause(missed)
    node.leap(HOUR)
    node.client.delete(missed)
    node.leap(HOUR)
    assert sums(node, **{"meta.team": "pay"}) == {missed: {"done": 1, "undone": 5, "owed": 1}}
    node.client.delete(missed, purge=True)
    assert sums(node) == {}


def test_it_takes_a_lists_filters_and_keeps_to_a_tokens_bounds(node, service):
    node.client.put_route(Route(id="other", upstream=service.url))
    node.client.put_tenant(Tenant(id="acme"))
    ours, theirs = node.create(tenantId="acme", metadata={"a": "b"}), node.create(routeId="other")
    service.answers(500)
    rows = [node.rows(job, 1)[0] for job in (ours, theirs)]
    assert [(row.route_id, row.tenant_id) for row in rows] == [("svc", "acme"), ("other", None)]
    assert (list(sums(node, by="route")), list(sums(node, by="tenant"))) == (["other", "svc"], ["", "acme"])
    for wanted in ({"route": "svc"}, {"tenant": "acme"}, {"meta.a": "~b"}, {"q": ours, "state": "finished"}):
        assert list(sums(node, **wanted)) == [ours]
    assert list(sums(node, node.http(node.mint(routes=["svc"]).token))) == [ours]


@pytest.mark.parametrize(
    ("params", "field"),
    [({}, "since"), ({"since": 9, "until": 8}, "until"), ({"since": 9, "by": "team"}, "by"), ({"since": 9}, "by")],
)
def test_what_cannot_be_answered_is_refused(start_node, monkeypatch, params, field):
    monkeypatch.setattr(reporting, "MAX_ROWS", 1)
    (node := start_node()).load(2)
    assert ok(node.root.get("/api/report", params=params), 422)["field"] == field


def test_a_window_that_reaches_past_the_retention_says_so(node):
    headers = [node.root.get("/api/report", params={"since": node.moment(-days * DAY)}).headers for days in (29, 31)]
    assert [each.get("Meerkat-Kept-Since") for each in headers] == [None, node.moment(-30 * DAY)]


def test_dismissing_takes_a_window_is_audited_and_leaves_the_row_to_be_replayed(node, service, missed):
    window = {"since": "2030-01-07T14:00:00Z", "until": "2030-01-07T15:00:00Z"}
    assert (dismiss(node, dryRun=True), dismiss(node, note="by hand", **window), dismiss(node, **window)) == (5, 2, 0)
    assert outcomes(node, missed) == {"done": 1, "undone": 3, "dismissed": 2}
    assert [(it.target, it.detail) for it in node.client.audit(action="run.dismiss")] == [
        (missed, "job: 2 turns: by hand")
    ]
    row, done = (each.id for each in node.client.runs(missed)[::-1])
    assert [dismiss(node, rows=[row, done], dryRun=dry) for dry in (True, False)] == [3, 3]
    node.client.run(missed, replay_of=row)
    node.rows(missed, 3)
    assert outcomes(node, missed) == {"done": 2, "dismissed": 4}


def test_a_dismissed_date_needs_no_attention_and_a_bounded_token_dismisses_only_its_own(node, service):
    service.answers(500)
    node.rows(job := node.create(), 1)
    assert dismiss(node, node.http(node.mint(routes=["other"]).token)) == 0 and node.client.status().failing == 1
    assert dismiss(node) == 1 and (node.client.status().failing, outcomes(node, job)) == (0, {"dismissed": 1})


@pytest.mark.parametrize("by", ["schedule", "route", "hour"])
def test_a_report_is_the_same_however_it_is_cut_up(node, monkeypatch, by):
    jobs = [node.create(every="PT20M", startAt=node.moment(late)) for late in (MINUTE, MINUTE, 2 * MINUTE)]
    for turn in range(1, 5):
        node.leap(20 * MINUTE + turn * SECOND)
        for job in jobs:
            node.rows(job, turn)
    whole = report(node, by=by)
    monkeypatch.setattr(queries, "_ENTRIES_AT_ONCE", 1)
    monkeypatch.setattr(reporting, "_FEW_LENGTHS", 2)
    assert report(node, by=by) == whole and sum(row["done"] for row in whole) == 12
