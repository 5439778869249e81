"""What keeps a write on disk, a claim with its node, and a request from waiting for ever."""

from meerkat_daemon.runtime import databases
from meerkat_daemon.store import nodes
from meerkatctl.client import Client, Context
from tests.support.node import ok
from tests.support.relay import Relay


def ask_each_writer(node, statement):
    store = node.daemon.store
    writers = store.write, store.step, store.beat
    return {node.wait_for(write(lambda tx: tx.sql(statement)[0][0])) for write in writers}


def test_sqlite_syncs_every_commit(start_node):
    full = 2
    assert ask_each_writer(start_node(), "PRAGMA synchronous") == {full}


def test_postgres_syncs_every_commit_whatever_the_database_says(start_node, postgres):
    url = postgres.new_database()
    postgres.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    assert ask_each_writer(start_node(db=url), "SHOW synchronous_commit") == {"on"}


def test_a_node_cannot_be_evicted_in_the_middle_of_a_claim(start_node, postgres):
    node = start_node(db=postgres.new_database())
    dialect = databases.existing(node.settings)
    with databases.connected(dialect) as claiming, databases.connected(dialect) as judging:
        [heartbeat] = judging.run(nodes.heartbeats)

        def evict_during_a_claim(tx):
            assert nodes.fires(tx, heartbeat.id)
            return judging.run(lambda other: nodes.evict(other, heartbeat))

        assert not claiming.run(evict_during_a_claim)
        assert judging.run(lambda tx: nodes.evict(tx, heartbeat))


def test_a_database_that_goes_silent_is_a_503_and_not_a_wait(start_node, postgres):
    with Relay(postgres.port) as relay:
        node = start_node(db=postgres.new_database().replace(str(postgres.port), str(relay.port)))
        ok(node.root.get("/api/routes"))
        relay.flowing.clear()
        try:
            assert "the database is away" in ok(node.root.get("/api/routes"), 503)["error"]
        finally:
            relay.flowing.set()
            node.stop()


def test_a_create_whose_answers_are_lost_makes_one_schedule(start_node):
    node = start_node()
    with Relay(int(node.url.rpartition(":")[2])) as relay:
        relay.answers_to_lose = 2
        with Client(Context(url=f"http://127.0.0.1:{relay.port}", token=node.client.context.token)) as client:
            created = client.create(node.payload(cron="@yearly"))
    assert (relay.answers_to_lose, node.client.schedules()) == (0, [created])
