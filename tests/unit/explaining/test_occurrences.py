from meerkatctl.core.explaining import occurrences
from meerkatctl.core.values.durations import HOUR
from tests.support.clock import START
from tests.support.life import Life
from tests.support.rules import HOURLY


def test_occurrences_list_the_open_run_and_estimate_a_cadence():
    life = Life(**HOURLY)
    life.call(202)
    listed = [
        (each.due_at * 1000 - START, each.phase, each.estimated) for each in occurrences.listed(life.schedule, 2, START)
    ]
    assert listed == [(0, "accepted", False), (HOUR, "planned", True), (2 * HOUR, "planned", True)]
