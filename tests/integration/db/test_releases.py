"""What a release stored opens whole, and means what it meant."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from meerkatctl.client import ApplyRequest, Filters, Report, Route, json_body
from meerkatctl.core.alerting.alerts import TROUBLES
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import EndedRun, OpenRun, ScheduleStatus
from meerkatctl.core.values.durations import HOUR, MINUTE
from tests.support import releases
from tests.support.clock import ManualClock
from tests.support.node import Node, ok
from tests.support.releases import KEYED_DRAFT, LARGE_BODY, LITERAL, RELEASES, SECRET, answers_of, restore
from tests.support.turns import report, sums


@pytest.fixture(params=sorted(folder.name for folder in RELEASES.iterdir()))
def release(request):
    return request.param


@pytest.fixture
def recorded(release, tmp_path, empty_db, closed_url):
    return restore(release, tmp_path / "data", empty_db, closed_url)


@pytest.fixture
def node(recorded, tmp_path, empty_db):
    node = Node(tmp_path / "data", ManualClock(recorded["now"]), db=empty_db).start()
    node.settle()
    yield node
    node.stop()


def holds(new, old):
    """A later version may add fields, and the test's own token adds rows."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list) and old and isinstance(old[0], dict):
        return all(any(holds(candidate, item) for candidate in new) for item in old)
    return new == old


def test_every_answer_is_the_one_that_the_release_gave(node, recorded):
    answers = answers_of(node)
    assert LITERAL not in json.dumps(answers["audit"]) + repr(node.sql("SELECT * FROM audit"))
    recorded["answers"]["audit"] = json.loads(json.dumps(recorded["answers"]["audit"]).replace(LITERAL, "[hidden]"))
    for alert in recorded["answers"].get("alerts", ()):  # it watches every kind, and there are more now
        del alert["on"]
    for incident in recorded["answers"].get("incidents", ()):  # each is told again, now that its members are known
        del incident["text"], incident["count"], incident["state"]
    assert [name for name, old in recorded["answers"].items() if not holds(answers[name], old)] == []


@pytest.mark.parametrize(
    ("query", "shape"),
    [
        ("SELECT spec FROM schedule", Spec),
        ("SELECT data FROM status", ScheduleStatus),
        ("SELECT data FROM open_run", OpenRun),
        ("SELECT data FROM history", EndedRun),
    ],
)
def test_no_stored_key_is_lost_by_reading_and_writing(node, query, shape):
    stored = [text for (text,) in node.sql(query)]
    rewritten = [msgspec.json.encode(msgspec.json.decode(text, type=shape)) for text in stored]
    assert stored and list(map(json.loads, rewritten)) == list(map(json.loads, stored))


def test_a_token_and_its_idempotency_key_still_hold(node, recorded):
    repeat = node.http(recorded["token"]).post("/api/schedules", json=KEYED_DRAFT, headers={"Idempotency-Key": "once"})
    assert ok(repeat, 201)["id"] == node.client.find("keyed").id


def test_accepted_work_carries_on_with_its_secret(node, service):
    node.client.put_route(Route(id="svc", upstream=service.url))
    view = node.client.find("accepted")
    node.client.report(view.id, Report(run=view.run_id, state="done", detail=f"used {SECRET}"))
    node.leap(HOUR)
    assert [row.detail for row in node.rows(view.id, 2)] == ["used [secret]", "200 OK"]
    assert [call.headers["X-Key"] for call in service.calls if call.path == "/long"] == [SECRET]


@pytest.mark.parametrize("release", ["0.2.0"])
def test_what_the_release_applied_is_adopted_with_its_large_body(node, service):
    assert node.sql("SELECT count(*) FROM body") == [(3,)]
    entries = [json_body(node.payload(name=name, cron="@yearly", body=LARGE_BODY)) for name in ("kept", "pruned")]
    plan = node.client.apply(ApplyRequest(scope={"repo": "shop"}, schedules=entries))
    assert [(item.name, item.restored, item.changes) for item in plan.create] == [("pruned", True, {})]
    assert [item.name for item in plan.unchanged] == ["kept"]
    for view in node.client.schedules(Filters(meta={"repo": "shop"})):
        assert (view.owner.scope, json.loads(bytes(view.body))) == ({"repo": "shop"}, LARGE_BODY)


def test_a_schedule_knows_how_far_it_was_done(node):
    view = node.client.find("calendar")
    node.client.update(view.id, lambda draft: replace(draft, cumulative=True, overlap="skip"))
    [since] = [reason.parts[1] for reason in node.client.why(view.id).details if reason.kind == "cumulative"]
    assert since == max(row.due_at for row in node.client.runs(view.id) if row.state == "done")


def test_the_stored_history_has_its_outcomes(node, release):
    found = {row["name"]: row for row in report(node)}
    assert (found["late"]["undone"], found["handled"]["done"], found["accepted"]["open"]) == (1, 1, 1)
    assert (found["outage"]["undone"], found["outage"]["runs"], found["deferred"]["owed"]) == (1, 3, 1)
    assert (found["calendar"]["due"], found["calendar"]["undone"]) == (6, 5)
    late = node.client.find("calendar").id
    assert [
        sums(node, schedule=late, since=node.moment(-minutes * MINUTE))[late].get("undone") for minutes in (30, 40)
    ] == [2, 3]
    assert release == "0.1.0" or found["batched"]["owed"] == found["undone"]["undone"] == 1


@pytest.mark.parametrize("release", ["0.2.0"])
def test_an_alert_that_watched_every_kind_still_does_and_keeps_its_pace(node):
    [alert] = node.client.alerts()
    assert (alert.on, alert.repeat) == (list(TROUBLES), "PT1H")


def test_a_turn_that_the_release_deferred_counts_towards_a_backlog(node):
    query = "SELECT retried_since, last_at FROM status JOIN schedule ON key = schedule_key WHERE name = 'deferred'"
    [(retried_since, last_at)] = migrated = node.sql(query)
    node.client.pause(job := node.client.find("deferred").id)
    node.client.resume(job)
    assert retried_since == last_at and node.sql(query) == migrated


def test_the_next_release_can_be_recorded(tmp_path):
    releases._record(tmp_path / "data", None, tmp_path)
    assert json.loads((tmp_path / "sqlite.json").read_text())["answers"] and (tmp_path / "meerkat.db").exists()
