"""Retry policies, Retry-After, the breaker's spared attempts, and the turn's identifier."""

import pytest

from meerkatctl.core import lifecycle, outcomes
from meerkatctl.core.errors import Invalid
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.timing.retries import Retry, merged
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.life import Life, spec_of
from tests.support.rules import EACH_MINUTE, HOURLY, NOW


def waits(life, status=503, **details):
    """Between the calls of a single date that always fails."""
    found = []
    while life.wait is not None:
        life.call(status, **details)
        found.append(life.wait)
    return found[:-1]


def test_the_wait_doubles_with_up_to_a_fifth_more_and_stops_at_its_bound():
    found = waits(Life(**NOW, retry={"attempts": 6, "backoff": "PT10S", "maxBackoff": "PT1M"}))
    assert all(least * SECOND <= wait <= least * 1200 for wait, least in zip(found, (10, 20, 40), strict=False))
    assert found[3:] == [MINUTE, MINUTE] and found[:3] != [10 * SECOND, 20 * SECOND, 40 * SECOND]


@pytest.mark.parametrize(
    ("retry", "calls"),
    [({"attempts": 3}, 3), ({"attempts": 1}, 1), ({"within": "P3000D", "maxBackoff": "PT30S"}, 1000)],
)
def test_how_many_attempts_a_policy_gives(retry, calls):
    assert len(waits(Life(**NOW, retry=retry))) + 1 == calls


def test_no_retry_is_armed_past_within_which_counts_from_the_first_try():
    life = Life(**NOW, retry={"within": "PT10M", "backoff": "PT1M", "maxBackoff": "PT1M"})
    life.now += DAY
    assert waits(life) == [MINUTE] * 10


def test_catch_up_still_bounds_every_try():
    assert (
        waits(Life(**NOW, catchUp=150, retry={"within": "P1D", "backoff": "PT1M", "maxBackoff": "PT1M"}))
        == [MINUTE] * 2
    )


@pytest.mark.parametrize(
    ("retry", "status", "is_retried"),
    [
        *[(None, status, status != 500) for status in (408, 429, 500)],
        *[({}, status, True) for status in (401, 408, 429, 503)],
        ({}, 500, False),
        ({"on": [500]}, 500, True),
        ({"on": ["500"]}, 501, False),
        ({"on": ["5xx"]}, 501, True),
        ({"on": ["5xx", "reported"]}, 409, False),
    ],
)
def test_which_statuses_are_retried(retry, status, is_retried):
    assert bool(waits(Life(**NOW, retry=retry), status)) is is_retried


@pytest.mark.parametrize("on", ["lost", "reported", "5xx"])
@pytest.mark.parametrize("failure", ["lost", "reported", "exit code"])
def test_silence_and_reported_failures_are_retried_only_by_name(on, failure):
    life = Life(**NOW, retry={"on": [on]})
    if failure == "lost":
        life.call(202)
        lifecycle.expire_leases(life.schedule, life.policy, life.now + HOUR)
    elif failure == "reported":
        life.report(life.call(202), state="failed")
    else:
        life.end(life.claim(), Outcome("failed", "exit 3"))
    assert (life.wait is not None) is (on == failure.replace("exit code", "reported"))


def test_one_attempt_is_not_even_resent_nor_claimed_ahead():
    life = Life(**NOW, retry={"attempts": 1, "on": ["lost"]})
    assert not lifecycle.may_claim_ahead(life.schedule, life.policy, life.now)
    life.crash(life.claim())
    assert (life.claim(), life.states, life.wait) == (None, ["lost"], None)


@pytest.mark.parametrize("on", [[], ["lost"]])
def test_a_run_is_resent_twice_at_most(on):
    life, attempts = Life(**NOW, retry={"attempts": 10, "on": on}), []
    while run := life.claim():
        attempts.append(run.turn.attempt)
        life.crash(run)
    assert (attempts, life.states, life.wait is not None) == ([1, 2, 3], ["lost"], bool(on))


def test_under_a_policy_an_outage_does_not_cut_later_turns_to_one_call():
    life = Life(**HOURLY, retry={"attempts": 2})
    assert [life.call(503).turn.attempt for _ in range(4)] == [1, 2, 1, 2]


def test_a_cadence_waits_no_longer_than_its_own_length():
    life = Life(every="PT2M", retry={"backoff": "PT1H"})
    life.call(503)
    assert (life.wait, life.claim_next().turn.cause) == (2 * MINUTE, "retry")


