from meerkat_daemon import events
from meerkat_daemon.events import Bus


def test_one_listeners_fault_reaches_no_other(caplog):
    bus, heard = Bus(), []
    bus.subscribe(events.NodeLeft, lambda event: 1 / 0, heard.append)
    bus.subscribe(events.SessionsChanged, heard.append)
    bus.publish(events.NodeLeft(), events.SessionsChanged())
    assert heard == [events.NodeLeft(), events.SessionsChanged()]
    assert "a listener to NodeLeft failed" in caplog.text


def test_a_listener_hears_only_its_kind():
    bus, heard = Bus(), []
    bus.subscribe(events.NodeLeft, heard.append)
    bus.publish(events.ConfigurationChanged())
    assert heard == []
