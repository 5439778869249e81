import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.life import POLICY, Life
from tests.support.rules import HOURLY


@pytest.mark.parametrize(("usual", "patience"), [(None, HOUR), (SECOND, 15 * MINUTE), (2 * HOUR, 6 * HOUR)])
def test_accepted_work_is_stuck_after_three_times_the_usual(usual, patience):
    life = Life(**HOURLY)
    if usual:
        life.call(200, after=usual)
    run = life.claim_next()
    assert lifecycle.stuck_at(life.schedule, run) is None
    life.answer(run, 202)
    assert lifecycle.stuck_at(life.schedule, run) == life.now + patience


def test_only_a_change_of_progress_or_detail_puts_that_off():
    life = Life(**HOURLY)
    run, minutes = life.call(202), []
    for said in [{}, {"progress": 0}, {"progress": 0}, {"detail": "a"}, {"progress": 0, "detail": "a"}, {}]:
        life.now += MINUTE
        life.report(run, **said)
        minutes.append((lifecycle.stuck_at(life.schedule, run) - run.started_at) // MINUTE)
    assert minutes == [60, 62, 62, 64, 64, 64]
    lifecycle.follow_clock_back(life.schedule, life.now, life.now - DAY)
    assert lifecycle.stuck_at(life.schedule, run) == life.now - DAY + 58 * MINUTE


@pytest.mark.parametrize(("on", "is_retried"), [(["overrun"], True), (["reported", "lost", "5xx"], False)])
def test_max_run_time_fails_a_run_whatever_it_reports(on, is_retried):
    life = Life(**HOURLY, maxRunTime="PT2M", retry={"on": on})
    run = life.call(202)
    life.now += MINUTE
    life.report(run, progress=60, detail="nearly")
    assert lifecycle.next_timer(life.schedule) == life.now + MINUTE
    assert lifecycle.run_timers(life.schedule, POLICY, life.now + MINUTE - 1) == []
    assert lifecycle.run_timers(life.schedule, POLICY, life.now + MINUTE) == [run.id]
    assert life.rows[0].detail == "still open after the 2m that maxRunTime allows; its last report said: nearly"
    assert (life.states, lifecycle.next_try(life.schedule)[1] == "retry") == (["failed"], is_retried)


@pytest.mark.parametrize(("limit", "is_timed"), [("PT5S", True), ("PT1H", False)])
def test_a_call_is_timed_only_while_it_is_out_and_if_its_timeout_is_longer(limit, is_timed):
    life = Life(**HOURLY, maxRunTime=limit)
    assert lifecycle.may_claim_ahead(life.schedule, POLICY, life.now) != is_timed
    run = life.claim()
    assert lifecycle.next_timer(life.schedule) == (life.now + 5 * SECOND if is_timed else None)
    life.crash(run)
    assert lifecycle.next_timer(life.schedule) is None
