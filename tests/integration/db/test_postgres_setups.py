"""Postgres as real installations have it: published, pooled, shared with an application, or slow to come up."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import psycopg
import pytest

from meerkat_daemon.errors import CannotStart
from meerkatctl.core.values.durations import SECOND
from tests.support.postgres import Postgres
from tests.support.releases import restore
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr("meerkat_daemon.runtime.databases.DOUBTFUL_WAIT", 0.1)


def execute(url, statements):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statements)


@pytest.fixture
def url_of_a_plain_role(url):
    role = url.rpartition("/")[2]
    execute(url, f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    return url.replace("//postgres@", f"//{role}@")


def test_a_published_database_starts_serves_and_keeps_its_heartbeat(start_node, postgres):
    execute(url := postgres.new_database(), "CREATE PUBLICATION everything FOR ALL TABLES")
    node = start_node(db=url)
    node.sql(
        "INSERT INTO tally SELECT 'waiting', 0, '', 'svc', '' FROM generate_series(1, 200)"
    )  # the heartbeat folds these
    node.leap(5 * SECOND)
    assert node.rows(node.create(), 1)[0].state == "done" and node.sql("SELECT count(*) FROM tally")[0][0] < 100


@pytest.mark.parametrize("round_robin", [0, 1])
def test_a_pooler_that_lends_by_transaction_is_named_and_left_unchanged(start_node, postgres, servers, round_robin):
    pooled = servers.pgbouncer(postgres, "transaction", round_robin)
    with psycopg.connect(pooled) as one, psycopg.connect(pooled) as two, psycopg.connect(pooled) as three:
        for busy in (one, two, three):  # so that the pool has several connections to choose from
            busy.execute("SELECT 1")
    with pytest.raises(CannotStart, match=r"PgBouncer.*pool_mode to session"):
        start_node(db=pooled)
    with psycopg.connect(pooled) as other:
        assert other.execute("SHOW enable_seqscan").fetchone() == ("on",)


def test_a_pooler_that_lends_by_session_works(start_node, postgres, servers):
    node = start_node(db=servers.pgbouncer(postgres, "session"))
    assert node.rows(node.create(), 1)[0].state == "done"
    node.stop()


@pytest.mark.parametrize("table", ["session (id text)", "migration (name text)", "migration (number integer)"])
def test_an_applications_table_is_named_and_db_schema_avoids_it(start_node, postgres, table):
    url = postgres.new_database()
    execute(url, f"CREATE TABLE {table}")
    with pytest.raises(CannotStart, match=f"another application's table {table.split()[0]}; set db_schema"):
        start_node(db=url)
    node = start_node(db=url, db_schema="meerkat")
    assert node.rows(node.create(), 1)[0].state == "done"
    assert node.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(1,)]


def test_installations_in_two_schemas_hear_nothing_of_each_other(start_node, url):
    first, second = (start_node(db=url, db_schema=name) for name in ("first", "second"))
    with second.client.events() as events:
        first.create(cron="@yearly")
        job = second.create(cron="@yearly")
        assert next(event for event in events if event.kind == "change").changed == [job]
    assert [view.id for view in second.client.schedules()] == [job]


def test_a_role_that_cannot_create_tables_is_told_so_and_can_use_its_own_schema(start_node, url, url_of_a_plain_role):
    with pytest.raises(CannotStart, match="needs CREATE"):
        start_node(db=url_of_a_plain_role)
    execute(url, f"CREATE SCHEMA own AUTHORIZATION {url.rpartition('/')[2]}")
    node = start_node(db=url_of_a_plain_role, db_schema="own")
    assert node.rows(node.create(), 1)[0].state == "done"


@pytest.mark.parametrize(
    ("before", "flushed_after"),
    [
        ("ALTER DATABASE {0} OWNER TO {0}", "256kB"),
        ("ALTER DATABASE {0} OWNER TO {0}; REVOKE SELECT ON pg_settings FROM PUBLIC", "0"),
        ("GRANT CREATE ON SCHEMA public TO {0}", "0"),
        ("ALTER DATABASE {0} OWNER TO {0}; CREATE SCHEMA shop; CREATE TABLE shop.orders ()", "0"),
        ("ALTER DATABASE {0} OWNER TO {0}; ALTER DATABASE {0} SET backend_flush_after = 0", "0"),
        ("ALTER DATABASE {0} OWNER TO {0}; ALTER ROLE {0} SET backend_flush_after = '1MB'", "0"),
    ],
    ids=["its own", "hardened", "another's", "shared", "chosen", "chosen more widely"],
)
def test_only_a_database_of_its_own_is_tuned(start_node, postgres, before, flushed_after):
    name = (url := postgres.new_database()).rpartition("/")[2]
    execute(url, f"CREATE ROLE {name} LOGIN; {before.format(name)}")
    start_node(db=url.replace("//postgres@", f"//{name}@"))
    assert flushing_of(url) == flushed_after


def test_an_upgraded_database_is_tuned_whatever_its_name(start_node, postgres, closed_url):
    postgres.execute('CREATE DATABASE "Odd ""100%"" name"')
    restore("0.2.0", None, url := postgres.url(quote('Odd "100%" name')), closed_url)
    start_node(db=url)
    assert flushing_of(url) == "256kB"


def flushing_of(url):
    """As any other session has it, such as autovacuum's."""
    with psycopg.connect(url) as other:
        return other.execute("SHOW backend_flush_after").fetchone()[0]


@pytest.fixture
def standby(postgres):
    with Postgres() as server:
        server.restart_as_standby()
        yield server


def test_a_standby_is_named_and_a_list_of_hosts_finds_the_primary(start_node, url, standby):
    with pytest.raises(CannotStart, match="standby mode; name the primary"):
        start_node(db=standby.url())
    node = start_node(db=url.replace("@", f"@127.0.0.1:{standby.port},"))
    assert node.rows(node.create(), 1)[0].state == "done"


def test_a_connection_that_breaks_during_a_start_is_waited_out(start_node, url, caplog):
    start_node(db=url).stop()
    with ThreadPoolExecutor(1) as thread:
        with psycopg.connect(url) as blocker:
            blocker.execute("LOCK TABLE config_revision")
            starting = thread.submit(start_node, db=url)
            end_the_waiter = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted"
            until(lambda: blocker.execute(end_the_waiter) and "waiting for Postgres" in caplog.text)
        node = starting.result()
    assert node.rows(node.create(), 1)[0].state == "done"


def test_a_server_that_is_restarting_during_a_start_is_waited_for(start_node, postgres, url, monkeypatch):
    monkeypatch.setattr("meerkat_daemon.runtime.databases.DOUBTFUL_WAIT", 60)
    attempts, connect = [], psycopg.connect
    monkeypatch.setattr(psycopg, "connect", lambda *given, **more: attempts.append(1) or connect(*given, **more))
    with ThreadPoolExecutor(1) as thread:
        postgres.stop()
        try:
            starting = thread.submit(start_node, db=url)
            until(lambda: len(attempts) > 1)
        finally:
            postgres.start()
        assert starting.result().client.status().database == "postgres"
