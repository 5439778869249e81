"""A turn goes on through an outage when no next turn would do its work."""

import pytest

from meerkatctl.core import outcomes
from meerkatctl.core.access.organisations import Hours, Tenant
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.clock import START
from tests.support.life import Life
from tests.support.rules import NOW

OFFICE = Policy(tenant=Tenant(timezone="Europe/Paris", hours=[Hours(days=["FRI"], opens="09:00", closes="17:00")]))
CLOSED = outcomes.refused(403, "closed")


def tries(life, outcome):
    """When each try at the first turn leaves, counted from the first."""
    runs = [life.claim_next()]
    life.end(runs[0], outcome)
    while life.schedule.status.waiting:
        runs.append(life.claim_next())
        life.end(runs[-1], outcome)
    return [run.started_at - runs[0].started_at for run in runs]


def answer(status):
    return outcomes.of_answer(outcomes.Answer(status), START)


@pytest.mark.parametrize("rule", [NOW, {"cron": "@weekly"}, {"every": "PT26H"}, NOW | {"onMissingTarget": "fail"}])
def test_it_goes_on_after_ten_minutes_after_thirty_and_then_hourly_for_a_day(rule):
    found = tries(Life(**rule), outcomes.missing("gone") if "onMissingTarget" in rule else answer(503))
    hourly = range(42 * MINUTE + 30 * SECOND, DAY, HOUR)
    assert found == [0, 30 * SECOND, 150 * SECOND, 750 * SECOND, *hourly]


@pytest.mark.parametrize(
    ("outcome", "goes_on"),
    [
        *[(answer(status), status in (429, 502)) for status in (401, 404, 408, 429, 502, 504)],
        (outcomes.unanswered(502, "refused"), True),
        (outcomes.timed_out(SECOND), False),
        (CLOSED, False),
    ],
)
def test_only_if_the_last_attempt_never_reached_the_service(outcome, goes_on):
    assert (len(tries(Life(**NOW), outcome)) > 3) is goes_on


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ({"cron": "@daily"}, 3),
        ({"every": "PT25H"}, 3),
        (NOW | {"retry": {"attempts": 3}}, 3),
        (NOW | {"retry": {"on": ["500"]}}, 28),
        (NOW | {"catchUp": 3600}, 5),
    ],
)
def test_a_next_turn_a_written_bound_and_catch_up_each_end_it(fields, count):
    assert len(tries(Life(**fields), answer(503))) == count


def test_outside_opening_hours_it_waits_for_the_opening_and_has_its_day_from_then():
    life = Life(**NOW, policy=OFFICE)
    life.end(life.claim(), CLOSED)
    assert life.wait == 4 * DAY - 4 * HOUR  # from Monday at noon, UTC
    assert len(tries(life, answer(503))) == 28
    assert tries(Life(**NOW, catchUp=86400, policy=OFFICE), CLOSED) == [0]
    assert len(tries(Life(cron="@daily", policy=OFFICE), CLOSED)) == 3


@pytest.mark.parametrize("bound", [{"retry": {"within": "PT10M"}}, {"catchUp": 600}])
def test_a_turn_that_the_breaker_has_held_is_still_bounded(bound):
    life = Life(**NOW, **bound, policy=Policy(has_breaker=True))
    life.call(503, is_held=True)
    assert (life.claim(11 * MINUTE), life.states, life.wait) == (None, ["failed", "dropped"], None)
