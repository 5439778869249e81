from contextlib import contextmanager

import psycopg
import pytest

from meerkat_daemon.engine.loop import Loop
from tests.support.waiting import until


@pytest.fixture
def url(postgres):
    return postgres.migrated_database()


@pytest.fixture
def join(start_node, url):
    return lambda name, **settings: start_node(db=url, node=name, **settings)


@pytest.fixture
def locked(url, monkeypatch):
    """Holds a table's rows until the daemon has given way several times, and then lets go without a word."""
    waits, wait = [], Loop._give_way
    monkeypatch.setattr(Loop, "_give_way", lambda *arguments: waits.append(arguments) or wait(*arguments))

    @contextmanager
    def holding(table):
        with psycopg.connect(url) as stranger:
            stranger.execute(f"SELECT FROM {table} FOR UPDATE")
            yield
            waits.clear()
            until(lambda: len(waits) >= 4)

    return holding
