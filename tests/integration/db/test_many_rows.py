"""Many rows are written by one statement, in which a value that they all share is sent once."""

import sqlite3
from contextlib import closing

import pytest

from meerkatctl.client import ApplyRequest, Filters, Tenant, json_body
from meerkatctl.core.values.durations import HOUR, SECOND


@pytest.mark.parametrize("count", [150, 650])  # the second has a full part, whose values SQLite takes as parameters
def test_the_one_row_that_differs_keeps_its_values(node, count):
    node.client.put_tenant(Tenant(id="acme"))
    for hours in (1, 2):  # an insert, and then an update
        usual = {"at": node.moment(hours * HOUR)}
        odd = {"at": node.moment(hours * HOUR - SECOND), "tenantId": "acme"}
        entries = [json_body(node.payload(name=str(n), **odd if n == 70 else usual)) for n in range(count)]
        node.client.apply(ApplyRequest(scope={"a": "b"}, schedules=entries))
        assert [view.name for view in node.client.schedules(Filters(tenant="acme"))] == ["70"]
        due = node.sql("SELECT due_at, count(*) FROM status GROUP BY due_at ORDER BY due_at")
        assert due == [(node.clock.now() + hours * HOUR - SECOND, 1), (node.clock.now() + hours * HOUR, count - 1)]
    assert node.sql("SELECT number, count(DISTINCT schedule_key) FROM schedule_version GROUP BY number") == [(2, count)]


def test_a_large_prune_counts_each_kind_and_can_be_undone(node):
    node.client.put_tenant(Tenant(id="acme"))
    kinds = [{}, {"tenantId": "acme"}, {"paused": True}]
    entries = [json_body(node.payload(name=f'é "{n}"', cron="@yearly", **kinds[n % 3])) for n in range(1101)]

    def apply(count):
        node.client.apply(ApplyRequest(scope={"a": "b"}, schedules=entries[:count], prune=True))
        counts = node.sql("SELECT sum(change) FROM tally GROUP BY tenant_id, state")
        return [count for (count,) in counts], {view.id: view.name for view in node.client.schedules()}

    counts, whole = apply(1101)
    assert (counts, sorted(whole.values())) == ([367] * 3, sorted(f'é "{n}"' for n in range(1101)))
    assert apply(3)[0] == [1] * 3
    assert apply(1101) == (counts, whole)


def test_a_large_apply_finds_sqlites_log_empty_and_leaves_its_rows_there(start_node):
    node = start_node()
    node.create(name="before", at=node.moment(HOUR))
    node.settle()  # a reader would keep the log from being emptied
    node.load(2001, at=node.moment(HOUR))
    with closing(sqlite3.connect(f"file:{node.settings.sqlite_file}?immutable=1", uri=True)) as without_the_log:
        assert without_the_log.execute("SELECT name FROM schedule").fetchall() == [("before",)]
