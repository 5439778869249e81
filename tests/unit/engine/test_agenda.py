from hypothesis import given
from hypothesis import strategies as st

from meerkat_daemon.engine.agenda import NEVER, Agenda
from meerkat_daemon.events import WorkOwed

moments = st.integers(0, 20)
owed = st.dictionaries(st.sampled_from("abcd"), moments)


@given(st.lists(st.tuples(owed, owed, st.integers(0, 3))))
def test_it_agrees_with_a_plain_table_of_earliest_moments(script):
    agenda, earliest, now = Agenda(), {}, 0
    for news, found, passing in script:
        agenda.note(WorkOwed(news))
        earliest |= {key: min(moment, earliest.get(key, NEVER)) for key, moment in news.items()}
        now += passing
        assert agenda.advance(now) == min((moment for moment in earliest.values() if moment > now), default=NEVER)
        assert agenda.due == {key: moment for key, moment in earliest.items() if moment <= now}
        asked = list(agenda.due)[:2]
        answer = {key: found[key] for key in asked if key in found}
        agenda.correct(asked, WorkOwed(answer), with_timers=False)
        earliest = {key: moment for key, moment in earliest.items() if key not in asked} | answer


def test_a_parked_destination_is_due_again_at_its_moment():
    agenda = Agenda()
    agenda.note(WorkOwed({"a": 1}))
    agenda.park({"a": 9})
    assert (agenda.advance(5), agenda.due) == (9, {})
    assert (agenda.advance(9), agenda.due) == (NEVER, {"a": 1})
