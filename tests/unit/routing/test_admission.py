from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing import admission, rates
from meerkatctl.core.routing.admission import FRESH, Admission, Load, RouteState, allot
from meerkatctl.core.routing.breaker import Breaker
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.routing.rates import Pace
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.routing.table import RoutingTable
from meerkatctl.core.values.durations import HOUR
from tests.support.clock import START


def test_free_slots_go_to_the_least_busy():
    room = {"busy": 64, "idle": 64, "small": 1, "full": 0}
    assert admission.share(13, room, {"busy": 8}) == {"idle": 10, "small": 1, "busy": 2}


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9))), st.integers(0, 30), st.integers(1, 30))
def test_calls_are_claimed_ahead_only_when_every_free_slot_asked_for_is_granted(wishes, free, limit):
    admitted = {str(n): Admission(calls, ahead=ahead) for n, (calls, ahead) in enumerate(wishes)}
    allotted = allot(admitted, Load({}, free), limit).values()
    calls, ahead = sum(each.calls for each in allotted), sum(each.ahead for each in allotted)
    assert calls == min(free, limit, sum(calls for calls, _ in wishes)) and calls + ahead <= limit
    assert not ahead or calls == sum(calls for calls, _ in wishes) < free


def table_of(**fields):
    return RoutingTable(routes={"svc": Route(id="svc", upstream="http://svc.test", **fields)})


@given(st.sampled_from(["1/m", "7/s", "333/s", "5000/s"]), st.lists(st.integers(0, 300), min_size=1, max_size=60))
def test_no_stretch_of_time_has_more_calls_than_the_rate_and_one_group(written, gaps):
    table, rate, state, now, sent = table_of(rate=written), rates.parse(written), FRESH, START, []
    for gap in gaps:
        admitted = admission.admit("svc", table, Load({}, 1000, {"svc": 500}), now := now + gap, state)
        assert not admitted.ahead and bool(admitted.calls) != bool(admitted.ask_again_at)
        if admitted.calls:
            state = admission.after_claims(table.routes["svc"], state, admitted.calls, 0, now)
            sent += [now] * admitted.calls
        else:
            assert admission.admit("svc", table, Load({}, 1), admitted.ask_again_at, state).calls
    for first, last in combinations(sorted(set(sent)), 2):
        assert sum(first <= at < last for at in sent) * rate.period <= (last - first) * rate.calls


def test_a_clock_put_back_does_not_leave_a_route_shut():
    state = RouteState(Pace(START + HOUR, 1), Breaker(3, START, START + HOUR, 30_000))
    assert admission.admit("svc", table_of(rate="1/s", hold_after=3), Load({}, 9), START, state).calls == 1


def test_a_call_claimed_ahead_must_leave_before_a_booked_hold():
    table = table_of()
    table.holds["svc"] = Hold(start=START / 1000, by="ops")
    assert admission.leave_by("svc", table, START - 10) == START - 1


@pytest.mark.parametrize("rate", ["5", "0/s", "0.5/s", "5/w", "5 /s", "-1/s", "5/s\n", "99999999/s", "\u0665/s"])
def test_a_bad_rate_is_refused_with_examples(rate):
    with pytest.raises(Invalid, match="such as 5/s or 300/m"):
        rates.parse(rate)


def test_a_probe_that_is_in_flight_puts_off_the_next():
    table, now = table_of(hold_after=3), START + HOUR
    held = RouteState(breaker=Breaker(3, START, START, 30_000))
    assert admission.admit("svc", table, Load({}, 9), now, held).calls == 1
    probing = admission.after_claims(table.routes["svc"], held, 1, 30_000, now)
    assert admission.admit("svc", table, Load({}, 9), now, probing) == Admission(0, ask_again_at=now + 30_000)


def test_a_full_node_is_named_as_the_obstacle():
    assert admission.admit("svc", table_of(), Load({}, 0), START) == Admission(0, ("node is full",))


@pytest.mark.parametrize(
    ("ended", "within", "queued", "wanted"),
    [
        (100, 250, 0, 160),
        (100, 125, 0, 320),
        (10, 0, 0, 64),  # so short a sample promises little
        (100, 250, 120, 40),
        (100, 250, 121, 0),
        (5000, 250, 0, 2000),
    ],
)
def test_a_queue_holds_400_ms_of_calls_and_is_refilled_when_a_quarter_has_gone(ended, within, queued, wanted):
    assert admission.wanted_ahead(ended, within, queued) == wanted
