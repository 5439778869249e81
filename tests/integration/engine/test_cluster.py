"""Several nodes on one Postgres, each with its own clock. A node whose clock stands still is as good as frozen."""

from concurrent.futures import ThreadPoolExecutor

from meerkatctl.client import ApplyRequest, Role, json_body
from meerkatctl.core.values.durations import HOUR, SECOND
from tests.support.clock import START, ManualClock
from tests.support.node import ok
from tests.support.waiting import until


def test_nodes_that_start_together_make_each_call_once(join, service):
    with ThreadPoolExecutor(3) as threads:
        nodes = list(threads.map(join, "abc"))
        service.answers(service.hold())
        entries = [json_body(nodes[0].payload(name=str(n), at=nodes[0].moment(SECOND))) for n in range(150)]
        request = ApplyRequest(scope={"a": "b"}, schedules=entries)
        assert sorted(threads.map(lambda node: len(node.client.apply(request).create), nodes)) == [0, 0, 150]
        list(threads.map(lambda node: node.leap(SECOND), nodes))
    service.call(150)
    service.released.set()
    until(lambda: len(nodes[0].client.runs(limit=None)) == 150)
    assert {row.node for row in nodes[0].client.runs(limit=None)} == set("abc")
    assert len({call.headers["Meerkat-Job"] for call in service.calls}) == len(service.calls) == 150


def test_clocks_that_differ_make_one_call_a_turn(join):
    behind, ahead = join("behind"), join("ahead", clock=ManualClock(START + 5 * SECOND))
    job = behind.create(cron="@hourly")
    ahead.leap(HOUR)
    ahead.rows(job, 1)
    behind.leap(HOUR)
    assert (len(behind.rows(job, 1)), behind.client.get(job).state) == (1, "waiting")


def test_a_silent_nodes_call_is_resent_and_its_late_answer_is_fenced(join, service):
    service.answers(service.hold(500), 202)
    frozen = join("frozen")
    job = frozen.create()
    first = service.call()
    other = join("other")
    other.live(25 * SECOND)
    assert len(service.calls) == 1
    other.live(5 * SECOND)
    assert (service.call(2).run, service.call(2).attempt) == (first.run, 2)
    service.released.set()
    frozen.leap(60 * SECOND)
    until(lambda: other.client.get(job).run_state == "accepted")
    assert (other.client.runs(job), len(other.client.status().nodes)) == ([], 2)


def test_a_node_that_was_itself_away_condemns_nobody(join):
    _, away = join("quiet"), join("away")
    away.leap(HOUR)
    away.live(25 * SECOND)
    assert len(away.client.status().nodes) == 2


def test_one_executor_fires_and_an_old_fence_claims_nothing(join):
    first, standby = join("first", firing="single"), join("standby", firing="single")
    assert standby.rows(standby.create(), 1)[0].node == "first"
    standby.live(30 * SECOND)
    job = first.create(at=first.moment(31 * SECOND))
    first.clock.wall += 31 * SECOND
    first.client.put_role(Role(name="wakes-the-scheduler"))
    first.settle()
    assert first.client.get(job).state == "waiting"
    standby.leap(SECOND)
    assert standby.rows(job, 1)[0].node == "standby"
    first.leap(5 * SECOND)
    assert {node.name: node.firing for node in first.client.status().nodes} == {"first": False, "standby": True}
    standby.stop()
    assert first.rows(first.create(), 1)[0].node == "first"


def test_a_change_reaches_the_other_nodes_stream(join):
    a, b = join("a"), join("b")
    with b.client.events() as events:
        job = a.create(cron="@yearly")
        assert next(event for event in events if event.kind == "change").changed == [job]


def test_a_revocation_reaches_the_other_node_within_a_second(join):
    a, b = join("a"), join("b")
    minted = a.mint()
    http = b.http(minted.token)
    ok(http.get("/api/schedules"))
    a.sql("UPDATE access_token SET revoked_at = 1 WHERE id = ?", minted.id)  # rings no doorbell
    b.leap(SECOND)
    ok(http.get("/api/schedules"), 401)


def test_a_locked_schedule_holds_up_no_other(join, locked, service):
    service.answers(service.hold())
    node = join("a")
    held = node.create()
    service.call()
    with locked("status"):
        service.released.set()
        free = node.create()
        assert until(lambda: node.client.runs(free))[0].state == "done"
    assert [(row.state, row.attempt) for row in node.rows(held, 1)] == [("done", 1)]


def test_a_restarted_node_resends_its_calls_at_once_and_a_live_namesake_keeps_its_own(join, service):
    service.answers(service.hold())
    a = join("a")
    a.create()
    service.call()
    namesake = join("a")
    assert len(namesake.client.status().nodes) == 2
    namesake.stop()
    a.sql(
        "INSERT INTO live_node (id, name, fires, lease, beats, seen_at, offers) VALUES ('old', 'b', 1, 1e6, 0, 0, '[]')"
    )
    a.sql("UPDATE status SET stamp = stamp + 1")  # as any write would, or the node trusts its own copy of the run
    a.sql("UPDATE open_run SET owner = 'old', data = replace(data, owner, 'old')")
    join("b")
    assert (service.call(2).run, service.calls[1].attempt) == (service.calls[0].run, 2)
