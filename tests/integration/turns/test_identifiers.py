"""Until a turn is done, every way of sending it carries its own identifier and due moment."""

import pytest

from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from tests.support.node import ok
from tests.support.turns import outcomes, replay, replayed
from tests.support.waiting import until


def turns(service):
    return [(call.turn, call.due) for call in service.calls]


@pytest.mark.parametrize("way", ["row", "rows", "undone", "latest", "all", "calendar"])
def test_a_replay_of_any_kind_is_the_same_turn_until_it_is_done(node, service, way):
    service.answers(500, 500, 200)
    job, since = node.create(cron="@hourly"), node.moment(MINUTE)
    node.leap(HOUR)

    def send(count, **fields):
        row = node.rows(job, count)[0].id
        if way == "row":
            ok(node.api.post(f"/api/schedules/{job}/run", json={"replayOf": row} | fields), 202)
        else:
            replayed(node, way, **fields, **{"rows": [row]} if way == "rows" else {"since": since})

    send(1)
    send(2)
    node.rows(job, 3)
    assert len(set(turns(service))) == 1 and outcomes(node, job) == {"done": 1}
    send(3)
    if way not in ("undone", "latest"):
        node.rows(job, 4)
        assert service.calls[3].turn != service.calls[0].turn and service.calls[3].due == service.calls[0].due
    assert outcomes(node, job) == {"done": 1}


def test_again_gives_an_undone_turn_a_new_identifier_and_its_success_settles_it(node, service):
    service.answers(500, 500, 500, 200)
    job = node.create()
    node.rows(job, 1)
    for again in (True, False, True):
        replayed(node, again=again)
    own, new, own_again, newer = (call.turn for call in service.calls)
    assert own == own_again and len({own, new, newer}) == 3 and outcomes(node, job) == {"done": 1}


def test_a_turn_that_is_done_stays_done_when_doing_it_again_fails(node, service):
    service.answers(200, 503, 500)
    job = node.create()
    node.client.run(job, replay_of=node.rows(job, 1)[0].id)
    node.rows(job, 2)
    assert outcomes(node, job) == {"done": 1}
    node.leap(MINUTE)
    node.rows(job, 3)
    assert outcomes(node, job) == {"done": 1} and node.client.runs(undone=True) == []


def test_run_now_sends_an_undone_date_and_makes_a_new_turn_of_a_done_one(node, service):
    service.answers(500, 200)
    job = node.create()
    for count in (1, 2, 3):
        node.rows(job, count)
        node.client.run(job)
    node.rows(job, 4)
    assert turns(service)[0] == turns(service)[1] and len({call.turn for call in service.calls}) == 3
    assert outcomes(node, job) == {"done": 3}


def test_a_run_now_that_failed_is_replayed_as_itself(node, service):
    service.answers(500, 200)
    job = node.create(cron="@yearly")
    node.client.run(job)
    node.rows(job, 1)
    assert replayed(node) == 1 and len(set(turns(service))) == 1


@pytest.mark.parametrize(
    "timing", [{"cron": "@hourly"}, {"cron": "@hourly", "overlap": "allow"}, {"every": "PT2H"}, {}]
)
def test_asking_again_for_a_turn_that_waits_sends_one_call(node, service, timing):
    node.client.hold_route("svc")
    job = node.create(**timing)
    node.leap(HOUR + SECOND)
    for _ in range(2):
        node.client.run(job)
    assert outcomes(node, job) == {"owed": 1}
    node.client.release_route("svc")
    [row] = node.rows(job, 1)
    assert row.due_at < node.clock.now() // SECOND and len(service.calls) == 1


def test_a_batch_leaves_out_what_is_asked_for_already_or_is_sent_before_it(node, service):
    service.answers(500, 200)
    job = node.create()
    [row] = node.rows(job, 1)
    node.client.hold_route("svc")
    first, *others = replay(node), replay(node), replay(node, "rows", rows=[row.id])
    assert [batch["total"] for batch in (first, *others)] == [1, 0, 0] and outcomes(node, job) == {"owed": 1}
    node.client.run(job)
    node.client.run(job, replay_of=row.id)
    assert outcomes(node, job) == {"owed": 1}
    node.client.release_route("svc")
    until(lambda: not node.client.batch(first["id"]).waiting)
    assert len(service.calls) == 2 and outcomes(node, job) == {"done": 1}


def test_a_backfill_is_owed_once_and_is_nothing_if_it_is_cancelled(node, service):
    job = node.create(cron="@hourly")
    node.client.hold_route("svc")
    first, second = (replay(node, "calendar", since=node.moment(-2 * HOUR)) for _ in range(2))
    assert (first["total"], second["total"], outcomes(node, job)) == (3, 0, {"owed": 3})
    node.client.cancel_batch(first["id"])
    assert outcomes(node, job) == {}


def test_of_missed_turns_the_latest_is_sent_and_the_others_are_skipped(node, service, missed):
    assert replayed(node) == 1
    assert service.calls[1].due == "2030-01-07T17:00:00Z" and outcomes(node, missed) == {"done": 2, "skipped": 4}


def test_each_sends_every_missed_turn_of_the_window(node, service, missed):
    assert replayed(node, each=True, since="2030-01-07T14:00:00Z", until="2030-01-07T15:00:00Z") == 2
    assert [call.due[11:13] for call in service.calls] == ["18", "14", "15"]
    assert [(row.due_at % 86400 // 3600, row.turns) for row in node.client.runs(missed, undone=True)] == [
        (16, 2),
        (13, 1),
    ]
    assert replayed(node, each=True) == 3 and outcomes(node, missed) == {"done": 6}
    assert len({call.turn for call in service.calls}) == 6


def test_a_cancelled_batch_leaves_its_missed_turns_undone(node, missed):
    node.client.pause(missed)
    batch = replay(node)
    assert outcomes(node, missed) == {"done": 1, "owed": 5}
    assert "is paused by root" in batch["waitingFor"][0]["parts"][0]
    node.client.cancel_batch(batch["id"])
    assert outcomes(node, missed) == {"done": 1, "undone": 5}


def test_a_deferred_schedule_holds_up_no_other_in_a_paced_batch(node, service):
    service.answers(500)
    deferred = node.create(name="deferred", cron="* * * * *")
    node.leap(MINUTE)
    node.rows(deferred, 1)
    others = [node.create() for _ in range(3)]
    until(lambda: len(node.client.runs(undone=True)) == 4)
    service.answers(lambda call: (424, {"Retry-After": 7200}, b"") if call.headers["Meerkat-Job"] == deferred else 200)
    node.leap(MINUTE)
    node.rows(deferred, 2)
    node.leap(MINUTE)
    batch = replay(node, rate="1/s")
    until(lambda: node.leap(SECOND) or node.client.batch(batch["id"]).done == 3)
    assert all(outcomes(node, job) == {"done": 1} for job in others)
    assert [reason.kind for reason in node.client.batch(batch["id"]).waiting_for] == ["asked", "rate"]


def test_replaying_a_turn_that_waits_for_its_retry_brings_that_forward_but_not_as_a_new_one(node, service):
    service.answers(503, 200)
    [row] = node.rows(job := node.create(), 1)
    ok(node.api.post(f"/api/schedules/{job}/run", json={"replayOf": row.id, "again": True}), 409)
    node.client.run(job, replay_of=row.id)
    node.rows(job, 2)
    assert len(set(turns(service))) == 1 and node.client.get(job).state == "finished"
