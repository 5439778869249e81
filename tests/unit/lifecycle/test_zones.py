"""A calendar keeps its place in local time when its zone, or the data of zones and holidays, changes."""

import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE
from meerkatctl.core.values.moments import rfc3339
from tests.support.life import Life

PARIS, NEW_YORK = "Europe/Paris", "America/New_York"


def dues(life, count=2):
    return [rfc3339(life.call(200).turn.due_at)[5:16] for _ in range(count)]


def digest(zone):
    """It has fired once, on Monday the 14th from Paris or on the 7th from New York."""
    life = Life(cron="0 9 * * MON", timezone=zone)
    life.call(200)
    return life


def test_a_local_time_that_has_fired_does_not_fire_again():
    life = digest(PARIS)
    for zone in ("Asia/Tokyo", NEW_YORK):
        life.edit(cron="0 9 * * MON", timezone=zone)
    assert dues(life) == ["01-21T14:00", "01-28T14:00"]


def test_a_local_time_that_is_now_past_is_a_late_turn():
    life = digest(NEW_YORK)
    life.now += 7 * DAY - 4 * HOUR
    life.edit(cron="0 9 * * MON", timezone=PARIS)
    assert life.wait == -2 * HOUR and dues(life) == ["01-14T08:00", "01-21T08:00"]


def test_a_calendar_that_has_never_fired_has_used_up_no_local_time():
    life = Life(cron="0 9 * * MON", timezone=PARIS)
    life.edit(cron="0 9 * * MON", timezone=NEW_YORK)
    assert dues(life, 1) == ["01-07T14:00"]


@pytest.mark.parametrize("zones", [(PARIS, NEW_YORK), (NEW_YORK, PARIS)])
def test_a_calendar_of_every_hour_neither_stops_nor_misses_turns(zones):
    life = Life(cron="*/5 * * * *", timezone=zones[0])
    life.call(200)
    life.edit(cron="*/5 * * * *", timezone=zones[1])
    assert life.wait == 5 * MINUTE


@pytest.mark.parametrize(
    ("rule", "start", "following"),
    [
        ("FREQ=WEEKLY;BYHOUR=9", "2029-07-02T09:00+02:00", "01-21T14:00"),
        ("FREQ=WEEKLY", "2029-07-02T09:00-04:00", "01-21T14:00"),
        ("FREQ=WEEKLY", "2029-07-02T09:00+02:00", "01-21T08:00"),
    ],
    ids=["it names its time", "its start moves along", "its start stays"],
)
def test_an_rrule_fires_once_on_the_day_of_a_move(rule, start, following):
    life = Life(rrule=rule, startAt="2029-07-02T09:00+02:00", timezone=PARIS)
    life.call(200)
    life.edit(rrule=rule, startAt=start, timezone=NEW_YORK)
    assert dues(life, 1) == [following]


def test_an_rrule_does_not_repeat_a_turn_when_its_start_reads_later():
    life = Life(rrule="FREQ=DAILY", startAt="2029-07-02T09:00+02:00", timezone=PARIS)
    assert dues(life, 1) == ["01-08T08:00"]
    life.edit(rrule="FREQ=DAILY", startAt="2029-07-02T09:00+02:00", timezone="Asia/Tokyo")
    assert dues(life, 1) == ["01-09T07:00"]


def test_a_retry_outlives_a_change_of_zone():
    life = Life(cron="0 9 * * MON", timezone=PARIS)
    first = life.call(503)
    life.edit(cron="0 9 * * MON", timezone=NEW_YORK)
    assert life.call(200).turn.due_at == first.turn.due_at and dues(life, 1) == ["01-21T14:00"]


def test_a_call_that_is_handed_back_after_a_change_of_zone_goes_once():
    life = Life(cron="0 9 * * MON", timezone=PARIS)
    run, spec = life.claim_next(), life.schedule.spec
    life.edit(cron="0 9 * * MON", timezone=NEW_YORK)
    lifecycle.unclaim(life.schedule, run.id, run.owner, spec, life.now)
    assert dues(life) == ["01-14T08:00", "01-21T14:00"]


@pytest.mark.parametrize("has_fired", [False, True])
@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Athens"])
def test_a_turn_that_other_data_armed_fires_once_at_its_local_time(zone, has_fired):
    life = Life(cron="0 9 1 * *", timezone=PARIS)
    dues(life, has_fired)
    life.schedule.spec.timezone = zone  # as if the zone itself had been given another offset
    while not (run := life.claim_next()):
        pass
    life.answer(run, 200)
    month, hour = 2 + has_fired, "09" if zone == "Europe/London" else "07"
    assert rfc3339(run.turn.due_at)[5:13] == f"0{month}-01T{hour}" and life.wait > 27 * DAY
