"""The newer version takes over, and the older waits to be replaced."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from meerkat_daemon.db.migrations import runner
from meerkat_daemon.errors import CannotStart
from meerkat_daemon.runtime import databases, maintenance
from meerkatctl.client import Unavailable
from meerkatctl.core.values.durations import MINUTE, SECOND
from tests.support.node import Node, ok
from tests.support.releases import restore
from tests.support.waiting import free_port, until

REASON = "a newer meerkatctl has taken over"


def migrate_further(node, monkeypatch):
    with monkeypatch.context() as newer, databases.connected(databases.existing(node.settings)) as connection:
        newer.setattr(runner, "MIGRATIONS", [*runner.MIGRATIONS, ["CREATE TABLE later (unused INTEGER)"]])
        connection.run(runner.migrate, in_any_format=True)


def format_of(settings):
    with databases.connected(databases.existing(settings)) as connection:
        return connection.run(runner.stored_format, in_any_format=True)


def test_a_node_whose_format_has_moved_on_calls_nothing_and_says_why(node, service, monkeypatch):
    node.create(at=node.moment(SECOND))
    node.settle()
    migrate_further(node, monkeypatch)
    node.live(MINUTE)
    with pytest.raises(Unavailable, match=REASON):
        node.create()
    assert (
        REASON in ok(node.root.get("/readyz"), 503)["error"] and REASON in ok(node.root.get("/api/runs"), 503)["error"]
    )
    assert ok(node.root.get("/healthz")) and not service.calls


def test_a_newer_format_is_refused_at_the_start(node, monkeypatch):
    node.stop()
    migrate_further(node, monkeypatch)
    with pytest.raises(CannotStart, match="newer than this program's"):
        node.start()


def test_a_bad_start_or_a_command_migrates_nothing(tmp_path, empty_db, service):
    restore("0.2.0", folder := tmp_path / "data", empty_db, service.url)
    taken = int(service.url.rpartition(":")[2])
    for settings, cause in [
        ({"vault_key": "another-key-of-some-length"}, "does not open"),
        ({"console_port": taken}, "in use"),
    ]:
        with pytest.raises(CannotStart, match=cause):
            Node(folder, db=empty_db, **settings).start()
    settings = Node(folder, db=empty_db).settings
    with pytest.raises(CannotStart, match="start meerkatctl serve on it first"):
        maintenance.recover_root_token(settings)
    assert format_of(settings) == 7


def test_during_a_migration_the_node_is_alive_and_not_ready(tmp_path, empty_db, closed_url, monkeypatch):
    restore("0.2.0", tmp_path / "data", empty_db, closed_url)
    begun, may_end, port = threading.Event(), threading.Event(), free_port()
    last = [*runner.MIGRATIONS[-1], lambda tx: begun.set() or may_end.wait(60)]
    monkeypatch.setattr(runner, "MIGRATIONS", [*runner.MIGRATIONS[:-1], last])
    monkeypatch.setattr("meerkat_daemon.api.planes._START_WAIT", 0.01)
    with ThreadPoolExecutor(1) as thread, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
        starting = thread.submit(Node(tmp_path / "data", db=empty_db, console_port=port).start)
        until(begun.is_set)
        alive, ready = http.get("/healthz"), http.get("/readyz")
        may_end.set()
        starting.result().stop()
    assert ok(alive) and "migrating" in ok(ready, 503)["error"]
