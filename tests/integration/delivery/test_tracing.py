"""From a line in a service's log to the call's row, its trace and its answer."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkat_daemon.ids import new_run_id, place_of_run
from meerkatctl.client import NotFound, Report
from meerkatctl.core.values.durations import MINUTE
from tests.support.waiting import until

OWN = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@given(st.integers(1, 2**38 - 1), st.integers(0, 2**20 - 1))
def test_a_runs_identifier_keeps_its_released_shape_and_says_where_its_row_is(key, rows):
    run = new_run_id(key, rows)
    assert re.fullmatch(r"\w[\w-]{15}", run) and place_of_run(run) == (key, rows) and run != new_run_id(key, rows)


def test_a_run_is_found_by_the_identifier_that_its_call_carried(node, service):
    service.answers(202, 503, 200)
    job = node.create(cron="* * * * *", overlap="allow")
    node.leap(MINUTE)
    long_run = service.call(1).run
    with pytest.raises(NotFound, match="has not ended yet"):
        node.client.get_run(long_run)
    for rows in (1, 3):
        node.leap(MINUTE)
        node.rows(job, rows)
    node.client.report(job, Report(run=long_run, state="done"))
    assert all(node.client.get_run(row.run_id) == row for row in node.rows(job, 4))
    with pytest.raises(NotFound):
        node.client.get_run("A" * 16)


def test_a_turns_tries_are_one_trace(start_node, service):
    node = start_node()
    service.answers(503, 200)
    job = node.create(every="PT1M")
    for rows in (1, 2):
        node.rows(job, rows)
        node.leap(MINUTE)
    rows = node.rows(job, 3)
    sent = [re.fullmatch(r"00-([0-9a-f]{32})-([0-9a-f]{16})-01", call.headers["traceparent"]) for call in service.calls]
    assert [each[1] for each in sent] == [row.trace_id for row in rows]
    assert rows[0].trace_id == rows[1].trace_id != rows[2].trace_id and len({each[2] for each in sent}) == 3


@pytest.mark.parametrize(("written", "trace_id"), [(OWN, OWN.split("-")[1]), ("ours", None)])
def test_a_written_traceparent_stands(start_node, service, written, trace_id):
    node = start_node()
    rows = node.rows(node.create(headers={"Traceparent": written}), 1)
    node.change_route(set_headers={"traceparent": written})
    rows += node.rows(node.create(), 1)
    assert [call.headers.get_all("traceparent") for call in service.calls] == [[written]] * 2
    assert [row.trace_id for row in rows] == [trace_id] * 2


@pytest.mark.parametrize(
    ("status", "body", "kept"),
    [
        (200, '{"closed":18234}', '{"closed":18234}'),
        (202, "job 7", "job 7"),
        (500, "bad\x1b[0m hunter2-hunter2", "bad [0m [secret]"),
        (200, "é" * 1022 + "hunter2-hunter2" + "x" * 200_000, "é" * 1022 + "[sec"),
        (200, "", None),
    ],
    ids=["success", "accepted", "failure", "long", "empty"],
)
def test_a_route_can_keep_the_start_of_each_answer(start_node, service, status, body, kept):
    node = start_node()
    service.answers((200, {}, b"not kept"), (status, {}, body.encode()))
    assert node.rows(node.create(), 1)[0].answer is None
    node.change_route(keep_answers=True)
    node.client.put_secret("key", "hunter2-hunter2")
    job = node.create(headers={"X-Key": "$key"})
    if status == 202:
        until(lambda: node.client.get(job).run_state == "accepted")
        node.client.report(job, Report(run=service.call(2).run, state="done"))
    assert node.rows(job, 1)[0].answer == kept
