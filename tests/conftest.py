import gc
import os
import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from meerkat_daemon.db.dialects.postgres import _CONNECTION_DEFAULTS
from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.runtime.settings import Settings
from meerkat_daemon.vault import vault
from meerkatctl.client import Route
from tests.support.clock import ManualClock
from tests.support.node import Node
from tests.support.postgres import Postgres, server_binaries
from tests.support.servers import Servers
from tests.support.service import Service
from tests.support.shell import Shell
from tests.support.tables import create_tables
from tests.support.waiting import closed_port

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Otherwise every full collection of garbage walks through all the libraries again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left alone with them at the end."""
    items.sort(key=lambda item: item.path.name != "test_drill.py")


def _need(found, what):
    if not found:
        assert not os.environ.get("TESTS_NEVER_SKIP"), f"{what} is not installed"
        pytest.skip(f"{what} is not installed, so the tests that need it did not run")


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the developer's contexts or variables."""
    for name in [name for name in os.environ if name.startswith("MEERKAT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))


@pytest.fixture(scope="session", autouse=True)
def one_salt():
    """Stretching a key is slow on purpose, and would be half of what each test's daemon takes to start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vault, "new_salt", cache(vault.new_salt))
        patch.setattr(vault, "stretch", cache(vault.stretch))
        yield


@pytest.fixture
def need():
    """Skips the test unless what it needs was found."""
    return _need


@pytest.fixture
def need_program():
    """Gives a program's path, or skips the test."""

    def find(name):
        _need(path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"), name)
        return path

    return find


@pytest.fixture(scope="session")
def _postgres():
    _need(server_binaries(), "Postgres")
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture
def postgres(_postgres, monkeypatch):
    """A test that stops it must start it again."""
    # A node whose first connection timed out on a busy machine would wait for the test's clock to try again.
    monkeypatch.setitem(_CONNECTION_DEFAULTS, "connect_timeout", 15)
    _postgres.drop_databases()  # the last test's, whose daemons have stopped by now
    return _postgres


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    """The setting `db`. Postgres has its tables already."""
    return request.getfixturevalue("postgres").migrated_database() if request.param == "postgres" else None


@pytest.fixture(params=["sqlite", "postgres"])
def empty_db(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    """A file to copy, since migrating would be half of what each test's daemon takes to start."""
    settings = Settings(data_dir=tmp_path_factory.mktemp("migrated"))
    create_tables(settings)
    return settings.sqlite_file


@pytest.fixture
def service():
    with Service() as service:
        yield service


@pytest.fixture
def closed_url():
    """For a service or a daemon that is down."""
    with closed_port() as port:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def servers(need_program):
    """Starts lighttpd, nginx, tinyproxy and PgBouncer, and stops them after the test."""
    with Servers(need_program) as servers:
        yield servers


@pytest.fixture
def start_node(tmp_path, service, migrated_sqlite):
    """Starts daemons whose route `svc` leads to `service`, and stops them after the test."""

    def start(**settings):
        node = Node(tmp_path / "data", **settings)
        if not (node.settings.db or node.settings.data_dir.exists()):
            node.settings.data_dir.mkdir(mode=0o700)
            shutil.copy(migrated_sqlite, node.settings.sqlite_file)
        stack.callback(node.stop)
        node.start().client.put_route(Route(id="svc", upstream=service.url))
        return node

    with ExitStack() as stack:
        yield start


@pytest.fixture
def node(start_node, db):
    return start_node(db=db)


@pytest.fixture
def sh(start_node, monkeypatch):
    """Its daemon's clock starts at the real time, which the command line reads for `--in` and `--since`."""
    return Shell(start_node(clock=ManualClock(Clock().now()), retry_waits=(0,)), monkeypatch)


@pytest.fixture
def offline(monkeypatch):
    return Shell(None, monkeypatch)
