import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.life import Life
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
