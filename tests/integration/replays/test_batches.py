"""Stored batches of replays and backfills."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from meerkat_daemon.engine.step import StepResult
from meerkat_daemon.operations.operation import Actor
from meerkat_daemon.replays.use_cases import feeding
from meerkat_daemon.turns.use_cases import past_turns
from meerkatctl.client import Client, Context, Filters, NotFound, ReplayRequest, Retry, Route
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.node import ok
from tests.support.waiting import until


def send(node, which="undone", schedule_id=None, filters=Filters(), **fields):  # noqa: B008
    request = ReplayRequest(which=which, **fields)
    return node.client.create_batch(request, filters, schedule_id=schedule_id, everything=True)


def counts(node, batch):
    found = node.client.batch(batch.id)
    return found.state, found.done, found.failed, found.waiting, found.cancelled


def awaited(node, batch):
    until(lambda: not node.client.batch(batch.id).waiting)
    node.settle()
    return counts(node, batch)


def fail(node, service, count, **fields):
    service.answers(500)
    jobs = node.load(count, **fields)
    until(lambda: len(node.client.runs(undone=True, limit=None)) >= count)
    service.calls.clear()
    service.answers(200)
    return jobs


def test_undone_turns_go_once_each_oldest_first_with_their_own_due_time(node, service):
    service.answers(500, 200, 500, 500, 200, 500, 200)
    job = node.create(every="PT1H")
    for calls in range(1, 4):
        node.rows(job, calls)
        node.leap(HOUR)
    rows, armed = node.rows(job, 4), node.client.get(job).next_at
    assert send(node, dry_run=True).total == 3 and node.client.batches() == []
    assert send(node, dry_run=True, since=rows[2].due_at, until=rows[2].due_at).total == 1
    assert awaited(node, send(node)) == ("finished", 2, 1, 0, 0)
    assert [call.due for call in service.calls[4:]] == [service.calls[n].due for n in (0, 2, 3)]
    replays = node.rows(job, 7)[4:]
    assert [(row.cause, row.of_run) for row in replays] == [("replay", rows[n].id) for n in (0, 2, 3)]
    assert [call.turn for call in service.calls[4:]] == [service.calls[n].turn for n in (0, 2, 3)]
    assert node.client.get(job).next_at == armed
    assert node.client.runs(undone=True) == [replays[1]]


def test_all_sends_the_rules_ended_turns_and_no_requested_or_open_one(node, service):
    service.answers(200, 503, 500, 200, 503, 200)
    job = node.create(cron="@hourly", overlap="allow")
    node.leap(HOUR)
    for calls, wait in enumerate([HOUR, MINUTE], 1):
        node.rows(job, calls)
        node.leap(wait)
    node.rows(job, 3)
    node.client.run(job)
    node.rows(job, 4)
    node.leap(HOUR - MINUTE)
    node.rows(job, 5)
    assert awaited(node, send(node, "all", job, since=0)) == ("finished", 2, 0, 0, 0)
    assert [call.due for call in service.calls[5:]] == [call.due for call in service.calls[:2]]
    assert node.client.runs(undone=True) == []


def test_a_backfill_goes_one_at_a_time_waits_for_a_pause_and_survives_a_restart(node, service):
    service.answers(service.hold(), 200)
    job = node.create(cron="30 2 * * *", timezone="Europe/Paris", paused=True)
    batch = send(node, "calendar", job, since="2029-03-24T01:30:00Z", until="2029-03-26T00:30:00Z")
    node.restart()
    node.settle()
    assert (service.calls, counts(node, batch)) == ([], ("running", 0, 0, 3, 0))
    assert "A batch will send 3 past turns" in node.why(job)
    node.client.resume(job)
    service.call(1)
    node.settle()
    assert len(service.calls) == 1
    node.restart()
    assert awaited(node, batch) == ("finished", 3, 0, 0, 0)
    days = ["24T01:30", "24T01:30", "25T01:00", "26T00:30"]
    assert [call.due for call in service.calls] == [f"2029-03-{day}:00Z" for day in days]
    assert service.calls[0].turn == service.calls[1].turn


def test_the_rules_turn_goes_before_the_next_of_a_batch(node, service):
    service.answers(service.hold(), 200)
    job = node.create(cron="30 * * * *")
    batch = send(node, "calendar", job, since=node.moment(-2 * HOUR))
    service.call(1)
    node.leap(30 * MINUTE)
    service.released.set()
    awaited(node, batch)
    assert [(row.cause, row.state) for row in node.rows(job, 3)] == [
        (each, "done") for each in ("replay", None, "replay")
    ]


def test_a_routes_own_turns_go_first_under_its_rate(node, service):
    fail(node, service, 3)
    node.change_route(rate="1/s")
    batch = send(node)
    service.call(1)
    own = node.load(2)
    for calls in range(2, 6):
        node.leap(SECOND)
        service.call(calls)
        node.settle()
        assert len(service.calls) == calls
    assert {call.job for call in service.calls[1:3]} == set(own) and awaited(node, batch)[1] == 3


def test_a_batch_leaves_slots_free_for_a_routes_own_turns(node, service, monkeypatch):
    async def step_and_feed(work):
        result = await run_step(work)
        if isinstance(result, StepResult) and result.calls:  # which are stored, and have not started
            await feeding.feed(Actor.daemon(node.daemon.parts.resources))
        return result

    fail(node, service, 6)
    run_step = node.daemon.store.step
    monkeypatch.setattr(node.daemon.store, "step", step_and_feed)
    node.change_route(max_concurrent=4)
    service.answers(*[service.hold()] * 3, 200)
    send(node)
    service.call(3)
    node.settle()
    assert node.rows(node.create(), 1) and len(service.calls) == 4


def test_a_batch_keeps_its_own_rate_and_waits_for_a_hold(node, service):
    fail(node, service, 3)
    node.client.hold_route("svc", until=node.moment(HOUR))
    batch = send(node, rate="1/m")
    for calls, wait in enumerate([HOUR, MINUTE, MINUTE]):
        node.leap(wait - 1)
        assert len(service.calls) == calls
        node.leap(1)
        service.call(calls + 1)
    assert awaited(node, batch) == ("finished", 3, 0, 0, 0)


def test_batches_that_race_send_each_undone_turn_once(join, service, monkeypatch):
    monkeypatch.setattr(past_turns, "PART", 3)
    nodes = [join(name) for name in "ab"]
    jobs = fail(nodes[0], service, 20)
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(send, nodes * 2))
    assert sum(awaited(nodes[0], batch)[1] for batch in made) == 20
    assert sorted(call.job for call in service.calls) == sorted(jobs)


@pytest.mark.parametrize("table", ["status", "replay_batch"])
def test_a_batch_goes_on_once_another_transaction_lets_go(join, locked, service, table):
    node = join("a")
    fail(node, service, 1)
    node.client.hold_route("svc")
    batch = send(node)
    with locked(table):
        node.client.release_route("svc")
    assert awaited(node, batch) == ("finished", 1, 0, 0, 0)


def test_a_batch_is_closed_once_another_transaction_lets_go(join, locked, service):
    node = join("a")
    fail(node, service, 1)
    service.answers(service.hold())
    send(node)
    service.call()
    with locked("replay_batch"):
        service.released.set()
    until(lambda: node.sql("SELECT 1 FROM replay_batch WHERE closed_at IS NOT NULL"))


def test_a_turn_that_is_made_good_or_deleted_meanwhile_is_not_sent(node, service):
    first, *later = fail(node, service, 3)
    node.client.hold_route("svc")
    batch = send(node, rate="1/m")
    assert send(node).total == send(node, "all", since=0).total == 0
    node.client.delete(later[0])
    node.client.run(later[1], replay_of=node.rows(later[1], 1)[0].id)
    node.client.release_route("svc")
    service.call(2)
    node.leap(MINUTE)
    assert awaited(node, batch) == ("finished", 1, 0, 0, 2)
    assert sorted(call.job for call in service.calls) == sorted([first, later[1]])


def test_a_batch_follows_a_schedule_to_another_route(node, service):
    [job] = fail(node, service, 1)
    node.client.hold_route("svc")
    batch = send(node)
    node.client.put_route(Route(id="other", upstream=service.url))
    node.client.replace(job, node.payload(routeId="other"))
    assert awaited(node, batch) == ("finished", 1, 0, 0, 0)


def test_cancelling_stops_what_is_left_and_leaves_it_undone(node, service):
    fail(node, service, 4)
    node.change_route(retry=Retry(within="P1D", backoff="PT1H"))
    service.answers(200, 503, service.hold(503))
    batch = send(node, rate="1/s")
    for calls in (1, 2):
        until(lambda calls=calls: len(node.client.runs()) == 4 + calls)
        node.leap(SECOND)
    service.call(3)
    assert node.client.cancel_batch(batch.id).waiting == 1
    service.released.set()
    assert awaited(node, batch) == ("cancelled", 1, 2, 0, 1)
    node.leap(2 * HOUR)
    assert (len(service.calls), node.client.status().undone) == (3, 3)
    until(lambda: not node.sql("SELECT * FROM replay_turn"))
    assert counts(node, batch) == ("cancelled", 1, 2, 0, 1)
    node.leap(31 * DAY)
    until(lambda: not node.client.batches())


def test_a_batch_whose_node_died_while_storing_it_is_given_up(node, service):
    fail(node, service, 2)
    node.client.hold_route("svc")
    send(node)
    node.sql("UPDATE replay_batch SET state = 'filling'")
    node.client.release_route("svc")
    assert (node.client.batches(), node.client.status().undone) == ([], 2)
    node.leap(MINUTE)
    until(lambda: node.sql("SELECT state FROM replay_batch") == [("cancelled",)])
    assert node.client.status().undone == 2 and not service.calls


def test_a_bounded_token_replays_and_sees_only_its_own(node, service):
    node.client.put_route(Route(id="other", upstream=service.url))
    fail(node, service, 1, routeId="other")
    [row], theirs = node.client.runs(), send(node, "all", filters=Filters(name="none"), since=0)
    service.answers(500, 200)
    node.rows(mine := node.create(), 1)
    with Client(Context(url=node.url, token=node.mint(routes=["svc"]).token)) as client:
        assert [each.schedule_id for each in client.runs(undone=True)] == [mine]
        batch = client.create_batch(ReplayRequest(which="undone"), everything=True)
        assert batch.total == 1 and [each.id for each in client.batches()] == [batch.id]
        for attempt in (
            lambda: client.batch(theirs.id),
            lambda: client.cancel_batch(theirs.id),
            lambda: client.create_batch(ReplayRequest(which="undone"), schedule_id=row.schedule_id),
            lambda: client.create_batch(ReplayRequest(which="rows", rows=[row.id])),
        ):
            with pytest.raises(NotFound):
                attempt()


def test_a_bad_request_is_refused_with_its_field(start_node):
    node = start_node()
    cadence, _ = node.create(every="PT1H"), node.create(cron="* * * * *")
    for query, body, field, advice in [
        ("", {"which": "undone"}, "all", "add a filter"),
        ("all=true", {"which": "some"}, "which", "use undone, latest, all, calendar"),
        ("all=true", {"which": "all"}, "since", "it is required"),
        ("all=true", {"which": "all", "since": 9, "until": 8}, "until", "before since"),
        ("all=true", {"which": "all", "since": node.moment(HOUR)}, "since", "in the future"),
        ("all=true", {"which": "calendar", "since": 9, "until": node.moment(HOUR)}, "until", "in the future"),
        ("all=true", {"which": "calendar", "since": 9}, "since", "over 100,000 turns"),
        ("all=true", {"which": "undone", "rate": "fast"}, "rate", "such as 5/s"),
        ("", {"which": "rows", "rows": ["x"]}, "rows", "not a history row's id"),
        (f"schedule={cadence}", {"which": "calendar", "since": 9}, "which", "has no calendar"),
    ]:
        refusal = ok(node.api.post(f"/api/replays?{query}", json=body), 422)
        assert refusal["field"] == field and advice in refusal["error"]
    assert node.sql("SELECT * FROM replay_batch") == []
