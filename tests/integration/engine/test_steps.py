"""What a step costs, and the copies that it keeps."""

import re

import pytest

from meerkat_daemon.db.dialects.postgres import Postgres
from meerkatctl.client import Route
from meerkatctl.core.values.durations import HOUR, SECOND
from tests.support.waiting import until


@pytest.fixture
def round_trips(monkeypatch):
    """Each as the text of its statements, with their parameters."""
    seen, execute = [], Postgres.execute

    def note(dialect, database, statements):
        seen.append(repr(statements))
        return execute(dialect, database, statements)

    monkeypatch.setattr(Postgres, "execute", note)
    return seen


@pytest.fixture
def one_call(join, service, round_trips):
    """The round trips of a claim and of its answer, beside a route that is idle."""
    node = join("a")
    node.client.put_route(Route(id="idle-route", upstream=service.url))
    node.create(routeId="idle-route", at=node.moment(HOUR))
    node.create(at=node.moment(SECOND))
    until(lambda: not node.daemon.parts.authenticator._notes)  # a token's first use is written in the background
    node.settle()
    round_trips.clear()
    node.leap(SECOND)
    until(lambda: any("INSERT INTO history" in trip for trip in round_trips))
    node.settle()
    return [trip for trip in round_trips if "status" in trip or "revision" in trip or "COMMIT" in trip]


def test_a_step_is_two_round_trips(one_call):
    assert ["COMMIT'" in trip for trip in one_call] == [False, True, False, True]


def test_a_step_does_not_ask_about_an_idle_route(one_call):
    assert "svc" in one_call[0] and not any("idle-route" in trip for trip in one_call)


def test_recording_an_answer_loads_nothing(one_call):
    assert [bool(re.search(r"\bspec\b", trip)) for trip in one_call] == [True, False, False, False]


def test_a_change_during_a_call_is_not_overwritten_by_its_answer(node, service):
    service.answers(service.hold())
    job = node.create(every="PT1H")
    service.call()
    node.client.pause(job, note="mine")
    service.released.set()
    assert (node.rows(job, 1)[0].state, node.client.get(job).pause_note) == ("done", "mine")


def test_a_change_on_another_node_is_not_overwritten_by_an_answer(join, service):
    service.answers(service.hold())
    node = join("a")
    job = node.create(every="PT1H")
    service.call()
    join("b").client.pause(job, note="mine")
    service.released.set()
    assert (node.rows(job, 1)[0].state, node.client.get(job).pause_note) == ("done", "mine")


def test_the_backstop_finds_a_turn_that_no_event_announced(node):
    job = node.create(at=node.moment(HOUR))
    node.settle()
    now = node.clock.now()
    node.sql("UPDATE status SET due_at = ?, data = ?", now, f'{{"next_at":{now}}}')
    node.live(node.settings.backstop)
    assert node.rows(job, 1)[0].state == "done"
