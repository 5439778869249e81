import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict
from meerkatctl.core.schedules.state import Pause
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE
from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import START
from tests.support.life import Life
from tests.support.rules import HOURLY, NOW


class TestActions:
    @pytest.mark.parametrize(("rule", "wait"), [({"at": rfc3339(START + DAY)}, None), ({"cron": "@daily"}, 12 * HOUR)])
    def test_run_now_uses_up_a_date_but_not_an_occurrence(self, rule, wait):
        life = Life(**rule)
        for _ in range(2):
            lifecycle.run_now(life.schedule, life.now)
            assert (life.call(200).turn.cause, life.wait) == ("manual", wait)

    def test_run_now_takes_the_place_of_a_retry(self):
        life = Life(**HOURLY)
        life.call(503)
        lifecycle.run_now(life.schedule, life.now)
        life.call(200)
        assert life.wait == HOUR

    def test_a_replay_uses_up_nothing_and_counts_catch_up_from_the_request(self):
        life = Life(**HOURLY, catchUp=60)
        life.call(500)
        life.now += 10 * MINUTE
        life.replay(life.rows[0])
        turn = life.call(200).turn
        assert (turn.due_at, turn.cause, turn.of_run, life.wait) == (START, "replay", "run-one-1", 50 * MINUTE)

    def test_run_now_is_refused_in_flight(self):
        life = Life(**HOURLY)
        life.claim()
        with pytest.raises(Conflict, match="in flight"):
            lifecycle.run_now(life.schedule, life.now)

    def test_run_now_is_refused_while_paused(self):
        life = Life(**HOURLY)
        life.claim()
        lifecycle.pause(life.schedule, Pause("tests"), life.now)
        with pytest.raises(Conflict, match="paused"):
            lifecycle.run_now(life.schedule, life.now)

    def test_a_cancel_closes_the_run_once_and_its_late_answer_is_ignored(self):
        life = Life(**HOURLY)
        run = life.claim()
        assert lifecycle.cancel(life.schedule, "ops", life.now) == [run.id]
        life.answer(run, 200)
        assert (life.states, life.wait) == (["cancelled"], HOUR)
        with pytest.raises(Conflict):
            lifecycle.cancel(life.schedule, "ops", life.now)

    @pytest.mark.parametrize(("rule", "wait"), [(NOW, None), (HOURLY, HOUR), ({"cron": "@hourly"}, 30 * MINUTE)])
    def test_resuming_can_skip_what_is_owed(self, rule, wait):
        life = Life(**rule)
        lifecycle.pause(life.schedule, Pause("tests"), life.now)
        life.now += 150 * MINUTE
        lifecycle.resume(life.schedule, "ops", life.now, skip_missed=True)
        assert (set(life.states), life.wait) == ({"dropped"}, wait)
