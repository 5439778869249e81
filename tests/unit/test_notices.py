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
    sender, sent = json.loads(notices.encode("a", [event]))
    assert sender == "a" and sent.items() >= notice.items()
    assert notices.decode(json.dumps(["a", notice]), "b") == [event]


def test_a_node_ignores_its_own_notice():
    assert notices.decode(notices.encode("a", [events.NodeLeft()]), "a") == []


def test_too_many_changes_are_told_as_anything_and_cancels_survive():
    text = notices.encode("a", [events.SchedulesChanged([REF] * 1000), events.RunsCancelled(["run"])])
    assert len(text) < 8000
    assert notices.decode(text, "b") == [events.RunsCancelled(["run"]), events.AnythingChanged()]


def test_a_notice_that_cannot_be_read_means_that_anything_may_have_changed():
    assert notices.decode("hello", "a") == [events.AnythingChanged()]
