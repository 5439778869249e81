from datetime import date, datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st

from meerkatctl.core.errors import Invalid
from meerkatctl.core.explaining import cautions
from meerkatctl.core.timing import recurrences, rrule
from meerkatctl.core.timing.calendars import calendar
from meerkatctl.core.values import moments
from meerkatctl.core.values.durations import DAY
from meerkatctl.display import recurrence
from tests.support.life import spec_of

_LINES = (Path(__file__).parents[2] / "data/rfc5545.txt").read_text().splitlines()
EXAMPLES = [line.split(" | ") for line in _LINES if not line.startswith("#")]
START = "2030-01-01T09:00:00Z"


def turns(rule, start=START, count=400, after=0, **fields):
    """In local time, without seconds that are 0."""
    own = calendar(spec_of(rrule=rule, startAt=start, **fields))
    found = (moments.to_datetime(each, own.zone) for each in islice(own.firings(after), count))
    return [f"{each:%Y-%m-%d %H:%M:%S}".removesuffix(":00") for each in found]


def in_new_york(start, rule, count=400):
    return turns(f"DTSTART;TZID=America/New_York:{start}\nRRULE:{rule}", None, count)


@pytest.mark.parametrize(("start", "rule", "listed"), EXAMPLES, ids=[rule for _, rule, _ in EXAMPLES])
def test_the_examples_of_the_rfc(start, rule, listed):
    day, expected = "", []
    for word in listed.removesuffix("...").split():
        day = day if ":" in word else day[: 10 - len(word)] + word
        expected.append(f"{day} {word if ':' in word else '09:00'}")
    assert in_new_york(start, rule, len(expected) + (not listed.endswith("..."))) == expected


def test_the_long_examples_of_the_rfc():
    autumn = [f"{date(1997, 9, 2) + timedelta(days)} 09:00" for days in range(113)]
    assert in_new_york("19970902T090000", "FREQ=DAILY;UNTIL=19971224T000000Z") == autumn
    januaries = [f"{year}-01-{day:02} 09:00" for year in (1998, 1999, 2000) for day in range(1, 32)]
    for rule in ("FREQ=YEARLY;BYDAY=SU,MO,TU,WE,TH,FR,SA", "FREQ=DAILY"):
        assert in_new_york("19980101T090000", f"{rule};UNTIL=20000131T140000Z;BYMONTH=1") == januaries
    thirds = [f"1997-09-0{day} {hour:02}:{minute}0" for day in (2, 3) for hour in range(9, 17) for minute in (0, 2, 4)]
    for rule in ("FREQ=DAILY;BYMINUTE=0,20,40", "FREQ=MINUTELY;INTERVAL=20"):
        assert in_new_york("19970902T090000", f"{rule};BYHOUR=9,10,11,12,13,14,15,16", 48) == thirds


