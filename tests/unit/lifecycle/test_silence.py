from meerkatctl.core.values.durations import HOUR
from tests.support.life import Life
from tests.support.rules import HOURLY


def test_an_expectation_that_is_removed_and_set_again_counts_from_then():
    life = Life(**HOURLY, expectWithin="PT2H")
    life.edit(**HOURLY)
    life.now += 3 * HOUR
    life.edit(**HOURLY, expectWithin="PT2H")
    assert not life.schedule.status.is_silent
