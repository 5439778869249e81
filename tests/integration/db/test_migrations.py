import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import psycopg
import pytest

from meerkat_daemon.db import tables
from meerkat_daemon.db.migrations import runner
from meerkat_daemon.db.tables import columns_of, name_of
from tests.support.releases import restore
from tests.support.waiting import until


def test_the_models_are_the_migrated_schema(node):
    query = "SELECT name FROM pragma_table_info(?)"
    if node.settings.db:
        query = "SELECT column_name FROM information_schema.columns WHERE table_name = ? ORDER BY ordinal_position"
    for table in tables.ALL:
        assert {name for (name,) in node.sql(query, name_of(table))} == {name for name, _ in columns_of(table)}


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_migration_holds_nothing_that_a_step_under_way_will_need(closed_url, start_node, postgres, release):
    restore(release, None, url := postgres.new_database(), closed_url)
    waiting = "SELECT pid FROM pg_locks WHERE NOT granted AND relation = 'revision'::regclass"
    exclusive = "SELECT count(*) FROM pg_locks WHERE pid = waiter.pid AND granted AND mode = 'AccessExclusiveLock'"
    held = f"SELECT ({exclusive}) FROM ({waiting}) AS waiter"
    with ThreadPoolExecutor(1) as thread:
        with psycopg.connect(url) as step:
            step.execute("SELECT number FROM revision")
            starting = thread.submit(start_node, db=url)
            locks = until(lambda: step.execute(held).fetchone())
        starting.result()
    assert locks == (0,)


def test_a_long_migration_logs_its_progress(closed_url, start_node, postgres, monkeypatch, caplog):
    restore("0.2.0", None, url := postgres.new_database(), closed_url)
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=count(step=2).__next__))
    with caplog.at_level("INFO", "meerkat"):
        start_node(db=url)
    assert re.search(r"migrating the database: step 2 of \d+ is done, after 4 s", caplog.text)
