from contextlib import contextmanager

import psycopg
import pytest

from meerkat_daemon.engine.loop import Loop
from tests.support.clock import START, ManualClock
from tests.support.waiting import until


@pytest.fixture
def url(postgres):
    return postgres.migrated_database()


@pytest.fixture
def join(start_node, url):
    """Starts a node of one cluster. Each has a clock of its own, which begins at the time of the foremost."""
    nodes = []

    def start(name, clock=None, **settings):
        now = max((each.clock.now() for each in nodes), default=START)
        nodes.append(node := start_node(db=url, node=name, clock=clock or ManualClock(now), **settings))
        return node

    return start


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
