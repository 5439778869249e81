import pytest

from meerkatctl.core.values.durations import SECOND
from tests.support.life import Life
from tests.support.rules import HOURLY


def slowness_after(*lengths):
    life = Life(**HOURLY)
    for length in lengths:
        life.call(200, after=length)
    return life.schedule.status.slowness


@pytest.mark.parametrize(
    ("lengths", "slowness"),
    [
        ([SECOND] * 3 + [5 * SECOND], 5),
        ([SECOND] * 3 + [3 * SECOND - 1], None),
        ([SECOND] * 2 + [5 * SECOND], None),  # too few to say what is usual
        ([2] * 3 + [900], None),  # under a second more
        ([SECOND] * 3 + [5 * SECOND, SECOND], None),
        ([SECOND] * 3 + [5 * SECOND] * 4, None),  # it has become the usual
    ],
)
def test_a_success_that_takes_several_times_the_usual_is_slow(lengths, slowness):
    assert slowness_after(*lengths) == slowness
