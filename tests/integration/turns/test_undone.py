"""Turns that were never done can be found, until they are made good."""

from meerkatctl.client import Filters
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE
from tests.support.waiting import until


def undone(node, *arguments, **filters):
    return [row.id for row in node.client.runs(*arguments, undone=True, **filters)][::-1]


def test_a_turn_is_undone_once_no_try_is_left_and_stays_so_after_later_successes(node, service):
    service.answers(503, 500, 200)
    job = node.create(every="PT1H")
    node.rows(job, 1)
    assert undone(node) == []
    node.leap(MINUTE)
    last = node.rows(job, 2)[1]
    node.leap(HOUR)
    node.rows(job, 3)
    assert (undone(node), undone(node, job), node.client.status().undone) == ([last.id], [last.id], 1)
    node.leap(DAY)
    assert (undone(node), node.client.status().undone) == ([last.id], 0)
    node.leap(30 * DAY)
    until(lambda: not undone(node))


def test_lost_and_dropped_turns_are_undone_and_cancelled_ones_are_not(node, service):
    service.answers(202)
    lost, cancelled = node.create(metadata={"a": "b"}), node.create()
    dropped = node.create(at=node.moment(-HOUR), catchUp=1)
    service.call(2)
    node.client.cancel(cancelled)
    until(lambda: node.client.get(lost).run_state == "accepted")
    node.live(6 * MINUTE)
    rows = [node.rows(job, 1)[0].id for job in (dropped, lost)]
    assert undone(node) == rows
    assert undone(node, filters=Filters(meta={"a": "b"})) == undone(node, filters=Filters(state="lost")) == rows[1:]
    assert undone(node, until=node.moment(-7 * MINUTE)) == rows[:1] and undone(node, since=node.moment(-MINUTE)) == []
    node.client.delete(lost)
    assert (undone(node), node.client.status().undone) == (rows[:1], 1)
    node.client.restore(lost)
    assert undone(node) == rows


def test_a_replay_hides_it_while_under_way_and_ends_it_only_by_succeeding(node, service):
    service.answers(500, 202, 500, 200)
    job = node.create()
    [first] = node.rows(job, 1)
    node.client.run(job, replay_of=first.id)
    service.call(2)
    assert (undone(node), node.client.status().undone) == ([], 0)
    node.client.cancel(job)
    assert undone(node) == []
    node.client.run(job, replay_of=first.id)
    failed_again = node.rows(job, 3)[2]
    assert undone(node) == [failed_again.id]
    node.client.run(job, replay_of=first.id)
    node.rows(job, 4)
    assert undone(node) == [] and len({call.turn for call in service.calls}) == 1


def test_a_retry_that_an_edit_forgets_leaves_its_turn_undone(node, service):
    service.answers(503)
    job = node.create()
    [row] = node.rows(job, 1)
    node.client.replace(job, node.payload(cron="@yearly"))
    assert undone(node) == [row.id]
