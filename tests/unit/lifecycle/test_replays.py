import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.explaining import occurrences
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE
from tests.support.clock import START
from tests.support.life import Life
from tests.support.rules import HOURLY


@pytest.mark.parametrize("rule", [HOURLY, {"cron": "@hourly"}])
class TestRepeatingRules:
    def test_a_deferred_replay_holds_no_turn(self, rule):
        life = Life(**rule)
        life.call(500)
        life.replay(life.rows[0])
        life.call(424, retry_after="86400")
        assert (life.wait, life.call(200).turn.cause) == (HOUR, None)

    def test_a_failed_replay_costs_the_next_turn_no_retry(self, rule):
        life = Life(**rule)
        life.call(500)
        life.replay(life.rows[0])
        assert [life.call(503).turn.attempt for _ in range(5)] == [1, 2, 3, 1, 2]

    def test_a_clock_put_back_during_a_replay_parks_nothing(self, rule):
        life = Life(**rule)
        life.call(500)
        life.replay(life.rows[0])
        life.call(202)
        lifecycle.follow_clock_back(life.schedule, life.now, life.now - DAY)
        assert life.schedule.status.next_at == life.now - DAY + HOUR


@pytest.mark.parametrize("status", [200, 500])
def test_a_turn_that_falls_due_during_a_replay_goes_out_after_it(status):
    life = Life(cron="@hourly")
    life.call(500)
    life.replay(life.rows[0])
    replay = life.claim(59 * MINUTE)
    coming = occurrences.listed(life.schedule, 1, life.now + 2 * MINUTE)[-1]
    life.answer(replay, status, after=2 * MINUTE)
    assert life.claim().turn.due_at == coming.due_at * 1000 == START + 2 * HOUR
    assert "skipped" not in life.states


def test_a_batchs_turn_waits_while_the_rule_owes_one():
    life = Life(cron="@hourly")
    due_at = life.now + life.wait
    assert [lifecycle.may_replay(life.schedule, now) for now in (due_at - 1, due_at)] == [True, False]