@st.composite
def rules(draw):
    """Each has turns often enough that dateutil's walk ends soon."""

    def some(values, least=1):
        return ",".join(map(str, draw(st.lists(st.sampled_from(values), min_size=least, max_size=4, unique=True))))

    frequency = draw(st.sampled_from(rrule.FREQUENCIES))
    intervals = {"MINUTELY": [7, 49, 91, 1441], "HOURLY": [1, 5, 25, 49]}.get(frequency, [1, 1, 2, 3, 5])
    choices = [{}, {"BYDAY": some(rrule.WEEKDAYS)}, {"BYMONTH": some(range(1, 13))}]
    if frequency != "WEEKLY":
        days = some([1, 2, 13, 28, -1, -2, -27]) + draw(st.sampled_from(["", ",31", ",-30"]))
        choices += [{"BYMONTHDAY": days}]
    if frequency in ("MONTHLY", "YEARLY"):
        choices += [{"BYDAY": some(["1MO", "2TU", "-1FR", "5SU", "-2SA"])}, choices[1] | choices[3]]
    if frequency == "YEARLY":
        choices += [{"BYYEARDAY": some([1, 60, 366, -1, -300])}, choices[2] | choices[4]]
        choices += [{"BYWEEKNO": some([1, 20, 52, 53, -1])} | draw(st.sampled_from(choices[:2]))]
    parts = {"FREQ": frequency, "INTERVAL": draw(st.sampled_from(intervals))} | draw(st.sampled_from(choices))
    if frequency in ("MINUTELY", "HOURLY", "DAILY") and "BYDAY" in parts and parts["INTERVAL"] % 7 == 0:
        parts["INTERVAL"] += 4
    if frequency == "MONTHLY" and "BYMONTH" in parts:
        parts["INTERVAL"] = 5
    times = {"BYHOUR": some(range(24)), "BYMINUTE": some(range(60)), "BYSECOND": draw(st.integers(0, 59))}
    if frequency == "MINUTELY":
        del times["BYMINUTE"]
    parts |= {name: value for name, value in times.items() if draw(st.booleans())}
    if len(parts) > 2 and draw(st.booleans()):
        parts["BYSETPOS"] = f"{some([1, -1])},{some([2, -3, 7, 300])}"
    parts["WKST"] = draw(st.sampled_from(rrule.WEEKDAYS))
    start = datetime.combine(draw(st.dates(date(1995, 1, 1), date(2101, 1, 1))), draw(st.times()))
    start = start.replace(microsecond=0, fold=0)
    if "BYMONTH" in parts:
        start = start.replace(day=min(start.day, 28))
    if frequency == "WEEKLY" and "BYSETPOS" in parts:  # dateutil counts the first week from the start, unlike the RFC
        start -= timedelta((start.weekday() - rrule.WEEKDAYS.index(parts["WKST"])) % 7)
    ends = [{}, {"COUNT": draw(st.integers(1, 40))}, {"UNTIL": f"{start + timedelta(900):%Y%m%dT%H%M%S}"}]
    return ";".join(f"{name}={value}" for name, value in (parts | draw(st.sampled_from(ends))).items()), start


@settings(max_examples=200)
@given(rules(), st.integers(0, 39))
def test_any_stretch_is_that_of_a_plain_walk_from_the_start(written, skipped):
    (rule, start), zone = written, ZoneInfo("Etc/GMT-9")
    walk = takewhile(lambda wall: wall.year <= 2200, islice(rrulestr(rule, dtstart=start), 41))
    walked = [moments.from_datetime(wall.replace(tzinfo=zone)) for wall in walk]
    fields = {"rrule": rule, "startAt": start.replace(tzinfo=zone).isoformat(), "timezone": zone.key}
    if not walked:
        with pytest.raises(Invalid, match="never fires"):
            spec_of(**fields)
        return
    own, skipped = calendar(spec_of(**fields)), skipped % len(walked)
    assert list(islice(own.firings(walked[skipped] - 1), 41 - skipped)) == walked[skipped:]
    assert own.after(0) == walked[0] and own.latest(walked[0] - 1) is None
    assert own.passed(walked[0], walked[-1] + (999 * DAY if len(walked) < 41 else 0)) == (len(walked), walked[-1])


@pytest.mark.parametrize(
    ("rule", "expression"),
    [
        ("FREQ=DAILY;BYHOUR=2,3;BYMINUTE=30", "30 2,3 * * *"),
        ("FREQ=HOURLY;BYMINUTE=30", "30 * * * *"),
        ("FREQ=HOURLY;INTERVAL=2", "0 */2 * * *"),
        ("FREQ=MINUTELY;INTERVAL=20", "*/20 * * * *"),
        ("FREQ=HOURLY;INTERVAL=24;BYMINUTE=0", "0 2 * * *"),
    ],
)
@pytest.mark.parametrize("day", ["2030-03-30", "2030-10-26"])
def test_clocks_change_as_for_cron_and_a_count_is_of_calls(rule, expression, day):
    fields = {"timezone": "Europe/Paris", "startAt": datetime.fromisoformat(f"{day}T02:00")}
    start = moments.from_datetime(fields["startAt"].replace(tzinfo=ZoneInfo("Europe/Paris")))
    fields["startAt"] = start / 1000
    expected = list(islice(calendar(spec_of(cron=expression, **fields)).firings(start - 1), 100))
    assert list(calendar(spec_of(rrule=f"{rule};COUNT=100", **fields)).firings(0)) == expected


