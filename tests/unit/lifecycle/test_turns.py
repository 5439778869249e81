import pytest

from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import START
from tests.support.life import Life
from tests.support.rules import EACH_MINUTE, HOURLY, NOW


class TestWhen:
    @pytest.mark.parametrize(
        ("fields", "wait"),
        [
            (HOURLY, 0),
            (HOURLY | {"startAt": rfc3339(START + DAY)}, DAY),
            (HOURLY | {"startAt": rfc3339(START - DAY)}, 0),
            (HOURLY | {"endAt": rfc3339(START - 1)}, None),
            ({"cron": "@hourly"}, HOUR),
            ({"cron": "@hourly", "startAt": rfc3339(START + DAY)}, DAY),
            ({"cron": "0 14 * * *", "timezone": "Europe/Paris"}, HOUR),
            ({"at": rfc3339(START + 1250)}, 1250),
            ({"at": rfc3339(START - DAY)}, -DAY),
        ],
    )
    def test_the_rule_says_when_the_first_turn_is_due(self, fields, wait):
        assert Life(**fields).wait == wait

    def test_nothing_leaves_a_millisecond_early(self):
        life = Life(cron="@hourly")
        assert life.claim(HOUR - 1) is None
        assert life.claim(1).turn.due_at == START + HOUR

    def test_a_cadence_counts_from_the_end(self):
        life = Life(**HOURLY)
        run = life.claim()
        assert (life.wait, life.schedule.state) == (None, "running")
        life.answer(run, 200, after=20 * SECOND)
        assert (life.wait, life.schedule.state) == (HOUR, "waiting")

    @pytest.mark.parametrize("rule", [HOURLY, {"cron": "@hourly"}])
    def test_the_last_turn_may_fall_on_the_end(self, rule):
        life = Life(**rule, startAt=rfc3339(START + HOUR), endAt=rfc3339(START + 2 * HOUR))
        assert [life.call(200).turn.due_at for _ in range(2)] == [START + HOUR, START + 2 * HOUR]
        assert life.schedule.state == "finished"

    def test_jitter_is_one_offset_for_each_schedule(self):
        offsets = set()
        for number in range(30):
            life = Life(f"sch_{number}", cron="@hourly", jitter="PT10M")
            [offset] = {life.call(200).turn.due_at - START - hours * HOUR for hours in (1, 2, 3)}
            offsets.add(offset)
        assert len(offsets) == 30 and 0 <= min(offsets) < 2 * MINUTE < 8 * MINUTE < max(offsets) < 10 * MINUTE


class TestLateTurns:
    def test_missed_turns_collapse_into_the_latest(self):
        life = Life(cron="@hourly")
        run = life.claim(5 * HOUR + MINUTE)
        assert (run.turn.due_at, life.states, life.rows[0].turns) == (START + 5 * HOUR, ["dropped"], 4)
        life.answer(run, 200)
        assert (life.wait, life.rows[1].late) == (59 * MINUTE, MINUTE)

    @pytest.mark.parametrize(("rule", "wait"), [(NOW, None), (HOURLY, HOUR)])
    def test_past_catch_up_it_is_dropped_and_the_rule_carries_on(self, rule, wait):
        assert Life(**rule, catchUp=60).claim(MINUTE)
        life = Life(**rule, catchUp=60)
        assert life.claim(MINUTE + 1) is None
        assert (life.states, life.rows[0].run_id, life.wait) == (["dropped"], None, wait)

    def test_a_retry_that_waited_out_a_pause_does_not_cost_the_turn_now_owed(self):
        life = Life(cron="@hourly", catchUp=300)
        life.call(503)
        assert life.claim(2 * HOUR + MINUTE).turn.due_at == START + 3 * HOUR
        assert life.states == ["failed", "dropped", "dropped"]

    @pytest.mark.parametrize("rule", [HOURLY, {"cron": "@hourly"}])
    def test_nothing_leaves_long_after_the_end(self, rule):
        life = Life(**rule, endAt=rfc3339(START + HOUR))
        assert (life.claim(DAY), life.states, life.schedule.state) == (None, ["dropped"], "finished")


class TestOverlap:
    def test_turns_that_pass_become_one_row_that_is_not_the_last_result(self):
        life = Life(**EACH_MINUTE)
        run = life.call(202)
        assert life.claim(3 * MINUTE + SECOND) is None
        life.report(run, state="done")
        assert (life.states, life.rows[1].turns, life.wait) == (["done", "skipped"], 3, 59 * SECOND)
        assert life.schedule.status.recent == ["done"]

    def test_a_waiting_retry_holds_the_calendar(self):
        life = Life(**EACH_MINUTE)
        assert [life.call(503).turn.attempt for _ in range(3)] == [1, 2, 3]
        assert (life.states[3:], life.rows[3].turns) == (["skipped"], 2)

    def test_allow_keeps_ten_open(self):
        life = Life(**EACH_MINUTE, overlap="allow")
        runs = [life.claim(MINUTE) for _ in range(11)]
        assert all(runs[:10]) and runs[10] is None and life.states == ["skipped"]
        life.answer(runs[3], 200)
        assert life.claim(MINUTE)
