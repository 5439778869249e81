"""Nodes of different versions, side by side."""

import msgspec
import pytest

from meerkat_daemon.events import WorkOwed
from meerkat_daemon.store import agenda, config, inserting
from meerkatctl.client import Conflict, Route
from meerkatctl.core import formats, lifecycle
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules import fields
from meerkatctl.core.values.durations import DAY, MINUTE, SECOND
from tests.support.waiting import until

RELEASED_NODE = (
    "INSERT INTO node (id, name, fires, lease, beats, seen_at, offers) VALUES ('x', 'old', 1, 9, 0, 0, '[]')"
)
LaterSpec = msgspec.defstruct("Spec", [("new_field", int, 0)], bases=(fields.Spec,), kw_only=True)
LaterRoute = msgspec.defstruct("Route", [("new_field", int, 0)], bases=(Route,), kw_only=True)


def store_schedule(node, **fields):
    written = LaterSpec(name="job", route_id="svc", cron="@yearly", timezone="UTC", **fields)
    schedule = lifecycle.create(f"sch_{len(fields)}", written, None, "tests", node.clock.now())
    node.wait_for(node.daemon.store.write(lambda tx: inserting.insert(tx, [schedule], node.clock.now())))


def store_route(node, **fields):
    route = LaterRoute(id="later", upstream="http://orders.test", **fields)
    node.wait_for(node.daemon.store.write(lambda tx: config.put(tx, "routes", "later", route)))


@pytest.mark.parametrize("store", [store_schedule, store_route])
def test_a_new_field_is_refused_while_an_older_node_is_in_the_cluster(node, store):
    node.sql(RELEASED_NODE)
    store(node)
    with pytest.raises(Conflict, match="newField cannot be used while old runs an older meerkatctl"):
        store(node, new_field=1)
    node.sql("DELETE FROM node WHERE name = 'old'")
    store(node, new_field=1)


def test_a_row_says_which_format_it_needs(node):
    store_schedule(node)
    store_schedule(node, new_field=1)
    assert sorted(node.sql("SELECT format FROM standing")) == [(formats.FIRST,), (formats.CURRENT,)]


def test_a_field_that_is_added_changes_only_the_tags_of_schedules_that_use_it():
    tags = [views.fingerprint(each, False) for each in (fields.Spec(name="a"), LaterSpec(name="a"))]
    assert tags[0] == tags[1] != views.fingerprint(LaterSpec(name="a", new_field=1), False)


def test_rows_from_a_newer_version_are_left_to_others(node, service):
    service.answers(200, 202, 200)
    node.rows(node.create(name="finished"), 1)
    accepted = node.create(name="accepted")
    until(lambda: node.client.get(accepted).run_state == "accepted")
    due = node.create(name="due", at=node.moment(SECOND))
    node.client.pause(node.create(name="paused", cron="@hourly"), until=node.moment(MINUTE))
    node.sql("UPDATE standing SET format = ?", formats.CURRENT + 1)
    before = node.sql("SELECT * FROM standing ORDER BY schedule_key")
    node.live(6 * MINUTE)
    node.leap(31 * DAY)
    assert node.wait_for(node.daemon.store.read(agenda.survey)) == WorkOwed()  # or it would never rest
    assert node.rows(node.create(), 1)[0].state == "done"
    for act in (node.client.get, node.client.delete, lambda job: node.client.replace(job, node.payload())):
        with pytest.raises(Conflict, match="written by a newer meerkatctl"):
            act(due)
    assert (node.sql("SELECT * FROM standing ORDER BY schedule_key")[:4], len(service.calls)) == (before, 3)
