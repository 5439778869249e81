from meerkatctl.core import lifecycle, outcomes
from meerkatctl.core.schedules.state import Pause
from meerkatctl.core.values.durations import DAY, MINUTE
from tests.support.life import Life
from tests.support.rules import NOW


class TestResends:
    def test_the_identifier_stays_until_the_attempts_are_spent(self):
        life, seen = Life(**NOW), []
        while run := life.claim():
            seen.append((run.id, run.turn.attempt))
            life.crash(run)
        assert (seen, life.states) == ([("r1", 1), ("r1", 2), ("r1", 3)], ["lost"])

    def test_past_catch_up_it_is_lost(self):
        life = Life(**NOW, catchUp=60)
        life.crash(life.claim())
        assert (life.claim(2 * MINUTE), life.states) == (None, ["lost"])

    def test_it_waits_out_a_pause(self):
        life = Life(**NOW)
        life.crash(life.claim())
        lifecycle.pause(life.schedule, Pause("tests"), life.now)
        assert life.claim(DAY) is None
        lifecycle.resume(life.schedule, "ops", life.now)
        assert life.claim().id == "r1"

    def test_an_old_attempts_answer_is_ignored(self):
        life = Life(**NOW)
        life.crash(life.claim())
        life.answer(run := life.claim(), 500, attempt=1)
        life.answer(run, 200)
        assert life.states == ["done"]


def test_a_call_that_never_left_spends_no_attempt():
    life, seen = Life(**NOW), set()
    for _ in range(5):
        seen.add(((run := life.claim()).id, run.turn.attempt))
        life.end(run, outcomes.UNSENT)
    assert (seen, life.states) == ({("r1", 1)}, [])


def test_a_stale_hand_back_does_not_take_a_run_from_its_new_owner():
    life = Life(**NOW)
    run = life.claim()
    lifecycle.hand_back(life.schedule, run.id, run.turn.attempt, "an earlier owner")
    assert life.claim() is None
