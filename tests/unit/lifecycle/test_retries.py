import pytest

from meerkatctl.core import lifecycle, outcomes
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.clock import START
from tests.support.life import Life
from tests.support.rules import HOURLY, NOW


class TestRetries:
    def test_three_runs_form_a_chain(self):
        life = Life(**NOW)
        runs = [life.call(504) for _ in range(3)]
        assert [run.started_at - START for run in runs] == [0, 30 * SECOND, 150 * SECOND]
        assert [(row.attempt, row.cause, row.of_run, row.due_at) for row in life.rows] == [
            (1, None, None, START),
            (2, "retry", "run-one-1", START),
            (3, "retry", "run-one-2", START),
        ]
        assert (len({run.id for run in runs}), life.schedule.state) == (3, "finished")

    def test_none_leaves_later_than_catch_up(self):
        life = Life(**HOURLY, catchUp=60)
        life.call(503), life.call(503)
        assert life.wait == HOUR

    @pytest.mark.parametrize(("every", "attempts"), [("PT11H59M", [1, 1, 1]), ("PT12H", [1, 2, 3])])
    def test_an_outage_is_remembered_for_twelve_hours(self, every, attempts):
        life = Life(every=every)
        assert [life.call(503).turn.attempt for _ in range(6)] == [1, 2, 3, *attempts]
        assert (life.schedule.state, life.schedule.status.failing_since) == ("failing", START)

    def test_a_success_ends_the_outage(self):
        life = Life(**HOURLY)
        assert [life.call(status).turn.attempt for status in (503, 503, 503, 200, 503, 200)] == [1, 2, 3, 1, 1, 2]
        assert life.schedule.status.failing_since is None

    @pytest.mark.parametrize("replays", [False, True])
    def test_a_request_gets_three_even_in_an_outage(self, replays):
        life = Life(**HOURLY)
        for _ in range(3):
            life.call(503)
        life.replay(life.rows[0]) if replays else lifecycle.run_now(life.schedule, life.now)
        assert [life.call(503).turn.attempt for _ in range(3)] == [1, 2, 3]

    @pytest.mark.parametrize(
        ("policy", "row", "wait"), [("fail", ("failed", 404), 30 * SECOND), ("skip", ("skipped", None), HOUR)]
    )
    def test_a_missing_target_fails_or_is_skipped_as_the_schedule_says(self, policy, row, wait):
        life = Life(**HOURLY, onMissingTarget=policy)
        life.end(life.claim(), outcomes.missing("svc is gone"))
        assert ((life.rows[0].state, life.rows[0].status), life.wait) == (row, wait)
        assert "svc is gone" in life.rows[0].detail


class TestDeferrals:
    @pytest.mark.parametrize(("asked", "wait"), [("1", MINUTE), ("600", 10 * MINUTE), ("9" * 400, DAY)])
    def test_the_wait_is_clamped(self, asked, wait):
        life = Life(**NOW)
        life.call(424, retry_after=asked)
        assert life.wait == wait

    def test_attempts_and_catch_up_count_afresh(self):
        life = Life(**NOW, catchUp=200)
        life.call(503), life.call(424, retry_after="3600")
        turns = [life.call(503).turn for _ in range(3)]
        assert [(turn.attempt, turn.cause, turn.due_at) for turn in turns[:2]] == [
            (1, "asked", START),
            (2, "retry", START),
        ]

    def test_the_sixth_request_lets_the_turn_go(self):
        life = Life(**HOURLY)
        for _ in range(6):
            life.call(424, retry_after="60")
        assert life.wait == HOUR
        assert ["let go" in row.detail for row in life.rows] == [False] * 5 + [True]


@pytest.mark.parametrize("ending", ["dropped", "cancelled"])
def test_only_a_success_ends_failing(ending):
    life = Life(**HOURLY, catchUp=60)
    life.call(500)
    if ending == "dropped":
        life.claim(2 * HOUR)
    else:
        life.claim_next()
        lifecycle.cancel(life.schedule, "ops", life.now)
    assert (life.states[-1], life.schedule.state, life.schedule.status.failing_since) == (ending, "failing", START)
