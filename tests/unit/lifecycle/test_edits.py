import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.schedules.state import Pause
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import START
from tests.support.life import Life
from tests.support.rules import HOURLY, NOW


class TestEdits:
    def test_the_same_timing_leaves_a_retry_alone(self):
        life = Life(**HOURLY)
        life.call(503)
        life.edit(every="PT60M", path="/new")
        assert life.wait == 30 * SECOND

    @pytest.mark.parametrize(
        ("fields", "wait"),
        [
            ({"every": "PT2H"}, 2 * HOUR - 2 * MINUTE),
            ({"every": "PT1M"}, 0),
            ({"every": "PT1M", "startAt": rfc3339(START + DAY)}, DAY - 2 * MINUTE),
            ({"cron": "@hourly"}, 58 * MINUTE),
            ({"at": rfc3339(START + HOUR)}, 58 * MINUTE),
        ],
    )
    def test_new_timing_disarms_a_retry(self, fields, wait):
        life = Life(**HOURLY)
        life.call(503)
        life.now += 2 * MINUTE
        life.edit(**fields)
        assert (life.wait, life.schedule.status.waiting) == (wait, [])

    def test_only_a_new_date_revives(self):
        life = Life(**NOW)
        life.call(200)
        life.edit(at="2030-01-07T13:00:00+01:00")
        assert life.wait is None
        life.edit(at=rfc3339(START + DAY))
        assert life.wait == DAY

    @pytest.mark.parametrize("status", [200, 503, 424])
    @pytest.mark.parametrize("fields", [{"at": rfc3339(START + 2 * HOUR)}, {"every": "PT2H"}, {"cron": "0 14 * * *"}])
    def test_a_close_undoes_neither_an_edit_nor_a_pause(self, status, fields):
        life = Life(**HOURLY)
        run = life.claim()
        life.edit(**fields, paused=True)
        life.answer(run, status, retry_after="60")
        assert (life.wait, life.schedule.state) == (2 * HOUR, "paused")

    def test_leaving_out_paused_keeps_the_pause(self):
        life = Life(**HOURLY)
        lifecycle.pause(life.schedule, pause := Pause("ops", "upgrade"), life.now)
        for paused, kept in [(None, pause), (True, pause), (False, None)]:
            life.edit(**HOURLY, paused=paused)
            assert life.schedule.status.pause == kept


def test_an_edit_keeps_a_turn_that_jitter_has_put_back():
    life = Life(cron="@hourly", jitter="PT10M")
    life.now += HOUR + 1
    wait = life.wait
    life.edit(cron="@hourly", jitter="PT10M", endAt=rfc3339(START + DAY))
    assert 0 < life.wait == wait


@pytest.mark.parametrize("jitters", [["PT30M"], ["PT1S"], [None], ["PT1S", "PT20M"]])
def test_a_turn_that_waits_out_its_jitter_goes_out_once_when_the_jitter_is_edited(jitters):
    life = Life(cron="@hourly", jitter="PT10M", catchUp=1)
    life.now += HOUR + 5 * SECOND
    assert life.wait > 0
    for jitter in jitters:
        life.edit(cron="@hourly", jitter=jitter, catchUp=1)
    assert [(life.call(200).turn.due_at - START) // HOUR for _ in range(2)] == [1, 2]
    assert life.states == ["done", "done"]


def test_a_larger_jitter_does_not_repeat_a_turn_that_has_gone_out():
    life = Life(cron="@hourly", jitter="PT1M")
    life.call(200)
    life.edit(cron="@hourly", jitter="PT50M")
    assert (life.call(200).turn.due_at - START) // HOUR == 2


def test_a_turn_owed_during_a_pause_outlives_an_edit_of_the_jitter():
    life = Life(cron="@daily")
    lifecycle.pause(life.schedule, Pause("ops"), life.now)
    life.now += 13 * HOUR
    life.edit(cron="@daily", jitter="PT1M", paused=False)
    assert (life.claim().turn.due_at - START) // HOUR == 12


def test_a_cadence_that_begins_at_the_moment_of_an_earlier_turn_is_another_turn():
    life = Life(every="PT1M")
    life.edit(cron="@yearly")
    life.replay(life.rows[0])
    life.edit(every="PT1H")
    assert len({life.call(200).turn.due_at for _ in range(2)}) == 2