def test_days_off_go_before_bysetpos_and_count_and_an_exdate_after():
    third = "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=3;COUNT=2"
    assert turns(third, holidays="FR", skipDates=["2030-02-01"]) == ["2030-01-04 09:00", "2030-02-06 09:00"]
    assert turns("FREQ=DAILY;COUNT=2", holidays="FR") == ["2030-01-02 09:00", "2030-01-03 09:00"]
    assert turns(f"{third}\nEXDATE:20300103T090000Z") == ["2030-02-05 09:00"]
    assert turns("FREQ=HOURLY;INTERVAL=12;COUNT=3\nEXDATE;VALUE=DATE:20300101") == ["2030-01-02 09:00"]


def test_the_rfc_is_followed_where_dateutil_departs_from_it():
    assert [each[8:10] for each in turns("FREQ=MONTHLY;BYDAY=MO,1TU;COUNT=3")] == ["01", "07", "14"]
    assert turns("FREQ=WEEKLY;BYDAY=MO,WE;BYSETPOS=1;COUNT=1") == ["2030-01-07 09:00"]  # that week began in 2029


def test_an_old_rule_looks_only_at_the_year_in_question(monkeypatch):
    own, years, in_year = calendar(spec_of(rrule="FREQ=MINUTELY;INTERVAL=7", startAt=0)), set(), recurrences._in_year
    monkeypatch.setattr(recurrences, "_in_year", lambda rule, year: years.add(year) or in_year(rule, year))
    assert own.after(moments.parse("2030-06-01T00:00:00Z")) % (7 * 60_000) == 0 and years == {2030}


PASTED = "DTSTART;TZID=Europe/Paris:20300131T090000\nRRULE:FREQ=DAILY;COUNT=3\nEXDATE:20300201T080000Z"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PASTED.replace("\n", "\r\n") + "\r\n\r\n",
        PASTED.replace("\n", " "),
        PASTED.replace("\n", "\\n"),
        PASTED.replace("\n", "\n    "),
        PASTED.replace("DAILY", "DA\r\n ILY"),
        PASTED.replace("Europe/Paris", '"Europe/Paris"').replace("RRULE:", ""),
        "\n".join(reversed(PASTED.split("\n"))),
    ],
)
def test_a_pasted_rule_gives_its_start_and_zone_to_their_fields(text):
    fields = {"timezone": "Europe/Paris", "startAt": "2030-01-31T08:00:00Z"}
    plain = spec_of(rrule="RRULE:FREQ=DAILY;COUNT=3\nEXDATE:20300201T090000", **fields)
    assert spec_of(rrule=text) == spec_of(rrule=text, **fields) == plain
    assert turns(text, None) == ["2030-01-31 09:00", "2030-02-02 09:00"]


