"""Events as they travel between nodes."""

from meerkat_daemon import events
from meerkat_daemon.db.dialects import notices
from meerkat_daemon.events import ScheduleRef

REF = ScheduleRef("sch_a", "svc", None, ["r"])
SHARED = [
    events.SchedulesChanged([REF], by_scheduler=True),
    events.WorkOwed({"svc": 1}, 2, 3),
    events.SchedulesDeleted([REF]),
    events.RunsCancelled(["run"]),
    events.RunAcknowledged("run"),
    events.SessionRunEnded("ses", "run"),
    events.SessionEnded("ses"),
    events.SessionsChanged(),
    events.ConfigurationChanged(),
    events.IncidentsChanged(),
    events.BatchesChanged(),
    events.NodeLeft(),
    events.AnythingChanged(),
]


def test_the_shared_events_arrive_as_they_were_and_the_others_stay():
    assert notices.decode(*notices.encode("a", [*SHARED, events.ErasureQueued()]), "b") == SHARED


def test_a_node_ignores_its_own_notice():
    assert notices.decode(*notices.encode("a", [events.NodeLeft()]), "a") == []


def test_too_many_changes_are_told_as_anything_and_cancels_survive():
    texts = notices.encode("a", [events.SchedulesChanged([REF] * 1000), events.RunsCancelled(["run"])])
    assert max(map(len, texts)) < 8000
    told = [event for text in texts for event in notices.decode(text, "b")]
    assert told == [events.AnythingChanged(), events.RunsCancelled(["run"])]


def test_a_runnable_hears_of_a_large_delete():
    of_a_runnable = ScheduleRef("sch_b", "runnable:vacuum", None, [])
    texts = notices.encode("a", [events.SchedulesDeleted([*[REF] * 1000, of_a_runnable])])
    told = [event for text in texts for event in notices.decode(text, "b")]
    assert told == [events.AnythingChanged(), events.SchedulesDeleted([of_a_runnable])]


def test_a_notice_that_cannot_be_read_means_that_anything_may_have_changed():
    assert notices.decode("hello", "a") == [events.AnythingChanged()]


def test_a_large_step_tells_exactly_what_it_leaves_owed():
    due_at = {f"mob:{'m' * 63}/flow:{number:063}": 2**42 + number for number in range(500)}
    texts = notices.encode("a", [events.SchedulesChanged([REF] * 1000, True), events.WorkOwed(due_at, 5)])
    changed, *owed = [event for text in texts for event in notices.decode(text, "b")]
    assert max(map(len, texts)) < 8000 and changed == events.AnythingChanged(by_scheduler=True)
    assert {key: at for each in owed for key, at in each.due_at.items()} == due_at and owed[0].timer_at == 5


def test_no_word_to_a_session_is_lost_from_a_large_notice():
    session = f"ses_{'s' * 16}_launcher:{'n' * 63}"
    sent = [events.RunAcknowledged(f"{number:016}") for number in range(500)]
    sent += [events.SessionRunEnded(session, f"{number:016}") for number in range(500)]
    texts = notices.encode("a", sent)
    assert max(map(len, texts)) < 8000
    assert [event for text in texts for event in notices.decode(text, "b")] == [events.AnythingChanged(), *sent]
