from datetime import date, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import holidays
from cronsim import CronSim
from hypothesis import given, settings
from hypothesis import strategies as st

from meerkatctl.core.timing.cron import WEEKDAYS
from meerkatctl.core.values import moments
from meerkatctl.core.values.durations import DAY
from tests.support.calendars import calendar

ZONES = st.sampled_from(["UTC", "Europe/Paris", "America/New_York", "Australia/Sydney", "Asia/Tokyo"])
DATES = st.dates(date(2027, 1, 1), date(2035, 1, 1))
NAMES = st.sampled_from(WEEKDAYS)
DAY_TERMS = st.sampled_from(["L", "LW"]) | st.builds("{}{}".format, st.integers(1, 31), st.sampled_from(["", "W"]))
WEEKDAY_TERMS = NAMES | st.builds("{}#{}".format, NAMES, st.sampled_from("12345L"))
SPANS = st.builds(lambda first, days: (first, first + timedelta(days=days)), DATES, st.integers(0, 90))


def is_named(day, term, is_off):
    """The manual's table, read as plainly as it can be."""
    month = [each for shift in range(-31, 32) if (each := day + timedelta(days=shift)).month == day.month]
    working = [each for each in month if each.weekday() < 5 and not is_off(each)]
    if term[:3] in WEEKDAYS:
        such = [each for each in month if f"{each:%a}".upper() == term[:3]]
        return day in such and (term[4:] in ("", str(such.index(day) + 1)) or (term[4:] == "L" and day == such[-1]))
    if term in ("L", "LW"):
        return [day] == (month if term == "L" else working)[-1:]
    if term.endswith("W"):
        by_distance = sorted(working, key=lambda each: (abs(each.day - int(term[:-1])), each))
        return int(term[:-1]) <= len(month) and [day] == by_distance[:1]
    return day.day == int(term)


@settings(max_examples=50)
@given(
    days=st.lists(DAY_TERMS, max_size=2),
    weekdays=st.lists(WEEKDAY_TERMS, max_size=2),
    place=st.sampled_from([None, "FR", "US-NY"]),
    skipped=st.lists(SPANS, max_size=8),
    weeks=st.none() | st.integers(1, 4),
    start=DATES,
    zone=ZONES,
)
def test_the_days_are_those_of_a_walk_through_the_year(days, weekdays, place, skipped, weeks, start, zone):
    country, _, part = (place or "").partition("-")
    public = holidays.country_holidays(country, subdiv=part or None) if place else ()
    midnight = moments.from_datetime(datetime(start.year, start.month, start.day, tzinfo=ZoneInfo(zone)))

    def is_off(day):
        return day in public or any(first <= day <= last for first, last in skipped)

    def has_a_turn(day):
        in_its_week = ((day - start).days + start.weekday()) // 7 % (weeks or 1) == 0
        named = any(is_named(day, term, is_off) for term in days + weekdays) or not days + weekdays
        return in_its_week and not is_off(day) and named

    expected = [day for shift in range(200) if has_a_turn(day := start + timedelta(days=shift))]
    rule = calendar(
        f"30 2 {','.join(days) or '*'} * {','.join(weekdays) or '?'}",  # a time that some days lack, or have twice
        zone,
        holidays=place,
        skip_dates=[f"{first}..{last}" for first, last in skipped],
        every_weeks=weeks,
        start_at=midnight,
    )
    firings = list(takewhile(lambda firing: firing < midnight + 200 * DAY, rule.firings(midnight)))
    assert [moments.to_datetime(each, ZoneInfo(zone)).date() for each in firings] == expected
    if firings:
        assert rule.passed(firings[0], midnight + 200 * DAY) == (len(firings), firings[-1])


@given(
    time=st.sampled_from(["30 2", "0 3", "15 1", "0 9,21"]),
    fields=st.sampled_from(["L * *", "LW * *", "1,L 3,10 *"])
    | st.builds("* * {}".format, st.builds("{}#{}".format, NAMES, st.sampled_from("12345L"))),
    start=DATES,
    zone=ZONES,
)
def test_cronsim_agrees_across_clock_changes(time, fields, start, zone):
    after = datetime(start.year, start.month, start.day, 12, tzinfo=ZoneInfo(zone))
    theirs = fields
    for number, name in enumerate(WEEKDAYS):
        theirs = theirs.replace(f"{name}#L", f"{number}L").replace(name, str(number))
    expected = map(moments.from_datetime, islice(CronSim(f"{time} {theirs}", after), 14))
    assert list(islice(calendar(f"{time} {fields}", zone).firings(moments.from_datetime(after)), 14)) == list(expected)
