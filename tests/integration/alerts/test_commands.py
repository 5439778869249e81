"""Alerts, as they are typed and as a manifest has them."""

from tests.integration.alerts.test_incidents import GATHER, fail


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
