import json
import tomllib

import pytest
from msgspec import Raw

from meerkatctl.core.values.durations import HOUR


@pytest.mark.parametrize(
    ("body", "is_toml"),
    [
        (b'{"a":1.50,"t":{"\\u00e9":[1,{"b":"\\n"}]}}', True),
        (b'"text"', True),
        (b'{"a":null}', False),
        (b'{"t":{},"a":1}', False),
    ],
)
def test_an_export_applies_with_no_change(sh, body, is_toml):
    for number in "12":
        fields = {"cron": "@daily", "startAt": 4102444800.5, "headers": {"A": "$b"}, "paused": True}
        sh.node.create(body=Raw(body), metadata={"svc": "x", "n": number}, **fields)
    text = sh("export --meta svc=x").out
    assert (text.startswith('key = "n"'), "paused" in text) == (is_toml, False)
    assert len(sh.json("diff -f - --prune", stdin=text)["unchanged"]) == 2


def test_finished_dates_are_left_out_and_counted(sh, service):
    node, scope = sh.node, {"org": "a"}
    for name, status in (("done", 200), ("paused", 200), ("failed", 500)):
        service.answers(status)
        node.rows(job := node.create(name=name, metadata=scope), 1)
        if name == "paused":
            node.client.pause(job)
    service.answers((424, {"Retry-After": 60}, b""))
    node.rows(node.create(name="deferred", metadata=scope), 1)
    node.create(name="coming", at=node.moment(HOUR), metadata=scope)
    node.create(name="held back", paused=True, metadata=scope)
    exported = sh("export --meta org=a")
    assert {each["name"] for each in tomllib.loads(exported.out)["schedule"]} == {"deferred", "coming", "held back"}
    assert "exported 3 schedules" in exported.err and "left out 3 finished dates" in exported.err
    assert "1 of those is failing" in exported.err and "--prune" not in exported.err


def test_an_export_says_which_finished_dates_a_prune_would_delete(sh, service):
    sh(f"route add other --upstream {service.url}")
    entries = [{"name": route, "routeId": route, "path": "/", "in": "PT0S"} for route in ("svc", "other")]
    sh("apply -f -", stdin=json.dumps({"scope": {"org": "a"}, "schedule": entries}))
    for view in sh.node.client.schedules():
        sh.node.rows(view.id, 1)
    for flags in ("", "--route svc"):
        exported = sh(f"export --meta org=a {flags}")
        assert "--prune would delete 2 finished dates" in exported.err and "failing" not in exported.err
        assert len(sh.json("diff -f - --prune", stdin=exported.out, code=3)["delete"]) == 2


def test_an_exports_key_also_tells_its_entries_from_the_dates_left_out(sh):
    node = sh.node
    node.rows(node.create(metadata={"org": "a", "n": "1"}), 1)
    node.create(at=node.moment(HOUR), metadata={"org": "a", "n": "2"})
    text = sh("export --meta org=a").out
    assert text.startswith('key = "n"') and len(sh.json("diff -f -", stdin=text)["unchanged"]) == 1
    node.rows(node.create(metadata={"org": "a"}), 1)  # now nothing tells them all apart
    assert len(tomllib.loads(sh("export --meta org=a").out)["schedule"]) == 1
