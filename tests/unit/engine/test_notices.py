"""Events as they travel between nodes."""

import json

import pytest

from meerkat_daemon import events
from meerkat_daemon.events import ScheduleRef
from meerkat_daemon.store.dialects import notices

REF = ScheduleRef("sch_a", "svc", None, ["r"])
AS_THE_FIRST_RELEASE_HAS_THEM = [
    (events.SchedulesChanged([REF]), {"changed": [["sch_a", "svc", None, ["r"]]]}),
    (events.SchedulesDeleted([REF]), {"deleted": [["sch_a", "svc", None, ["r"]]]}),
    (events.RunsCancelled(["run"]), {"abandoned": ["run"]}),
    (events.RunAcknowledged("run"), {"taken": ["run"]}),
    (events.SessionRunEnded("ses", "run"), {"stopped": [["ses", "run"]]}),
    (events.SessionEnded("ses"), {"stopped": [["ses", None]]}),
    (events.SessionsChanged(), {"sessions": True}),
    (events.ConfigurationChanged(), {"config": True}),
    (events.NodeLeft(), {"nodes": True}),
    (events.AnythingChanged(), {"unknown": True}),
]


@pytest.mark.parametrize(("event", "notice"), AS_THE_FIRST_RELEASE_HAS_THEM)
def test_the_first_release_and_this_one_understand_each_other(event, notice):
    sender, sent = json.loads(*notices.encode("a", [event]))
    assert sender == "a" and sent.items() >= notice.items()
    assert notices.decode(json.dumps(["a", notice]), "b")[0] == event


def test_a_node_ignores_its_own_notice():
    assert notices.decode(*notices.encode("a", [events.NodeLeft()]), "a") == []


def test_too_many_changes_are_told_as_anything_and_cancels_survive():
    [text] = notices.encode("a", [events.SchedulesChanged([REF] * 1000), events.RunsCancelled(["run"])])
    assert len(text) < 8000
    assert notices.decode(text, "b") == [events.RunsCancelled(["run"]), events.AnythingChanged()]


def test_a_notice_that_cannot_be_read_means_that_anything_may_have_changed():
    assert notices.decode("hello", "a") == [events.AnythingChanged()]


def test_what_the_first_release_changed_may_be_owed_at_once():
    [_, owed] = notices.decode(json.dumps(["a", AS_THE_FIRST_RELEASE_HAS_THEM[0][1]]), "b")
    assert owed == events.WorkOwed({"svc": 0}, resume_at=0, lease_until=0)


def test_a_large_step_tells_exactly_what_it_leaves_owed():
    due_at = {f"mob:{'m' * 63}/flow:{number:063}": 2**42 + number for number in range(500)}
    texts = notices.encode("a", [events.SchedulesChanged([REF] * 1000, True), events.WorkOwed(due_at, 5)])
    changed, *owed = [event for text in texts for event in notices.decode(text, "b")]
    assert max(map(len, texts)) < 8000 and changed == events.AnythingChanged(by_scheduler=True)
    assert {key: at for each in owed for key, at in each.due_at.items()} == due_at and owed[0].resume_at == 5


def test_no_word_to_a_session_is_lost_from_a_large_notice():
    session = f"ses_{'s' * 16}_launcher:{'n' * 63}"
    sent = [events.RunAcknowledged(f"{number:016}") for number in range(500)]
    sent += [events.SessionRunEnded(session, f"{number:016}") for number in range(500)]
    texts = notices.encode("a", sent)
    assert max(map(len, texts)) < 8000
    assert [event for text in texts for event in notices.decode(text, "b")] == [events.AnythingChanged(), *sent]
