"""The windows of a cumulative schedule."""

import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.durations import DAY, HOUR
from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import START
from tests.support.life import Life, spec_of

HOURLY = {"cron": "@hourly", "cumulative": True}


def window(run):
    """In hours from the start."""
    return (run.since - START) / HOUR, (run.turn.due_at - START) / HOUR


@pytest.mark.parametrize("fields", [{"at": rfc3339(START)}, {"cron": "@daily", "overlap": "allow"}])
def test_it_needs_turns_that_go_one_after_another(fields):
    with pytest.raises(Invalid, match="cumulative"):
        spec_of(cumulative=True, **fields)


def test_the_first_window_begins_at_the_start_and_stays_there():
    life = Life(**HOURLY, startAt=rfc3339(START - DAY))
    assert window(life.call(500)) == (-24, 1)
    life.edit(**HOURLY, startAt=rfc3339(START))
    assert [window(life.call(200)) for _ in range(2)] == [(-24, 2), (2, 3)]


def test_a_retry_and_a_resend_have_the_turns_window():
    life = Life(**HOURLY)
    life.call(200)
    life.call(503)
    life.crash(life.claim_next())
    assert window(life.call(200)) == (1, 2)


def test_a_cadence_and_a_run_now_have_windows():
    life = Life(every="PT2H", cumulative=True)
    assert window(life.call(200)) == (0, 0)
    life.now += HOUR
    lifecycle.run_now(life.schedule, life.now)
    assert [window(life.call(200)) for _ in range(2)] == [(0, 1), (1, 3)]


def test_turning_it_on_goes_on_from_the_last_turn_that_was_done():
    life = Life(cron="@hourly")
    assert [life.call(status).since for status in (200, 500)] == [None, None]
    life.edit(**HOURLY)
    assert window(life.call(200)) == (1, 3)


def test_an_earlier_turn_is_left_to_a_later_one_that_has_been_tried():
    life = Life(**HOURLY)
    life.call(500)
    life.call(503)
    life.replay(life.rows[0])
    assert life.claim() is None and life.rows[-1].detail == "a later turn's window holds it"
    assert window(life.call(200)) == (0, 2)


def test_a_success_ends_a_replay_that_waits_for_its_retry():
    life = Life(**HOURLY)
    life.call(500)
    life.replay(life.rows[0])
    life.call(424, retry_after="7200")
    assert window(life.call(200)) == (0, 2)
    assert life.states[-1] == "skipped" and not life.schedule.status.waiting


@pytest.mark.parametrize("timing", [{"cron": "@hourly"}, {"every": "PT1H"}])
def test_a_clock_that_ran_ahead_leaves_no_gap(timing):
    life = Life(cumulative=True, **timing)
    life.now += 300 * DAY
    life.call(200)
    lifecycle.follow_clock_back(life.schedule, life.now, START)
    life.now = START
    assert window(life.call(200)) == (0, 1)
