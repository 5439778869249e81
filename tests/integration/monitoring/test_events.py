import pytest

from meerkatctl.client import ApplyRequest, Role, json_body


@pytest.fixture
def events(node):
    node.settle()  # what a daemon does as it starts makes events too
    with node.client.events() as stream:
        yield stream


def test_an_event_names_the_schedule_that_changed_or_was_deleted(node, events):
    job = node.create(cron="@yearly")
    assert next(events).changed == [job]
    node.client.delete(job)
    assert next(events).deleted == [job]


def test_a_change_of_configuration_is_an_event(node, events):
    node.client.put_role(Role(name="a"))
    assert next(events).kind == "config"


def test_over_a_thousand_changes_ask_for_a_reload(node, events):
    entries = [json_body(node.payload(name=str(number), cron="@yearly")) for number in range(1001)]
    node.client.apply(ApplyRequest(scope={"svc": "x"}, schedules=entries))
    assert next(events).kind == "reload"
