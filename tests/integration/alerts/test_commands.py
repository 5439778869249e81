"""Alerts, as they are typed and as a manifest has them."""

from meerkat_daemon.turns.queries import backlog as backlog_queries
from meerkatctl.client import Route
from meerkatctl.core.values.durations import HOUR, MINUTE
from tests.integration.alerts.test_incidents import GATHER, fail
from tests.support.node import ok


def test_three_commands_to_a_tested_alert(sh, service, pager):
    sh("secret set chat", stdin=pager.url.replace("http", "json") + "\n")
    sh("alert add oncall --url-secret chat --match-meta team=a --on undone --after 1")
    assert (
        sh("alert test oncall").out == "delivered: JSON took it\n"
        and "Nothing is wrong" in pager.messages[0]["message"]
    )
    assert "add --replace" in sh("alert add oncall --url-secret chat", code=1).err
    assert all("meta team=a" in sh(line).out for line in ("alert list", "alert show oncall"))
    pager.answers(500)
    assert "not delivered: JSON: 500" in sh("alert test oncall", code=1).out
    fail(sh.node, service, 2, metadata={"team": "a"})
    pager.after(sh.node, GATHER, 3)
    assert all("2 schedules on svc have undone turns" in sh(line).out for line in ("status", "alert incidents"))
    assert "still being tried: JSON: 500" in sh("status").out
    sh("alert remove oncall --yes")
    assert sh.json("alert list") == []


def test_a_manifest_has_alerts_and_expectations(sh, pager):
    manifest = f"""
        scope = {{a = "b"}}
        route = [{{id = "pager", upstream = "{pager.url}"}}]
        alert = [{{name = "oncall", routeId = "pager", gather = "1m", match = {{meta = {{shard = 7}}}}}}]
        schedule = [{{name = "close", routeId = "svc", cron = "@daily", expectWithin = "26h"}}]
    """
    assert "+ alert oncall" in sh("apply -f -", stdin=manifest).out
    sh("diff -f -", stdin=manifest)
    assert sh.json("alert show oncall").items() > {"gather": "PT1M", "match": {"meta": {"shard": "7"}}}.items()
    assert "1d2h" in sh("schedule show close").out


def test_an_alert_says_how_many_schedules_it_watches(sh, pager):
    sh.node.client.put_route(Route(id="pager", upstream=pager.url))
    sh.node.load(3, cron="@yearly", metadata={"team": "payments"})
    assert "watches 3 schedules" in sh("alert add right --route pager --match-meta team=payments").err
    for line in ("alert add typo --route pager --match-meta taem=payments", "alert test typo", "alert list"):
        assert "warning: the alert typo matches no schedule" in sh(line).err
    assert [line.split("\t")[-1] for line in sh("alert list").out.splitlines()] == ["3", "0"]
    read = sh.node.client.alert("right")
    assert read.matches == 3 and "cluster" not in read.on and sh.node.client.put_alert(read) == read
    sh("alert add right --route pager --match-meta team=payments")
    declared = 'scope = {a = "b"}\nalert = [{name = "right", routeId = "pager", match = {meta = {team = "payments"}}}]'
    sh("diff -f -", stdin=declared)


def test_an_incident_is_shown_and_acknowledged(sh, service, pager):
    pager.watch(sh.node)
    jobs = fail(sh.node, service, 12)
    incident = pager.after(sh.node, GATHER, 1)[0]["id"]
    assert sorted(sh(f"alert incidents {incident} -o ids").out.split()) == sorted(jobs)
    sh(f"alert ack {incident}")
    shown = sh(f"alert incidents {incident} -n 5")
    assert "acknowledged by  root" in shown.out and "ledger locked" in shown.out and "first 5 of 12" in shown.err
    assert f"in the incident {incident}, which root has acknowledged" in sh(f"why {jobs[0]}").out
    assert incident not in sh.node.api.get(f"/api/schedules/{jobs[0]}/why").text
    for bounds, is_told in ({"routes": ["svc"]}, True), ({"roles": []}, False):
        sh.node.create(cron="@yearly", role="biller")  # so the second does not reach all that the incident may name
        viewer = sh.node.http(sh.node.mint("viewer", **bounds).token, console=True)
        assert (incident in str(ok(viewer.get(f"/api/schedules/{jobs[0]}/why")))) == is_told
    assert "1 incident open" in sh("status --check", code=3).out
    sh("dismiss --yes")
    pager.after(sh.node, GATHER, 2)
    assert " dismissed  " in sh("alert incidents --all", terminal=True).out
    assert "is over" in sh(f"alert ack {incident}", code=1).err
    assert "no incident 'inc_x'" in sh("alert incidents inc_x", code=1).err


def test_a_mute_is_in_plain_sight_until_it_is_ended(sh, service, pager):
    pager.watch(sh.node)
    for wrong in ("", "--for 1h --until tomorrow", "'' --for 1h", "--route '' --for 1h"):
        sh(f"alert mute {wrong}", code=2)
    assert "30 days" in sh("alert mute --for 31d", code=1).err
    sh("alert mute --for 2h --route svc --note migration")
    [job] = fail(sh.node, service, 1)
    pager.after(sh.node, GATHER, 0)
    assert "every alert on svc, by root until" in sh("status").out
    assert "The alert oncall is muted for it until" in sh(f"why {job}").out
    assert "ended 0 mutes\n  still muted: every alert on svc" in sh("alert unmute oncall").err
    assert sh("alert unmute").err == "ended 1 mute\n"
    pager.after(sh.node, GATHER, 1)


def test_status_shows_a_backlog_and_fails_a_check_once_its_hold_seems_forgotten(sh):
    calm = sh("status --check").out
    assert "none is set up" in calm and calm.endswith("needs attention  nothing\n")
    sh("route hold svc")
    sh.node.load(7)
    sh.node.leap(HOUR - MINUTE)
    assert "svc: 7 turns owed, the oldest due" in sh("status --check").out
    sh.node.leap(MINUTE)
    assert "7 turns behind a hold with no end on svc" in sh("status --check", code=3).out
    sh("status --check -o json", code=3)
    sh("status")
    sh("route hold svc --for 1d")
    sh("status --check")


def test_status_says_when_a_backlog_is_only_a_lower_bound(sh, monkeypatch):
    monkeypatch.setattr(backlog_queries, "_MOST_READ", 1)
    sh("route hold svc")
    sh.node.load(2, cron="@hourly")
    sh.node.leap(3 * HOUR)
    shown = sh("status").out
    assert "svc: at least 4 turns owed" in shown and "at least 4 turns behind a hold" in shown
