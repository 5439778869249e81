"""Every change of a schedule is a version, and can be reverted."""

import pytest
from msgspec import Raw

from meerkatctl.client import Client, Context, Forbidden, NotFound, Route, draft_of
from meerkatctl.core.values.durations import MINUTE


def test_changes_and_pauses_are_versions_and_runs_are_not(node):
    job = node.create(every="PT1H")
    node.rows(job, 1)
    for every in ("PT60M", "PT2H"):
        node.client.replace(job, node.payload(every=every))
    with Client(Context(url=node.url, token=node.mint(name="bob").token)) as bob:
        bob.pause(job, note="upgrade", until=node.moment(MINUTE))
    assert "That pause was made at 2030-01-07 12:00:00" in node.why(job) and "last changed by tests" in node.why(job)
    node.leap(MINUTE)
    resumed, paused, edited, created = node.client.versions(job)
    assert [(each.version, each.actor, each.action) for each in (resumed, paused, edited, created)] == [
        (4, "meerkatctl", "resume"),
        (3, "bob", "pause"),
        (2, "tests", "update"),
        (1, "tests", "create"),
    ]
    assert edited.changes == {"every": ("PT60M", "PT2H")} and paused.changes["pauseNote"] == (None, "upgrade")
    assert created.changes["every"] == (None, "PT60M") and resumed.at == created.at + 60


def test_each_version_can_be_had_again_exactly_and_the_pause_stays(node):
    drafts = [
        {"cron": "@daily", "timezone": "Asia/Tokyo", "body": Raw(b'{"z":1.10,"a":2}'), "startAt": 4102444800.5},
        {"every": "PT1H", "headers": {"A": "b"}, "roles": ["r"], "retry": {"attempts": 2}, "paused": True},
        {"at": "2100-01-01T00:00:00Z", "name": "renamed", "routeId": "", "target": {"runnable": "x"}, "catchUp": 5},
    ]
    job = node.create(**drafts[0])
    written = [draft_of(node.client.get(job))]
    written += [draft_of(node.client.replace(job, node.payload(**draft))) for draft in drafts[1:]]
    for number in (1, 3, 2):
        view = node.client.revert(job, number)
        assert (draft_of(view), view.paused) == (written[number - 1], True)
    assert [each.action for each in node.client.versions(job)[:4]] == ["revert"] * 3 + ["update"]


def test_the_last_fifty_are_kept(node):
    job = node.create(cron="@yearly", path="/1")
    for number in range(2, 54):
        node.client.replace(job, node.payload(cron="@yearly", path=f"/{number}"))
    assert [each.version for each in node.client.versions(job)] == list(range(53, 3, -1))
    with pytest.raises(NotFound, match="the versions 4 to 53"):
        node.client.revert(job, 3)
    assert node.client.revert(job, 4).path == "/4"


def test_a_revert_cannot_leave_a_tokens_bounds(node, service):
    node.client.put_route(Route(id="other", upstream=service.url))
    job = node.create(cron="@yearly", routeId="other")
    node.client.replace(job, node.payload(cron="@yearly"))
    with Client(Context(url=node.url, token=node.mint(routes=["svc"]).token)) as client, pytest.raises(Forbidden):
        client.revert(job, 1)
