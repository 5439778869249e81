"""Many rows are written by one statement, in which a value that they all share is sent once."""

import sqlite3
from contextlib import closing

from meerkatctl.client import ApplyRequest, Filters, Tenant, json_body
from meerkatctl.core.values.durations import HOUR, SECOND


def test_the_one_row_that_differs_keeps_its_values(node):
    node.client.put_tenant(Tenant(id="acme"))
    for hours in (1, 2):  # an insert, and then an update
        usual = {"at": node.moment(hours * HOUR)}
        odd = {"at": node.moment(hours * HOUR - SECOND), "tenantId": "acme"}
        entries = [json_body(node.payload(name=str(n), **odd if n == 70 else usual)) for n in range(150)]
        node.client.apply(ApplyRequest(scope={"a": "b"}, schedules=entries))
        assert [view.name for view in node.client.schedules(Filters(tenant="acme"))] == ["70"]
        due = node.sql("SELECT due_at, count(*) FROM status GROUP BY due_at ORDER BY due_at")
        assert due == [(node.clock.now() + hours * HOUR - SECOND, 1), (node.clock.now() + hours * HOUR, 149)]


def test_a_large_apply_finds_sqlites_log_empty_and_leaves_its_rows_there(start_node):
    node = start_node()
    node.create(name="before", at=node.moment(HOUR))
    node.load(2001, at=node.moment(HOUR))
    with closing(sqlite3.connect(f"file:{node.settings.sqlite_file}?immutable=1", uri=True)) as without_the_log:
        assert without_the_log.execute("SELECT name FROM schedule").fetchall() == [("before",)]
