from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.errors import Invalid
from meerkatctl.core.explaining import forecast
from meerkatctl.core.values.durations import HOUR, MINUTE, SECOND
from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import START
from tests.support.life import Life

MOMENTS = st.integers(1, 4000).map(lambda seconds: rfc3339(START + seconds * SECOND))
RULES = st.one_of(
    st.fixed_dictionaries({"at": MOMENTS}),
    st.fixed_dictionaries({"every": st.sampled_from(["PT1M", "PT90S", "PT7M"])}, optional={"startAt": MOMENTS}),
    st.fixed_dictionaries({"every": st.just("PT5M"), "endAt": MOMENTS}),
    st.fixed_dictionaries(
        {"cron": st.sampled_from(["*/5 * * * *", "10,40 * * * *"])},
        optional={"jitter": st.sampled_from(["PT30S", "PT4M"]), "endAt": MOMENTS},
    ),
)


def armed(life):
    schedule = life.schedule
    return forecast.Armed(schedule.id, schedule.spec.destination, schedule.spec, schedule.status, bool(schedule.runs))


def minutes_lived(life, until):
    while life.wait is not None and life.now + life.wait <= until:
        life.call(200)
        yield life.now // MINUTE * 60


@given(st.lists(st.tuples(RULES, st.sampled_from(["a", "b"]), st.booleans()), max_size=12))
def test_it_is_what_the_lifecycle_then_does_if_each_call_is_answered_at_once(fleet):
    lives = [Life(f"sch_{place}", routeId=route, **rule) for place, (rule, route, _) in enumerate(fleet)]
    for life, (_, _, fails_first) in zip(lives, fleet, strict=True):
        if fails_first and life.wait == 0:
            life.call(503)
    until = forecast.horizon(START, HOUR)
    foreseen = {(each.at, each.route): each.calls for each in forecast.by_minute(map(armed, lives), START, until)}
    due_at_ten = [forecast.calls_in(armed(life), START, forecast.horizon(START, 10 * MINUTE)) for life in lives]
    lived = [[(at, life.schedule.spec.destination) for at in minutes_lived(life, until)] for life in lives]
    assert foreseen == Counter(call for calls in lived for call in calls)
    assert due_at_ten == [START // 1000 + 600 in dict(calls) for calls in lived]


def test_schedules_that_are_alike_are_worked_out_once(monkeypatch):
    monkeypatch.setattr(forecast, "MAX_STEPS", 100)
    one = armed(Life(cron="* * * * *"))
    fleet = (one._replace(id=f"sch_{number}") for number in range(1000))
    assert [each.calls for each in forecast.by_minute(fleet, START, forecast.horizon(START, HOUR))] == [1000] * 60


def test_groups_that_do_not_fit_in_memory_together_are_all_counted(monkeypatch):
    monkeypatch.setattr(forecast, "_MAX_GROUPS", 2)
    fleet = [armed(Life(cron=f"{minute} * * * *")) for minute in (1, 2, 3, 1, 2, 3, 1)]
    assert [each.calls for each in forecast.by_minute(fleet, START, START + HOUR)] == [3, 2, 2]


@pytest.mark.parametrize("bound", ["MAX_STEPS", "MAX_MINUTES"])
def test_one_that_is_too_large_is_refused_before_the_rest_is_read(monkeypatch, bound):
    monkeypatch.setattr(forecast, bound, 100)
    monkeypatch.setattr(forecast, "_MAX_GROUPS", 2)
    fleet = iter([armed(Life(routeId=f"r{number}", cron="* * * * *")) for number in range(9)])
    with pytest.raises(Invalid, match="shorten it, or add a filter"):
        forecast.by_minute(fleet, START, START + HOUR)
    assert list(fleet)