def test_a_calendars_next_turn_takes_over_from_a_later_retry():
    life = Life(**EACH_MINUTE, retry={"within": "P1D", "backoff": "PT25S"})
    assert [life.call(503).turn.attempt for _ in range(4)] == [1, 2, 1, 2]
    assert life.states == ["failed"] * 4


@pytest.mark.parametrize("retry", [None, {"maxBackoff": "PT30S"}])
@pytest.mark.parametrize(("asked", "wait"), [("1", 30 * SECOND), ("600", 10 * MINUTE), ("9999999", DAY), ("?", 30_000)])
def test_retry_after_lengthens_the_wait_up_to_a_day(retry, asked, wait):
    assert waits(Life(**NOW, retry=retry), retry_after=asked)[0] == wait


def test_a_schedules_keys_win_one_by_one():
    policy = merged(Retry(attempts=5, on=[]), Retry(attempts=9, backoff="PT2H", on=["500"]), ())
    assert (policy.attempts, policy.waits[0], policy.longest_wait, policy.covers(500)) == (5, 2 * HOUR, 2 * HOUR, False)


@pytest.mark.parametrize("status", [429, 503])
def test_a_failure_under_the_breaker_spends_no_attempt(status):
    life = Life(every="PT1H", policy=Policy(has_breaker=True))
    life.call(status)
    assert [life.call(status, is_held=True).turn.attempt for _ in range(5)] == [2] * 5
    assert [life.call(status).turn.attempt for _ in range(3)] == [2, 3, 1]


def test_the_breaker_never_repeats_what_is_at_most_once():
    life = Life(**NOW, policy=Policy(has_breaker=True), retry={"attempts": 1})
    life.end(life.claim(), outcomes.timed_out(SECOND), is_held=True)
    assert life.wait is None


def test_a_turn_keeps_its_identifier_and_each_request_has_its_own():
    def sent(status, **details):
        return lifecycle.id_of(life.schedule, life.call(status, **details).turn)

    life = Life(**HOURLY)
    life.crash(life.claim())
    [first] = {sent(503), sent(424, retry_after="60"), sent(200)}
    assert first == lifecycle.id_of((restored := Life(**HOURLY)).schedule, restored.claim().turn)
    others = []
    for _ in range(2):  # all in one millisecond
        life.replay(life.rows[0])
        others.append(sent(200))
        lifecycle.run_now(life.schedule, life.now)
        others.append(sent(200))
    lifecycle.run_now(life.schedule, life.now)
    [retried] = {sent(503), sent(200)}
    assert len({first, *others, retried, sent(200)}) == 7


@pytest.mark.parametrize(
    ("retry", "message"),
    [
        ({"attempts": 0}, "attempts: give a number from 1"),
        ({"attempts": 1001}, "to 1,000"),
        ({"attempts": "3"}, "expected a whole number"),
        ({"backoff": "PT0.5S"}, "backoff: .* give at least PT1S"),
        ({"within": "1h"}, "within: .* write PT1H"),
        ({"backoff": "PT2M", "maxBackoff": "PT1M"}, "maxBackoff: .* give at least PT2M"),
        ({"on": ["200"]}, "on: .* use a status from 300 to 599, 5xx, lost, reported, overrun or unexpected"),
        ({"max_backoff": "PT1M"}, "did you mean 'maxBackoff'"),
    ],
)
def test_a_bad_policy_is_refused_with_what_would_work(retry, message):
    with pytest.raises(Invalid, match=f"^retry: .*{message}") as refusal:
        spec_of(**NOW, retry=retry)
    assert refusal.value.field == "retry"


def test_within_bounds_a_turn_under_the_breaker_too():
    life = Life(at="2030-01-07T12:00:00Z", retry={"within": "PT1M"})
    while life.wait is not None and len(life.rows) < 9:
        life.answer(life.claim_next(), 503, is_held=True)
    assert [row.attempt for row in life.rows] == [1, 1, 1]


def test_run_now_brings_a_retry_forward_as_the_same_turn():
    life = Life(every="PT1H")
    life.answer(first := life.claim_next(), 503)
    lifecycle.run_now(life.schedule, life.now + 1)
    again = life.claim(1)
    assert (lifecycle.id_of(life.schedule, again.turn), again.turn.due_at) == (
        lifecycle.id_of(life.schedule, first.turn),
        first.turn.due_at,
    )