@pytest.mark.parametrize(
    ("rule", "fields", "reason"),
    [
        (PASTED, {}, "DTSTART is 2030-01-31T08:00:00Z, and startAt"),
        (PASTED, {"startAt": None, "timezone": "UTC"}, "DTSTART is in Europe/Paris"),
        (PASTED.replace("0131T09", "0331T02"), {"startAt": None}, "does not exist"),
        (f"{PASTED}\nRDATE:20300505T090000Z", {}, "keep only DTSTART, RRULE and EXDATE"),
        (f"{PASTED}\nRRULE:FREQ=WEEKLY", {}, "several rules"),
        ("FREQ=DAILY", {"startAt": None}, "counts from it"),
        ("FREQ=WEEKLY", {"everyWeeks": 2}, "INTERVAL=2"),
        ("FREQ=DAILY", {"cron": "@daily"}, "together"),
        ("0 9 * * *", {}, "give it as cron"),
        ("FREQ=SECONDLY", {}, "or every"),
        ("FREQ=DAILY;BYSECOND=0,30", {}, "several values"),
        ("FREQ=DAILY;BYHOUR=1 2", {}, "0 to 23"),
        ("FREQ=DAILY;INTERVAL=0", {}, "INTERVAL"),
        ("FREQ=DAILY;INTERVALL=2", {}, "did you mean 'INTERVAL'"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20310101", {}, "keep one"),
        ("FREQ=DAILY;COUNT=999999", {}, "100,000, or UNTIL"),
        ("FREQ=DAILY;UNTIL=20300230", {}, "not a date"),
        ("FREQ=MONTHLY;BYMONTHDAY=\u20131", {}, "en dash"),
        ("FREQ=WEEKLY;BYDAY=2TU", {}, "counts in a month"),
        ("FREQ=MONTHLY;BYDAY=6TU", {}, "never comes"),
        ("FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=30", {}, "never fires"),
        ("FREQ=MINUTELY;INTERVAL=120;BYHOUR=10", {}, "never fires"),
        ("FREQ=DAILY;BYHOUR=9;BYSETPOS=2", {}, "never fires"),
        ("FREQ=DAILY;UNTIL=00010101T000000Z", {}, "never fires"),
        ("FREQ=YEARLY", {"holidays": "FR"}, "with its holidays it never fires"),
        ("FREQ=DAILY", {"holidays": "LK"}, "no holidays of LK are known after"),
    ],
)
def test_a_bad_rule_is_refused_with_its_reason(rule, fields, reason):
    with pytest.raises(Invalid, match=reason):
        spec_of(**{"rrule": rule, "startAt": START} | fields)


def test_ends_and_starts_at_the_edges():
    assert turns("FREQ=YEARLY;INTERVAL=100;UNTIL=99991231T235959Z") == ["2030-01-01 09:00", "2130-01-01 09:00"]
    assert turns("FREQ=DAILY;UNTIL=20300102", "2030-01-01T23:00:05.5Z") == [f"2030-01-0{n} 23:00:05" for n in (1, 2)]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("FREQ=DAILY;INTERVAL=3", "every 3 days, at 09:00, from 2030-01-01"),
        ("FREQ=WEEKLY;UNTIL=20310101", "every week, on Tuesday, at 09:00, until 2031-01-01"),
        ("FREQ=MINUTELY;INTERVAL=90;COUNT=4", "every 90 minutes, from 2030-01-01 09:00, 4 times"),
        ("FREQ=HOURLY;BYHOUR=9,10,11", "every hour, at minute 0, in hour 9 to 11"),
        ("FREQ=YEARLY;BYMONTH=3;BYDAY=-2FR", "every year, on the 2nd last Friday, in March, at 09:00"),
        (
            "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=3",
            "every month, on Monday to Friday, at 09:00, taking the 3rd of each month",
        ),
    ],
)
def test_a_rule_in_words(rule, words):
    assert recurrence.in_words(spec_of(rrule=rule, startAt=START)) == f"{words} (UTC)"


@pytest.mark.parametrize(
    ("fields", "caution"),
    [
        ({"cron": "0 9 31 * *"}, "skips February, April, June, September and November"),
        ({"cron": "0 9 29 * *"}, "skips February outside leap years"),
        ({"rrule": "FREQ=MONTHLY;INTERVAL=3", "startAt": "2030-01-31T09:00:00Z"}, "skips April, for want of a day 31"),
        ({"cron": "0 9 15,31 * *"}, None),
        ({"cron": "0 9 31,LW * *"}, None),
        ({"rrule": "FREQ=MONTHLY;BYMONTHDAY=28,29,30,31;BYSETPOS=-1", "startAt": START}, None),
        ({"cron": "@daily", "holidays": "GB"}, "name a part, as GB-ENG"),
        ({"cron": "@daily", "holidays": "GB-SCT"}, None),
        ({"cron": "@daily", "holidays": "IN-MH"}, "known after 2035, so it ends then"),
        ({"rrule": "FREQ=DAILY;COUNT=9", "startAt": START, "holidays": "IN-MH"}, None),
    ],
)
def test_a_writer_is_told_what_is_left_out(fields, caution):
    assert [caution in each for each in cautions.of_calendar(spec_of(**fields))] == ([True] if caution else [])


def test_a_market_has_holidays():
    assert turns("FREQ=DAILY;COUNT=2", "2030-04-18T09:00:00Z", holidays="nyse")[1] == "2030-04-20 09:00"  # Good Friday


@pytest.mark.parametrize(("place", "year"), [("LK", 2027), ("IN", 2035)])
@pytest.mark.parametrize("timing", [{"cron": "0 9 20 12 *"}, {"rrule": "FREQ=YEARLY"}])
def test_a_calendar_ends_where_its_holidays_do(place, year, timing):
    own = calendar(spec_of(holidays=place, startAt="2026-12-20T09:00:00Z", **timing))
    firings = list(own.firings(moments.parse("2026-01-01T00:00:00Z")))
    assert moments.to_datetime(firings[-1]).year == year
    assert own.passed(firings[0], moments.LATEST) == (len(firings), firings[-1])
