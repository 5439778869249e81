from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.routing import admission
from meerkatctl.core.routing.admission import Admission, Load, allot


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
