import json
from itertools import islice, takewhile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.timing import cron
from meerkatctl.core.values import moments, zones
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE
from tests.support.calendars import calendar

CASES = json.loads((Path(__file__).parents[2] / "data/calendar-cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_a_calendar_fires_at_the_recorded_moments(case):
    firings = calendar(case["cron"], case["timezone"]).firings(moments.parse(case["after"]))
    assert [moments.rfc3339(each) for each in islice(firings, len(case["next"]))] == case["next"]


def test_a_leap_of_a_century_is_counted_only_so_far():
    first = moments.parse("2030-01-01T00:00:00Z")
    passed = calendar("* * * * *", "UTC").passed(first, first + 36500 * DAY + 1)
    assert (passed.total, passed.latest) == (400 * 1440, first + 36500 * DAY)


def test_a_calendar_ends_with_the_year_2200():
    assert calendar("@yearly", "UTC").after(moments.parse("2200-01-01T00:00:00Z")) is None


near_a_change = st.builds(
    lambda case, shift: (case["timezone"], moments.parse(case["after"]) + shift * MINUTE),
    st.sampled_from(CASES),
    st.integers(-2000, 2000),
)


@given(near_a_change, st.sampled_from(["*/20 * * * *", "30 2 * * *", "0 0,1,2,3,23 * * *"]), st.integers(0, 3 * DAY))
def test_counting_agrees_with_walking(place, expression, length):
    rule = calendar(expression, place[0])
    first = rule.after(place[1])
    walked = [first, *takewhile(lambda firing: firing <= first + length, rule.firings(first))]
    assert rule.passed(first, first + length) == (len(walked), walked[-1])


@given(near_a_change, st.sampled_from(["*/15 * * * *", "30 */2 * * *"]))
def test_a_starred_hour_reads_the_wall_clock(place, expression):
    (timezone, start), rule = place, cron.parse(expression)
    quarters = range(start - start % HOUR, start + DAY, 15 * MINUTE)
    walls = {at: moments.to_datetime(at, zones.zone(timezone)) for at in quarters if at > start}
    expected = [at for at, wall in walls.items() if wall.hour in rule.hours and wall.minute in rule.minutes]
    assert list(islice(calendar(expression, timezone).firings(start), len(expected))) == expected
