import pytest

from meerkat_daemon.schedules.queries import erasure, lookup
from meerkat_daemon.schedules.queries.erasure import BATCH
from tests.support.waiting import until

ROWS = 2 * BATCH + 1


@pytest.fixture
def job(node):
    """It has a long history, beside another schedule with a short one."""
    node.rows(node.create(), 1)
    job = node.create(cron="@yearly")
    numbers = f"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS}) SELECT i FROM n"
    rows = f"SELECT key, i, NULL, 'done', created_at, '' FROM schedule, ({numbers}) AS numbers WHERE id = ?"
    node.sql(f"INSERT INTO history {rows}", job)
    return job


def left(node):
    return node.sql("SELECT (SELECT count(*) FROM history), (SELECT count(*) FROM erasure)")[0]


def test_a_long_history_is_erased_after_its_schedule(node, job):
    node.client.delete(job, purge=True)
    until(lambda: left(node) == (1, 0))


def test_a_purge_removes_one_batch_hides_the_rest_and_a_restart_finishes_it(node, job):
    node.settle()
    node.wait_for(
        node.daemon.store.write(lambda tx: erasure.erase(tx, [lookup.by_id(tx, job).key]) or tx.events.clear())
    )
    assert (left(node), len(node.client.runs())) == ((1 + ROWS - BATCH, 1), 1)
    node.restart()
    until(lambda: left(node) == (1, 0))
