"""A success covers the turns in its window."""

from meerkatctl.core.values.durations import HOUR
from tests.support.turns import outcomes, replayed


def windows(service):
    return [(call.since[11:13], call.due[11:13]) for call in service.calls]


def hours_pass(node, job, hours, rows):
    node.leap(hours * HOUR)
    node.rows(job, rows)


def test_a_success_covers_what_failed_and_what_was_missed(node, service):
    job = node.create(cron="@hourly", cumulative=True)
    hours_pass(node, job, 1, 1)
    service.answers(500)
    hours_pass(node, job, 4, 3)
    assert outcomes(node, job) == {"done": 1, "undone": 4}
    assert "covers everything since 2030-01-07 13:00" in node.why(job)
    service.answers(200)
    hours_pass(node, job, 1, 4)
    assert windows(service) == [("12", "13"), ("13", "17"), ("13", "18")]
    assert outcomes(node, job) == {"done": 2, "skipped": 4} and replayed(node, "undone") == 0


def test_a_backfill_sends_each_window_once_more_and_earlier_turns_their_own(node, service):
    job = node.create(cron="@hourly", cumulative=True, startAt=node.moment(1000))
    hours_pass(node, job, 3, 2)
    replayed(node, "calendar", since=node.moment(-4 * HOUR))
    hours_pass(node, job, 1, 8)
    assert windows(service) == [("12", "15"), ("10", "11"), ("11", "12"), ("12", "15"), ("15", "16")]


def test_replaying_each_undone_turn_sends_one_window(start_node, service):
    node = start_node()
    job = node.create(cron="@hourly", cumulative=True)
    service.answers(500)
    hours_pass(node, job, 3, 2)
    service.answers(200)
    assert replayed(node, "undone", each=True) == 3
    assert windows(service) == [("12", "15")] * 2 and outcomes(node, job) == {"done": 1, "skipped": 2}


def test_what_was_undone_before_it_was_turned_on_stays_to_be_replayed(start_node, service):
    node = start_node()
    job = node.create(cron="@hourly")
    hours_pass(node, job, 2, 2)
    node.client.update(job, lambda draft: node.payload(cron="@hourly", cumulative=True))
    hours_pass(node, job, 1, 3)
    assert replayed(node, "undone") == 1
    assert [(call.since[11:13], call.due[11:13]) for call in service.calls[1:]] == [("14", "15"), ("12", "13")]
